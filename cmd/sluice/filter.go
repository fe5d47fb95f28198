package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/filter"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/y4m"
)

type filterCommand struct {
	Data  []string     `arg:"" sep:"none" help:"The frames; several files make one run. - reads Y4M from standard input, and -o - writes it to standard output."`
	Chain filter.Chain `required:"" placeholder:"STEP,..." help:"Up to 64 of blur, sobel and threshold=LEVEL, in any order."`
	Scale filter.Scale `placeholder:"LO:HI" help:"The values to spread over 0 to 255; needed for frames of more than 8 bits."`
	Out   outputFlags  `embed:"" set:"output=The frames to write: .npy, .h5, .tif or .y4m."`

	Input    inputFlags    `embed:"" group:"Reading frames"`
	Pipeline pipelineFlags `embed:"" group:"Running"`
}

func (f *filterCommand) Run(ctx context.Context, c *console) error {
	if err := f.checkPipes(c); err != nil {
		return err
	}
	if err := distinctOutputs(f.Out.Output, output.Sidecar(f.Out.Output), f.Pipeline.Trace); err != nil {
		return err
	}
	in, err := f.openData(ctx)
	if err != nil {
		return err
	}
	defer in.close()
	info := in.data.Info()
	o := filter.Options{Chain: f.Chain, Scale: f.Scale}

	policy := output.Policy{Force: f.Out.Force, Inputs: in.files}
	out, err := f.createOutput(c, o.Output(info), policy)
	if err != nil {
		return err
	}
	defer out.Close()
	timing, err := f.Pipeline.startTiming(policy)
	if err != nil {
		return err
	}
	defer timing.discard()

	pipe, piped := in.data.(*y4m.Pipe)
	if piped {
		info.Frames = -1
	}
	o.Compute = f.Pipeline.options(c.progress("filtering", info.Frames))
	s, err := filter.Apply(ctx, in.data, out, o)
	if err != nil {
		return err
	}
	if piped {
		outcome := pipe.Outcome()
		if first := f.Pipeline.Frames.first; first > 0 && s.Frames == 0 {
			return fmt.Errorf("%s ended after %s, so it has no frame %d", info.Name, words.Count(outcome.Frames, "frame"), first)
		}
		s.SkippedFrames, s.Warnings = outcome.Skipped, slices.Concat(s.Warnings, outcome.Warnings[len(info.Warnings):])
	}
	if err := out.Commit(); err != nil {
		return err
	}
	r := filterReport{Output: f.Out.Output, Shape: info.Shape, Chain: f.Chain, Scale: f.Scale, Totals: s.Totals, Backend: s.Backend,
		Warnings: s.Warnings}
	if r.timingReport, err = timing.finish(s.Timeline); err != nil {
		return err
	}
	c.warn(r.Warnings...)
	if f.Out.Output == standardPipe {
		r.Output = "to standard output"
		r.WriteText(c.stderr)
		return nil
	}
	return c.print(r)
}

type filterReport struct {
	Output string `json:"output,omitempty"`
	frame.Shape
	Chain filter.Chain `json:"chain"`
	Scale filter.Scale `json:"scale,omitzero"`
	filter.Totals
	compute.Backend
	timingReport
	Warnings []error `json:"-"`
}

func (r filterReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Filtered %s of %v through %v.\n", countOf(r.Frames, "frame"), r.Shape, r.Chain)
	if r.Scale != (filter.Scale{}) {
		fmt.Fprintf(w, "Scaled %v to 8 bits: %s pixels were below that, %s above it and %s absent.\n",
			r.Scale, grouped(r.Clipped.Below), grouped(r.Clipped.Above), grouped(r.Clipped.Absent))
	}
	r.writeRun(w, r.Backend)
	writeWritten(w, r.Output)
	r.writeExplanation(w)
}
