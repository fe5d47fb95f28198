package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/internal/job/demo"
)

type demoCommand struct {
	Output string `short:"o" default:"sluice-demo" placeholder:"DIR" help:"The folder to write into (default: sluice-demo)."`
	Force  bool   `help:"Replace outputs that exist."`
}

func (d *demoCommand) Run(ctx context.Context, c *console) error {
	result, err := demo.Run(ctx, d.Output, d.Force, func(args []string, result any) error {
		command, err := parse(newParser(new(commandLine), c.stdout, c.stderr), args)
		if err != nil {
			return err
		}
		var printed bytes.Buffer
		step := &console{stdout: &printed, stderr: c.stderr, json: true}
		defer step.endProgress()
		command.BindTo(ctx, (*context.Context)(nil))
		if err := command.Run(step); err != nil {
			return err
		}
		c.warnings = append(c.warnings, step.warnings...)
		return json.Unmarshal(printed.Bytes(), result)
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
	fmt.Fprintf(w, "Made a synthetic MOENCH run of a test chart: %s frames of %v, with %s of 8.05 keV.\n", grouped(r.Frames), r.Shape, countOf(r.Photons, "photon"))
	fmt.Fprintf(w, "Found %s clusters on %v in %.2f s.\n", grouped(r.Clusters), r.Backend, r.Seconds)
	fmt.Fprintf(w, "Photons that land side by side share a cluster. The spectrum peaks at %.0f ADU.\n", r.Peak)
	fmt.Fprintf(w, "Placed %s lone photons within their pixels, with the help of a flat field.\n\nThe steps, as commands:\n", grouped(r.Placed))
	for _, args := range r.Commands {
		fmt.Fprint(w, "  sluice")
		for _, arg := range args {
			if arg[0] != '-' {
				arg = shellWord(arg)
			}
			fmt.Fprint(w, " ", arg)
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "\nOpen %s for the whole run, %s for the spectrum and the hit map,\nor %s for the chart at pixel and at sub-pixel resolution.\n", r.Report, r.Spectrum, r.Picture)
}
