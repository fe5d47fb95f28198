package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/sluice-xray/sluice/internal/output"
	"github.com/sluice-xray/sluice/internal/sim/study"
)

type simReportCommand struct {
	Scripts []string     `arg:"" optional:"" name:"script" sep:"none" help:"Kernels to include (default: the examples)."`
	Output  string       `short:"o" required:"" placeholder:"OUT.html" help:"The page to write."`
	Force   bool         `help:"Replace the page if it exists."`
	Title   string       `placeholder:"TEXT" help:"The page's title (default: the machine file's name)."`
	Machine machineFlags `embed:"" group:"Machine"`
}

func (s *simReportCommand) Run(ctx context.Context, c *console) error {
	if !strings.EqualFold(filepath.Ext(s.Output), ".html") {
		return usagef("cannot write %s: the name of a report ends in .html", s.Output)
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
	r := studyReport{Output: s.Output, Warnings: []string{}}
	for _, section := range p.Sections {
		r.Sections, r.Warnings = append(r.Sections, section.Title), append(r.Warnings, section.Warnings...)
	}
	if err := output.Commit(file); err != nil {
		return err
	}
	c.warn(r.Warnings...)
	return c.print(r)
}

type studyReport struct {
	Output   string   `json:"output"`
	Sections []string `json:"sections"`
	Warnings []string `json:"warnings"`
}

func (r studyReport) writeText(w io.Writer) {
	fmt.Fprintf(w, "Wrote %s: %s.\n", r.Output, strings.Join(r.Sections, ", "))
}
