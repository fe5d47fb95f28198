package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/events"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/pedestal"
)

type eventsCommand struct {
	Data       []string    `arg:"" sep:"none" help:"The frames; several files make one run."`
	From       darkFlags   `embed:""`
	Subtracted bool        `help:"The frames have no pedestal left in them, in place of --dark."`
	Out        outputFlags `embed:"" set:"output=The events to write, as .npy."`

	SeedSigma      *float64          `xor:"seed" placeholder:"N" help:"An event needs a pixel above N times its noise (default: 5)."`
	SeedValue      *float64          `xor:"seed" placeholder:"V" help:"An event needs a pixel above this value."`
	NeighbourSigma *float64          `xor:"neighbour" placeholder:"N" help:"A pixel joins an event above N times its noise (default: as a seed)."`
	NeighbourValue *float64          `xor:"neighbour" placeholder:"V" help:"A pixel joins an event above this value."`
	Neighbours     int               `default:"8" enum:"4,8" help:"The pixels that touch a pixel: 4, or 8 with the corners."`
	Threshold      cluster.Threshold `default:"track" enum:"track,fixed" help:"track follows the noise; fixed keeps that of the warm-up."`
	NoiseMap       string            `placeholder:"FILE" help:"With --subtracted, a .npy with each pixel's noise, for thresholds in sigma."`
	Pedestal       pedestalFlags     `embed:""`

	Input    inputFlags    `embed:"" group:"Reading frames"`
	Pipeline pipelineFlags `embed:"" group:"Running"`
}

func eventThreshold(sigma, value *float64) events.Level {
	switch {
	case sigma != nil:
		return events.Sigma(*sigma)
	case value != nil:
		return events.Value(*value)
	}
	return events.Level{}
}

func (e *eventsCommand) options() (events.Options, error) {
	o := events.Options{Seed: eventThreshold(e.SeedSigma, e.SeedValue), Neighbour: eventThreshold(e.NeighbourSigma, e.NeighbourValue),
		Connectivity: e.Neighbours, Threshold: e.Threshold, Compute: e.Pipeline.options(nil)}
	needsNoise := e.Subtracted && (e.SeedValue == nil || e.NeighbourSigma != nil)
	switch err := o.Check(); {
	case e.Subtracted && e.From.Dark+e.From.Saved != "", !e.Subtracted && (e.From.Dark == "") == (e.From.Saved == ""):
		return o, usagef("give one of %w with dark frames, %w with a saved pedestal, or %w",
			option.Named("dark"), option.Named("pedestal"), option.Named("subtracted"))
	case err != nil:
		return o, usageError{err}
	case needsNoise && e.NoiseMap == "":
		return o, usagef("with %w the noise is not known: give %w and %w, or %w",
			option.Named("subtracted"), option.Named("seed-value"), option.Named("neighbour-value"), option.Named("noise-map"))
	case !needsNoise && e.NoiseMap != "":
		return o, usagef("%w applies only with %w and a threshold in sigma", option.Named("noise-map"), option.Named("subtracted"))
	case e.Subtracted && (e.Pedestal.Samples != nil || e.Pedestal.CommonMode != ""):
		return o, usagef("%w and %w need a pedestal, and do not apply with %w",
			option.Named("samples"), option.Named("common-mode"), option.Named("subtracted"))
	}
	out := e.Out.Output
	return o, cmp.Or(e.Pedestal.check(), distinctOutputs(out, output.Sidecar(out), format.EventPixelsPath(out), e.Pipeline.Trace))
}

