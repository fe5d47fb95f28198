package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/sim/study"
	"github.com/sluice-xray/sluice/sim/accel"
)

type simMachineCommand struct {
	Machine machineFlags `embed:""`
}

func (s *simMachineCommand) Run(c *console) error {
	m, err := s.Machine.one()
	if err != nil {
		return err
	}
	if !c.json {
		fmt.Fprint(c.stdout, m.YAML())
		return nil
	}
	return c.printJSON(struct { // as a machine file, it can have no warnings
		Version int `json:"format_version"`
		accel.Machine
	}{1, m})
}

type simExampleCommand struct {
	Name string `arg:"" optional:"" help:"The file to print (default: list them)."`
}

func (s *simExampleCommand) Run(c *console) error {
	all := study.Examples()
	if s.Name == "" {
		return c.print(exampleList{all})
	}
	for _, example := range all {
		if example.Name == s.Name || strings.HasPrefix(example.Name, s.Name+".") {
			return c.print(exampleReport(example))
		}
	}
	return usagef("there is no example %q; sluice sim example lists them", s.Name)
}

type exampleReport study.Example

func (r exampleReport) WriteText(w io.Writer) { fmt.Fprint(w, r.Text) }

type exampleList struct {
	Examples []study.Example `json:"examples"`
}

func (r exampleList) WriteText(w io.Writer) {
	for _, example := range r.Examples {
		fmt.Fprintf(w, "%-21s %s\n", example.Name, example.Summary)
	}
	fmt.Fprintln(w, "\nSave one with: sluice sim example matmul.star > matmul.star")
}

type simReportCommand struct {
	Scripts []string     `arg:"" optional:"" name:"script" sep:"none" help:"Kernels to include (default: the examples)."`
	Output  string       `short:"o" required:"" placeholder:"OUT.html" help:"The page to write."`
	Force   bool         `help:"Replace outputs that exist."`
	Title   string       `placeholder:"TEXT" help:"The page's title (default: the machine file's name)."`
	Machine machineFlags `embed:"" group:"Machine"`
}

func (s *simReportCommand) Run(ctx context.Context, c *console) error {
	if err := output.CheckName(s.Output, "a report", ".html"); err != nil {
		return err
	}
	m, err := s.Machine.one()
	if err != nil {
		return err
	}
	file, err := output.Policy{Force: s.Force, Inputs: append(s.Scripts, s.Machine.Machine)}.Create(s.Output)
	if err != nil {
		return err
	}
	defer file.Discard()
	p, err := study.Page(ctx, m, cmp.Or(s.Title, "A simulated accelerator: "+cmp.Or(s.Machine.Machine, "the default machine")), s.Scripts)
	if err != nil {
		return err
	}
	if err := p.WriteHTML(file); err != nil {
		return err
	}
	r := studyReport{Output: s.Output}
	for _, section := range p.Sections {
		r.Sections = append(r.Sections, studySection{section.Title})
		c.Warn(section.Warnings...)
	}
	if err := output.Commit(file); err != nil {
		return err
	}
	return c.print(r)
}

type studyReport struct {
	Output   string         `json:"output"`
	Sections []studySection `json:"sections"`
}

type studySection struct {
	Title string `json:"title"`
}

func (r studyReport) WriteText(w io.Writer) {
	job.WriteWritten(w, r.Output)
	for _, s := range r.Sections {
		fmt.Fprintf(w, "  %s\n", s.Title)
	}
}
