package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/batch/shard"
	"github.com/sluice-xray/sluice/internal/format/output"
)

type findCommand struct {
	Data []string  `arg:"" sep:"none" help:"${data=The frames; several files make one run.}"`
	From darkFlags `embed:""`

	Output string `short:"o" placeholder:"OUT" help:"The clusters to write: .clust, .parquet, .npy or .h5."`
	Image  string `placeholder:"IMAGE" help:"Make an image as sluice image does, with or without a file of clusters."`
	Force  bool   `help:"Replace outputs that exist."`

	Size         int               `default:"3" placeholder:"3|5|7|9" help:"The window's side, in pixels."`
	Sigma        float64           `default:"5" help:"The threshold, in units of a pixel's noise."`
	Threshold    cluster.Threshold `default:"track" enum:"track,fixed" help:"track follows the noise; fixed keeps that of the warm-up, as aare does."`
	Values       frame.Type        `placeholder:"TYPE" help:"The type of the clusters' values: int32, or float32 (the default for calibrated frames)."`
	Pedestal     pedestalFlags     `embed:""`
	Recover      bool              `help:"Restart the pedestal of a pixel that has stopped following."`
	RecoverAfter int               `placeholder:"N" help:"Recover after a period of N frames without an update (default: 256)."`
	WriteMask    string            `placeholder:"OUT.npy" help:"Write a mask of the hot, stuck, dead and already masked pixels."`

	Imaging  imagingFlags  `embed:"" group:"Placing photons"`
	Input    inputFlags    `embed:"" group:"Reading frames"`
	Pipeline pipelineFlags `embed:"" group:"Running"`

	task  *shard.Origin // of the part that a task of a job writes
	shard frameRange    // its frames, among the chosen ones
}

func (f *findCommand) options() (cluster.Options, error) {
	o := cluster.Options{Size: f.Size, Type: f.Values, Sigma: f.Sigma, Threshold: f.Threshold, RecoverAfter: f.RecoverAfter, Compute: f.Pipeline.options(nil)}
	if f.Recover {
		o.RecoverAfter = cmp.Or(f.RecoverAfter, cluster.UsualRecoverAfter)
	}
	switch err := o.Check(); {
	case (f.From.Dark == "") == (f.From.Saved == ""):
		return o, usagef("give either %w with dark frames, or %w with a saved pedestal", option.Named("dark"), option.Named("pedestal"))
	case f.Output == "" && f.Image == "" && f.Imaging.Photons == "":
		return o, usagef("give %w with the clusters to write, or %w or %w", option.Named("output"), option.Named("image"), option.Named("photons"))
	case f.Imaging.given() && !f.Imaging.wanted(f.Image):
		return o, usagef("%w, %w, %w and the other flags for placing photons leave the clusters as they are; they need %w, %w or %w",
			option.Named("flat"), option.Named("energy"), option.Named("gain"), option.Named("image"), option.Named("photons"), option.Named("write-tables"))
	case f.Size == 0 || f.Sigma == 0:
		return o, usagef("%w and %w cannot be 0", option.Named("size"), option.Named("sigma"))
	case err != nil:
		return o, usageError{err}
	}
	outputs := slices.Concat(withSidecars(f.Output), f.Imaging.outputs(f.Image), []string{f.WriteMask, f.Pipeline.Trace})
	return o, cmp.Or(f.Pedestal.check(), output.CheckName(f.WriteMask, "a mask", ".npy"), distinctOutputs(outputs...))
}

func (f *findCommand) Run(ctx context.Context, c *console) error {
	o, err := f.options()
	placing, placingErr := f.Imaging.options(f.Image, o.Compute)
	if err := cmp.Or(err, placingErr); err != nil {
		return err
	}
	in, err := f.Input.openInputs(f.Data, f.Pipeline.Frames, f.From)
	if err != nil {
		return err
	}
	defer in.close()
	data, err := f.shard.of(in.data)
	if err != nil {
		return err
	}
	layout := o.Output(data.Info())
	o.Type = layout.Type // for the flat field too
	flat, err := f.openFlat()
	if err != nil {
		return err
	}
	defer flat.close()
	inputs := append(in.filesAnd(f.Pedestal.Mask, f.Imaging.Gain, output.Sidecar(f.Imaging.Gain), f.Imaging.Tables), flat.files...)

	out, err := f.createOutputs(layout, placing, []statedShape{{data.Info().Name, data.Info().Shape}, flat.statedShape}, inputs)
	defer out.discard()
	if err != nil {
		return err
	}
	start, err := in.pedestal(ctx, c, f.Pedestal, o.Compute)
	if err != nil {
		return err
	}

	// The fingerprints can take as long as a short run, so they are taken beside it.
	var origin shard.Origin
	var originErr error
	var fingerprinting parallel.Group
	fingerprinting.Go(func() { origin, originErr = f.origin(in) })
	defer fingerprinting.Wait()

	if f.task != nil && f.task.Task != nil {
		if start, err = f.settle(ctx, c, in.data, start, o, f.task.Task); err != nil {
			return err
		}
	}

	if out.imaging != nil {
		src, err := flat.source(ctx, c, start, o, cmp.Or(f.Image, f.Imaging.Photons, f.Output))
		if err != nil {
			return err
		}
		if err := out.imaging.learn(ctx, c, src, layout); err != nil {
			return err
		}
	}

	o.Compute.Progress = c.progress("photons", data.Info().Frames)
	summary, err := cluster.Find(ctx, data, start, out, o)
	fingerprinting.Wait()
	if err := cmp.Or(err, originErr); err != nil {
		return err
	}
	r := newFindReport(f.Output, layout, o, summary)
	r.Warnings = append(r.Warnings, flat.warnings...)
	if f.WriteMask == "" {
		adviseMask(r.Warnings)
	}
	r.Settings.Data, r.Settings.Dark, r.Settings.Pedestal, r.Settings.Mask = f.Data, f.From.Dark, f.From.Saved, f.Pedestal.Mask
	r.Settings.FirstPosition, r.Settings.Origin = f.Pipeline.Frames.first+f.shard.first, origin
	if origin.Task != nil {
		origin.Task.Warnings = slices.Concat(c.warnings, origin.Task.Warnings, option.Flags.Texts(r.Warnings))
	}
	if err := out.commit(ctx, &r, summary); err != nil {
		return err
	}
	c.warn(r.Warnings...)
	return c.print(r)
}