func (e *eventsCommand) Run(ctx context.Context, c *console) error {
	o, err := e.options()
	if err != nil {
		return err
	}
	in, err := e.Input.openInputs(e.Data, e.Pipeline.Frames, e.From)
	if err != nil {
		return err
	}
	defer in.close()
	data, policy := in.data, output.Policy{Force: e.Out.Force, Inputs: in.filesAnd(e.Pedestal.Mask, e.NoiseMap)}
	out, err := format.CreateEvents(e.Out.Output, format.CreateOptions(policy))
	if err != nil {
		return err
	}
	defer out.Close()
	timing, err := e.Pipeline.startTiming(policy)
	if err != nil {
		return err
	}
	defer timing.discard()

	start, err := in.pedestal(ctx, c, e.Pedestal, o.Compute)
	if err == nil && e.Subtracted {
		err = e.readMaps(c, &o)
	}
	if err != nil {
		return err
	}
	o.Compute.Progress = c.progress("events", data.Info().Frames)
	summary, err := events.Find(ctx, data, start, out, o)
	if err != nil {
		return err
	}
	r := eventsReport{Output: e.Out.Output, PixelFile: format.EventPixelsPath(e.Out.Output), Shape: data.Info().Shape, Totals: summary.Totals,
		Settings: e.settings(o, start), Backend: summary.Backend}
	if err := out.Commit(format.Description{Shape: r.Shape, Settings: r.Settings, Summary: r.Totals}); err != nil {
		return err
	}
	if r.timingReport, err = timing.finish(summary.Timeline); err != nil {
		return err
	}
	c.warn(summary.Warnings...)
	return c.print(r)
}

// readMaps gives subtracted frames what stands in for a pedestal.
func (e *eventsCommand) readMaps(c *console, o *events.Options) (err error) {
	if o.Mask, err = e.Pedestal.readMask(c); err == nil && e.NoiseMap != "" {
		o.Noise, err = format.ReadNoiseMap(e.NoiseMap)
	}
	return err
}

// eventsSettings also go into the file, so they hold nothing that depends on threads or time.
type eventsSettings struct {
	Data          []string          `json:"data"`
	FirstPosition int               `json:"first_position"`
	Dark          string            `json:"dark,omitempty"`
	Pedestal      string            `json:"pedestal,omitempty"`
	Subtracted    bool              `json:"subtracted,omitempty"`
	NoiseMap      string            `json:"noise_map,omitempty"`
	Mask          string            `json:"mask,omitempty"`
	Seed          string            `json:"seed"`
	Neighbour     string            `json:"neighbour"`
	Neighbours    int               `json:"neighbours"`
	Samples       int               `json:"samples,omitempty"`
	Threshold     cluster.Threshold `json:"threshold,omitempty"`
	CommonMode    string            `json:"common_mode,omitempty"`
}

func (e *eventsCommand) settings(o events.Options, start *pedestal.Pedestal) eventsSettings {
	seed, neighbour := o.Thresholds()
	s := eventsSettings{Data: e.Data, FirstPosition: e.Pipeline.Frames.first, Dark: e.From.Dark, Pedestal: e.From.Saved, Subtracted: e.Subtracted,
		NoiseMap: e.NoiseMap, Mask: e.Pedestal.Mask, Seed: seed.String(), Neighbour: neighbour.String(), Neighbours: e.Neighbours}
	if start != nil {
		s.Samples, s.Threshold, s.CommonMode = start.Samples, e.Threshold, start.CommonMode
	}
	return s
}

type eventsReport struct {
	Output    string `json:"output"`
	PixelFile string `json:"pixels_file"`
	frame.Shape
	events.Totals
	Settings eventsSettings `json:"settings"`
	compute.Backend
	timingReport
}

func (r eventsReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Found %s in %s of %v, %.1f per frame, with %s in all and %s in the largest.\n",
		countOf(r.Events, "event"), countOf(r.Frames, "frame"), r.Shape, float64(r.Events)/float64(max(1, r.Frames)), countOf(r.EventPixels, "pixel"), grouped(r.Largest))
	r.writeRun(w, r.Backend)
	fmt.Fprintf(w, "Left out: %s.\n", cmp.Or(counted([]tally{
		{int64(r.MissingFrames), "missing frames"}, {int64(r.SkippedFrames), "frames stored only in part"}, {r.LostPackets, "lost packets"},
		{int64(r.MaskedPixels), "masked pixels"}, {r.AbsentPixels, "absent pixel values"}, {r.SwitchedPixels, "pixel values out of the first gain stage"},
	}), "nothing"))
	fmt.Fprintf(w, "Wrote %s and %s.\n", r.Output, r.PixelFile)
	r.writeExplanation(w)
}
