package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/output"
	"github.com/sluice-xray/sluice/pedestal"
)

type findCommand struct {
	Data  []string    `arg:"" sep:"none" help:"The frames; several files make one run."`
	Dark  string      `placeholder:"DARK" help:"Dark frames, from which the pedestal is measured."`
	Saved string      `name:"pedestal" placeholder:"FILE" help:"A pedestal that sluice pedestal saved, in place of --dark."`
	Out   outputFlags `embed:""`

	Size         int               `default:"3" help:"The window's side: 3, 5, 7 or 9."`
	Sigma        float64           `default:"5" help:"The threshold, in units of a pixel's noise."`
	Threshold    cluster.Threshold `default:"track" enum:"track,fixed" help:"track follows the noise; fixed keeps that of the warm-up, as aare does."`
	Values       frame.Type        `placeholder:"TYPE" help:"The type of the clusters' values: int32, or float32 (the default for calibrated frames)."`
	Pedestal     pedestalFlags     `embed:""`
	Recover      bool              `help:"Restart the pedestal of a pixel that has stopped following."`
	RecoverAfter int               `placeholder:"N" help:"Recover after a period of N frames without an update (default: 256)."`
	WriteMask    string            `placeholder:"FILE" help:"Write a mask of the hot, stuck, dead and already masked pixels."`

	Input    inputFlags    `embed:"" group:"Reading frames"`
	Pipeline pipelineFlags `embed:"" group:"Running"`
}

func (f *findCommand) options() (cluster.Options, error) {
	o := cluster.Options{Size: f.Size, Type: f.Values, Sigma: f.Sigma, Threshold: f.Threshold, RecoverAfter: f.RecoverAfter, Compute: f.Pipeline.options(nil)}
	if f.Recover {
		o.RecoverAfter = cmp.Or(f.RecoverAfter, cluster.DefaultRecoverAfter)
	}
	switch err := o.Check(); {
	case (f.Dark == "") == (f.Saved == ""):
		return o, usagef("give either --dark with dark frames, or --pedestal with a saved pedestal")
	case f.Size == 0 || f.Sigma == 0:
		return o, usagef("--size and --sigma cannot be 0")
	case err != nil:
		return o, usageError{err}
	}
	return o, cmp.Or(f.Pedestal.check(), distinctOutputs(f.Out.Output, output.Sidecar(f.Out.Output), f.WriteMask, f.Pipeline.Trace))
}

func (f *findCommand) Run(ctx context.Context, c *console) error {
	o, err := f.options()
	if err != nil {
		return err
	}
	files, err := f.Input.openAll(f.Data)
	if err != nil {
		return err
	}
	defer files.Close()
	data, err := f.Pipeline.Frames.of(files)
	if err != nil {
		return err
	}
	o = o.For(data.Info())
	inputs := slices.Concat(data.Info().Files, []string{f.Pedestal.Mask, f.Saved, output.Sidecar(f.Saved)})
	var darks frame.Source
	if f.Dark != "" {
		if darks, err = f.Input.openDarks(f.Dark, data.Info()); err != nil {
			return err
		}
		defer darks.Close()
		inputs = append(inputs, darks.Info().Files...)
	}

	out, err := f.createOutputs(o.Layout(), inputs)
	defer out.discard()
	if err != nil {
		return err
	}
	var start *pedestal.Pedestal
	var measured pedestal.Summary
	if darks != nil {
		start, measured, err = f.Pedestal.measure(ctx, c, darks, o.Compute)
	} else {
		start, err = f.Pedestal.load(c, f.Saved)
	}
	if err != nil {
		return err
	}

	o.Compute.Progress = c.progress("photons", data.Info().Frames)
	summary, err := cluster.Find(ctx, data, start, out.clusters, o)
	if err != nil {
		return err
	}
	r := newFindReport(f.Out.Output, o, summary)
	r.Settings.Data, r.Settings.Dark, r.Settings.Pedestal, r.Settings.Mask = f.Data, f.Dark, f.Saved, f.Pedestal.Mask
	r.Settings.FirstPosition = f.Pipeline.Frames.first
	if err := out.commit(&r, summary); err != nil {
		return err
	}
	c.warn(r.Warnings...)
	r.Warnings = append(append([]string{}, measured.Warnings...), r.Warnings...)
	return c.print(r)
}
