package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/output"
)

type pedestalCommand struct {
	Dark     string        `arg:"" help:"The dark frames."`
	Out      outputFlags   `embed:""`
	Pedestal pedestalFlags `embed:""`
	Input    inputFlags    `embed:"" group:"Reading frames"`
	Pipeline pipelineFlags `embed:"" group:"Running"`
}

func (p *pedestalCommand) Run(ctx context.Context, c *console) error {
	if err := cmp.Or(p.Pedestal.check(), distinctOutputs(p.Out.Output, output.Sidecar(p.Out.Output), p.Pipeline.Trace)); err != nil {
		return err
	}
	file, err := p.Input.open(p.Dark)
	if err != nil {
		return err
	}
	defer file.Close()
	darks, err := p.Pipeline.Frames.of(file)
	if err != nil {
		return err
	}
	inputs := slices.Concat(darks.Info().Files, []string{p.Pedestal.Mask})
	out, err := format.CreatePedestal(p.Out.Output, format.CreateOptions{Force: p.Out.Force, Inputs: inputs})
	if err != nil {
		return err
	}
	defer out.Close()
	timing, err := p.Pipeline.startTiming(output.Policy{Force: p.Out.Force, Inputs: inputs})
	if err != nil {
		return err
	}
	defer timing.discard()

	measured, summary, err := p.Pedestal.measure(ctx, c, darks, p.Pipeline.options(nil))
	if err != nil {
		return err
	}
	if err := out.Commit(measured); err != nil {
		return err
	}
	r := measuredReport{Output: p.Out.Output, Frames: measured.Darks, Shape: measured.Shape, Samples: measured.Samples,
		MaskedPixels: measured.Masked(), AbsentPixels: summary.AbsentPixels, Device: compute.CPU, Warnings: summary.Warnings}
	r.MedianMean, r.MedianNoise = measured.Medians()
	if r.timingReport, err = timing.finish(summary.Timeline); err != nil {
		return err
	}
	return c.print(r)
}

type measuredReport struct {
	Output string `json:"output"`
	Frames int    `json:"frames"`
	frame.Shape
	Samples      int            `json:"samples"`
	MedianMean   float64        `json:"median_mean"`
	MedianNoise  float64        `json:"median_noise"`
	MaskedPixels int            `json:"masked_pixels"`
	AbsentPixels int64          `json:"absent_pixels"`
	Device       compute.Device `json:"device"`
	timingReport
	Warnings []string `json:"warnings"`
}

func (r measuredReport) writeText(w io.Writer) {
	fmt.Fprintf(w, "Measured the pedestal of %s darks of %v on the CPU, which sums darks for every device: %s.\n", grouped(r.Frames), r.Shape, r.rate())
	fmt.Fprintf(w, "The median pixel reads %.1f ADU with a noise of %.2f; %s pixels are masked.\n", r.MedianMean, r.MedianNoise, grouped(r.MaskedPixels))
	fmt.Fprintf(w, "Wrote %s.\n", r.Output)
	r.writeExplanation(w)
}
