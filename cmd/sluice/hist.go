package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/pedestal"
)

type histCommand struct {
	Data  []string    `arg:"" sep:"none" help:"${data=Files of frames, or of clusters.}"`
	Out   outputFlags `embed:"" set:"output=The histogram to write, as .npy."`
	Bins  int         `default:"1000" placeholder:"N" help:"The number of equal bins (default: 1000)."`
	Range rangeValue  `placeholder:"LO:HI" help:"What the bins cover; HI is not included (default: the 0.1 to 99.9 percentiles of the first frames, with room above for photons)."`
	From  darkFlags   `embed:""`
	Gate  float64     `default:"3" help:"Values within so many σ of the pedestal update it; 0 keeps it fixed."`

	Pedestal pedestalFlags     `embed:""`
	Sensor   bool              `help:"From clusters: one spectrum for the whole sensor, not one for each pixel." group:"Reading clusters"`
	Clusters clusterInputFlags `embed:"" group:"Reading clusters"`
	Input    inputFlags        `embed:"" group:"Reading frames"`
	Pipeline pipelineFlags     `embed:"" group:"Running"`
}

// rangeValue is LO:HI.
type rangeValue struct {
	given  bool
	lo, hi float64
}

func (r *rangeValue) UnmarshalText(text []byte) error {
	lo, hi, ok := parseInterval(string(text), math.NaN(), math.NaN())
	if !ok {
		return fmt.Errorf("%q is not a range: write LO:HI with LO < HI, such as -200:1800", text)
	}
	*r = rangeValue{true, lo, hi}
	return nil
}

func (h *histCommand) axis() hist.Axis {
	if !h.Range.given {
		return hist.Axis{Bins: h.Bins, Hi: 1}
	}
	return hist.Axis{Bins: h.Bins, Lo: h.Range.lo, Hi: h.Range.hi}
}

func (h *histCommand) check() error {
	switch err := h.axis().Check(); {
	case err != nil:
		return usageError{err}
	case h.From.Dark != "" && h.From.Saved != "":
		return usagef("give either %w or %w", option.Named("dark"), option.Named("pedestal"))
	case !(h.Gate >= 0):
		return usagef("%w cannot be %v", option.Named("gate"), h.Gate)
	case h.Pedestal.CommonMode != "":
		return usagef("histograms do not correct the common mode")
	}
	return cmp.Or(h.Pedestal.check(), distinctOutputs(h.Out.Output, output.Sidecar(h.Out.Output), h.Pipeline.Trace))
}

func (h *histCommand) Run(ctx context.Context, c *console) error {
	if err := h.check(); err != nil {
		return err
	}
	if kind, err := format.KindOf(h.Data[0]); err != nil {
		return err
	} else if kind == format.Clusters {
		return h.countClusters(ctx, c)
	} else if h.Sensor || h.Clusters != (clusterInputFlags{}) {
		return fmt.Errorf("%s is not a file of clusters, so %w, %w and %w do not apply",
			h.Data[0], option.Named("sensor"), option.Named("size"), option.Named("salvage"))
	}
	in, err := h.Input.openInputs(h.Data, h.Pipeline.Frames, h.From)
	if err != nil {
		return err
	}
	defer in.close()
	data, inputs := in.data, in.filesAnd(h.Pedestal.Mask)
	out, err := format.CreateHistogram(h.Out.Output, data.Info().Shape, h.Bins, format.CreateOptions{Force: h.Out.Force, Inputs: inputs})
	if err != nil {
		return err
	}
	defer out.Close()
	timing, err := h.Pipeline.startTiming(output.Policy{Force: h.Out.Force, Inputs: inputs})
	if err != nil {
		return err
	}
	defer timing.discard()

	r := histReport{Output: h.Out.Output}
	o, err := h.options(ctx, c, in)
	if err != nil {
		return err
	}
	o.Compute.Progress = c.progress("counting", data.Info().Frames)
	filler, err := hist.NewFiller(data, o)
	if err != nil {
		return err
	}
	defer filler.Close()
	summary, err := filler.Fill(ctx, data)
	if err != nil {
		return err
	}
	r.Backend = summary.Backend
	r.Description, err = filler.ReadOut(func(counts []uint32) error { return cmp.Or(context.Cause(ctx), out.Write(counts)) })
	if err != nil {
		return err
	}
	settings := h.settings(o.Pedestal)
	if settings["origin"], err = in.origin(h.Pipeline.Frames.first, h.Pedestal.Mask); err != nil {
		return err
	}
	if err := out.Commit(r.Description, settings); err != nil {
		return err
	}
	if r.timingReport, err = timing.finish(summary.Timeline); err != nil {
		return err
	}
	return r.print(c, summary.Warnings)
}

func (h *histCommand) options(ctx context.Context, c *console, in frameInputs) (o hist.Options, err error) {
	o = hist.Options{Axis: h.axis(), Gate: &h.Gate, Compute: h.Pipeline.options(nil)}
	if o.Compute.Device == compute.CPU {
		// Said before the darks are read; a GPU says it when it starts.
		if err := hostmem.CheckHistogram(in.data.Info().Shape.Rows, in.data.Info().Shape.Cols, h.Bins); err != nil {
			return o, err
		}
	}
	if o.Pedestal, err = in.pedestal(ctx, c, h.Pedestal, o.Compute); err == nil && o.Pedestal == nil {
		o.Mask, err = h.Pedestal.readMask(c)
	}
	if err == nil && !h.Range.given {
		o.Axis, err = hist.GuessAxis(in.data, o)
	}
	return o, err
}

func (h *histCommand) settings(p *pedestal.Pedestal) map[string]any {
	settings := map[string]any{"data": h.Data, "first_position": h.Pipeline.Frames.first, "mask": h.Pedestal.Mask}
	if p != nil {
		settings["dark"], settings["pedestal"], settings["samples"], settings["gate"] = h.From.Dark, h.From.Saved, p.Samples, h.Gate
	}
	return settings
}

type histReport struct {
	Output string `json:"output"`
	hist.Description
	InRangeShare float64 `json:"in_range_share"` // of the values that are numbers
	compute.Backend
	timingReport
	Warnings []error `json:"-"`
}

func (r histReport) print(c *console, warnings []error) error {
	numbers := r.InRange + r.Below + r.Above
	r.InRangeShare = float64(r.InRange) / float64(max(1, numbers))
	if r.InRange == 0 {
		warnings = append(slices.Clip(warnings), fmt.Errorf("%s is empty: of %s, none lies in %v:%v", r.Output, words.Count(numbers, "value"), r.Lo, r.Hi))
	}
	c.warn(warnings...)
	return c.print(r)
}

func (r histReport) WriteText(w io.Writer) {
	what := map[hist.Quantity]string{hist.Raw: "raw values", hist.Subtracted: "values less the pedestal", hist.Sums: "cluster sums"}[r.Quantity]
	fmt.Fprintf(w, "Counted the %s of %s into %s over %.8g:%.8g, for %v pixels; %.2f%% lie in that range.\n",
		what, countOf(r.Frames, "frame"), countOf(r.Bins, "bin"), r.Lo, r.Hi, r.Shape, 100*r.InRangeShare)
	r.writeRun(w, r.Backend)
	fmt.Fprintf(w, "Values left out: %s.\n", cmp.Or(counted([]tally{
		{r.Below, "below the range"}, {r.Above, "above the range"}, {r.Absent, "absent or NaN"}, {r.Infinite, "infinite"}, {r.Masked, "masked"},
	}), "nothing"))
	fmt.Fprintf(w, "Wrote %s.\n", r.Output)
	r.writeExplanation(w)
}
