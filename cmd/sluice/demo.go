package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/batch/slurm"
	"github.com/sluice-xray/sluice/internal/job/demo"
)

type demoCommand struct {
	Output string `short:"o" default:"sluice-demo" placeholder:"DIR" help:"The folder to write into (default: sluice-demo)."`
	Force  bool   `help:"Replace outputs that exist."`
}

func (d *demoCommand) Run(ctx context.Context, c *console) error {
	result, err := demo.Run(ctx, d.Output, d.Force, func(args []string, result any) error {
		asked := c.json
		report, err := c.execute(ctx, args)
		c.json = asked
		if err != nil {
			return err
		}
		text, err := json.Marshal(report)
		if err != nil {
			return err
		}
		return json.Unmarshal(text, result)
	})
	if err != nil {
		return err
	}
	return c.print(demoReport{d.Output, result})
}

type demoReport struct {
	Output string `json:"output"`
	demo.Result
}

func (r demoReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Made a synthetic MOENCH run of a test chart: %s frames of %v, with %s of 8.05 keV.\n", words.Grouped(r.Frames), r.Shape, words.CountOf(r.Photons, "photon"))
	fmt.Fprintf(w, "Found %s clusters and resolved their photons on %v in %.2f s.\n", words.Grouped(r.Clusters), r.Backend, r.Seconds)
	fmt.Fprintf(w, "The spectrum peaks at %.0f ADU. The mean flux is %.2g photons per pixel and frame, and %.0f%% of the photons overlapped.\n", r.Peak, r.PileUp.Flux, 100*r.PileUp.Overlapped)
	fmt.Fprintf(w, "With one photon for each cluster, the image has %s photons, since pile-up cost %.0f%%.\n", words.Grouped(r.PlacedByMatched), 100*r.PileUp.Lost)
	fmt.Fprintf(w, "With the overlapping photons resolved, it has %s.\n\nThe steps, as commands:\n", words.Grouped(r.Placed))
	for _, args := range r.Commands {
		fmt.Fprintln(w, "  sluice", slurm.Quote(args...))
	}
	fmt.Fprintf(w, "\nOpen %s for the whole run, %s for the spectrum and the hit map,\nor %s for the chart in whole pixels, and without and with resolving.\n", r.Report, r.Spectrum, r.Picture)
}
