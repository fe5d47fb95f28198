package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
)

type pedestalCommand struct {
	Dark     []string      `arg:"" sep:"none" help:"The dark frames; several files make one run. For a JUNGFRAU, give those of all gain stages."`
	Out      outputFlags   `embed:"" set:"output=The pedestal to write, as .npy."`
	Pedestal pedestalFlags `embed:""`
	Input    inputFlags    `embed:"" group:"Reading frames"`
	Pipeline pipelineFlags `embed:"" group:"Running"`
}

func (p *pedestalCommand) Run(ctx context.Context, c *console) error {
	if err := cmp.Or(p.Pedestal.check(), distinctOutputs(p.Out.Output, output.Sidecar(p.Out.Output), p.Pipeline.Trace)); err != nil {
		return err
	}
	in, err := p.Input.openInputs(p.Dark, p.Pipeline.Frames, darkFlags{})
	if err != nil {
		return err
	}
	defer in.close()
	darks, inputs := in.data, in.filesAnd(p.Pedestal.Mask)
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
	r := measuredReport{Output: p.Out.Output, Frames: darks.Info().Frames, Shape: measured.Shape, Samples: measured.Samples,
		MaskedPixels: measured.Masked(), AbsentPixels: summary.AbsentPixels, Device: compute.CPU}
	r.MedianMean, r.MedianNoise = robust.RoughMedian(measured.Mean), robust.RoughMedian(measured.Noise)
	if stages := measured.Stages; stages != nil {
		for stage, plane := range stages.Mean {
			median := robust.RoughMedian(plane)
			r.Stages = append(r.Stages, stageReport{stages.Darks[stage], median})
		}
	}
	if darks.Info().Detector == "" && measured.Step == 0 && r.MedianNoise > gainBitsNoise {
		c.warn(fmt.Errorf("%s: a noise of %.0f ADU looks like gain bits; for a JUNGFRAU's darks give %w",
			measured.Name, r.MedianNoise, option.With("detector", "jungfrau")))
	}
	if r.timingReport, err = timing.finish(summary.Timeline); err != nil {
		return err
	}
	return c.print(r)
}

// gainBitsNoise, in ADU, is far above any detector's noise, and below that of
// darks of which one in a hundred has a gain bit set.
const gainBitsNoise = 1000

type stageReport struct {
	Frames     int     `json:"frames"`
	MedianMean float64 `json:"median_mean"`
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
	Stages       []stageReport  `json:"stages,omitempty"` // G0, G1 and G2
	Device       compute.Device `json:"device"`
	timingReport
}

func (r measuredReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Measured the pedestal of %s darks of %v on the CPU, which sums darks for every device: %s.\n", grouped(r.Frames), r.Shape, r.rate())
	fmt.Fprintf(w, "The median pixel reads %.1f ADU with a noise of %.2f; %s %s masked.\n",
		r.MedianMean, r.MedianNoise, countOf(r.MaskedPixels, "pixel"), words.Pick(r.MaskedPixels, "is", "are"))
	for stage, s := range r.Stages {
		if s.Frames == 0 {
			fmt.Fprintf(w, "G%d: no darks, so pixels that switch to it will have no energy.\n", stage)
		} else {
			fmt.Fprintf(w, "G%d: %s, with a median of %.1f ADU.\n", stage, countOf(s.Frames, "dark"), s.MedianMean)
		}
	}
	fmt.Fprintf(w, "Wrote %s.\n", r.Output)
	r.writeExplanation(w)
}
