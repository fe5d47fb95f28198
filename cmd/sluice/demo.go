package main

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/demo"
)

type demoCommand struct {
	Output string `short:"o" default:"sluice-demo" placeholder:"DIR" help:"The folder to write into (default: sluice-demo)."`
	Force  bool   `help:"Replace outputs that exist."`
}

func (d *demoCommand) Run(ctx context.Context, c *console) error {
	result, err := demo.Run(ctx, d.Output, d.Force, c.progress)
	if err != nil {
		return err
	}
	c.warn(result.Summary.Warnings...)
	r := demoReport{Result: result, Totals: result.Summary.Totals, Backend: result.Summary.Backend}
	if r.timingReport, err = (timing{}).finish(result.Summary.Timeline); err != nil {
		return err
	}
	return c.print(r)
}

type demoReport struct {
	demo.Result
	cluster.Totals
	compute.Backend
	timingReport
}

func (r demoReport) writeText(w io.Writer) {
	fmt.Fprintf(w, "Made a synthetic MOENCH run: %s frames with %s photons of 8.05 keV.\n", grouped(r.Frames), grouped(r.Photons))
	fmt.Fprintf(w, "Found %s clusters on %v: %s.\n", grouped(r.Clusters), r.Backend, r.rate())
	fmt.Fprintf(w, "Photons that land side by side share a cluster. The spectrum peaks at %.0f ADU.\n\n", r.Peak)
	fmt.Fprintf(w, "Open %s for the spectrum and the hit map. The same search, as a command:\n", r.Picture)
	fmt.Fprintf(w, "  sluice find %s --dark %s -o again.clust --explain\n", shellWord(r.Data), shellWord(r.Dark))
}
