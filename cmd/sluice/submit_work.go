package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/batch/shard"
)

type submitFind struct {
	Command findCommand `embed:"" set:"data=The frames; each file is a run, unless --one-run is given."`
}

func (cmd *submitFind) Run(ctx context.Context, c *console, s *submitCommand, line *kong.Context) error {
	f := cmd.Command
	if f.Imaging.wanted(f.Image) || f.Imaging.given() {
		return usagef("a job writes only clusters, since images and photons do not merge; run sluice image on the merged clusters")
	}
	if f.WriteMask != "" {
		return usagef("all tasks would write the one file of %w; make the mask first, with %w",
			option.Named("write-mask"), option.Named("frames").Of("find"))
	}
	o, err := f.options()
	if err != nil {
		return err
	}
	return s.run(ctx, c, line, work{
		data: f.Data, from: f.From, pedestal: f.Pedestal, input: f.Input, pipeline: f.Pipeline, out: outputFlags{f.Output, f.Force},
		extension: ".clust", settings: []any{o.Output(frame.Info{}), o.Sigma, o.Threshold, o.RecoverAfter}, period: o.RecoverAfter,
		check: func(run frame.Info, inputs []string) error {
			out, err := format.CreateClusters(f.Output, o.Output(run), format.CreateOptions{Force: f.Force, Inputs: inputs})
			if err != nil {
				return err
			}
			return out.Close()
		},
		do: func(ctx context.Context, c *console, run []string, t shard.Task, origin shard.Origin, part string) error {
			first := f.Pipeline.Frames.first
			f.Data, f.Output, f.Force, f.task, f.shard = run, part, true, &origin, frameRange{true, t.First - first, t.End - first}
			return f.Run(ctx, c)
		},
	})
}

type submitHist struct {
	Command histCommand `embed:"" set:"data=The frames; each file is a run, unless --one-run is given."`
}

func (cmd *submitHist) Run(ctx context.Context, c *console, s *submitCommand, line *kong.Context) error {
	h := cmd.Command
	switch err := h.check(); {
	case err != nil:
		return err
	case !h.Range.given:
		return usagef("give %w, or each task would choose bins of its own", option.Named("range"))
	case s.Shards > 1 && h.From != darkFlags{} && h.Gate != 0:
		return usagef("a histogram that tracks its pedestal cannot be cut into shards; give %w to keep the pedestal fixed, or submit whole runs",
			option.With("gate", "0"))
	}
	if kind, _ := format.KindOf(h.Data[0]); kind == format.Clusters {
		return fmt.Errorf("%s holds clusters, and a job counts only frames; run sluice hist on it", h.Data[0])
	}
	return s.run(ctx, c, line, work{
		data: h.Data, from: h.From, pedestal: h.Pedestal, input: h.Input, pipeline: h.Pipeline, out: h.Out,
		extension: ".npy", settings: []any{h.axis(), fmt.Sprint(h.Gate)},
		check: func(run frame.Info, inputs []string) error {
			out, err := format.CreateHistogram(h.Out.Output, run.Shape, h.Bins, format.CreateOptions{Force: h.Out.Force, Inputs: inputs})
			if err != nil {
				return err
			}
			return out.Close()
		},
		do: func(ctx context.Context, c *console, run []string, t shard.Task, origin shard.Origin, part string) error {
			h.Data, h.Out, h.Pipeline.Frames = run, outputFlags{part, true}, frameRange{true, t.First, t.End}
			// The report waits until the part is whole, with its stamp.
			var printed bytes.Buffer
			step := &console{stdout: &printed, stderr: c.stderr, json: c.json, python: c.python}
			if err := h.Run(ctx, step); err != nil {
				return err
			}
			origin.Task.Warnings = slices.Concat(step.warnings, origin.Task.Warnings)
			if err := shard.StampHistogram(part, origin); err != nil {
				return err
			}
			_, err := printed.WriteTo(c.stdout)
			return err
		},
	})
}
