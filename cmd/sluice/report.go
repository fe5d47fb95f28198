package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/internal/format/output"
	page "github.com/sluice-xray/sluice/internal/report"
)

type reportCommand struct {
	Files  []string `arg:"" name:"file" sep:"none" help:"A run's files: clusters, events, photons, images, pedestals, masks, histograms, traces or frames."`
	Output string   `short:"o" required:"" placeholder:"OUT.html" help:"The page to write."`
	Force  bool     `help:"Replace outputs that exist."`
	Title  string   `placeholder:"TEXT" help:"The page's title (default: the first file's name)."`

	Input    inputFlags        `embed:"" group:"Reading frames"`
	Clusters clusterInputFlags `embed:"" group:"Reading clusters"`
}

func (r *reportCommand) Run(ctx context.Context, c *console) error {
	if err := output.CheckName(r.Output, "a report", ".html"); err != nil {
		return err
	}
	clusters, err := r.Clusters.clusterOptions("", selectionFlags{})
	if err != nil {
		return err
	}
	// --dtype is for whichever files can hold that type.
	if stated, err := r.Clusters.clusterOptions(r.Input.Dtype, selectionFlags{}); err == nil {
		clusters = stated
	}
	file, err := output.Policy{Force: r.Force, Inputs: r.Files}.Create(r.Output)
	if err != nil {
		return err
	}
	defer file.Discard()
	p, err := page.Build(ctx, r.Files, page.Options{Title: r.Title, OpenFrames: r.Input.open, Clusters: clusters, Progress: c.progress})
	if err != nil {
		return err
	}
	if err := p.WriteHTML(file); err != nil {
		return err
	}
	if err := output.Commit(file); err != nil {
		return err
	}
	c.warnTexts(p.Skipped...)
	for _, s := range p.Sections {
		c.warn(s.Warnings...)
	}
	return c.print(pageReport{r.Output, append([]*page.Section{}, p.Sections...), append([]page.Topic{}, p.Missing...)})
}

type pageReport struct {
	Output   string          `json:"output"`
	Sections []*page.Section `json:"sections"`
	Missing  []page.Topic    `json:"missing"`
}

func (r pageReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Wrote %s.\n", r.Output)
	for _, s := range r.Sections {
		writeField(w, s.Title, "%s", s.File)
	}
	var missing []string
	for _, topic := range r.Missing {
		missing = append(missing, strings.ToLower(topic.Name))
	}
	if len(missing) > 0 {
		fmt.Fprintf(w, "Not on the page, which says how to get them: %s.\n", strings.Join(missing, "; "))
	}
}
