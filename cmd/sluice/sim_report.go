package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/sim/study"
)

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
