package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job/convert"
)

type convertCommand struct {
	File      string            `arg:"" help:"A file of frames or of clusters."`
	Out       outputFlags       `embed:"" set:"output=The file to write: frames as .npy, .h5, .tif or .y4m, or clusters as .clust, .parquet, .npy or .h5."`
	Input     inputFlags        `embed:"" group:"Reading frames"`
	Clusters  clusterInputFlags `embed:"" group:"Reading clusters"`
	Selection selectionFlags    `embed:"" group:"Choosing clusters"`
	Running   pipelineFlags     `embed:"" group:"Running"`
}

func (cmd *convertCommand) Run(ctx context.Context, c *console) error {
	if cmd.Running.Device == compute.GPU {
		return usagef("convert computes nothing, so it cannot run with %w", option.With("device", "gpu"))
	}
	kind, err := kindOf(cmd.File, cmd.Input, cmd.Clusters != clusterInputFlags{} || cmd.Selection != selectionFlags{})
	if err != nil {
		return err
	}
	if kind == format.Clusters {
		return cmd.convertClusters(ctx, c)
	}
	return cmd.convertFrames(ctx, c)
}

// kindOf says what a file holds, and refuses the flags of the other kind.
func kindOf(path string, frameFlags inputFlags, clusterFlagsGiven bool) (format.Kind, error) {
	kind, err := format.KindOf(path)
	switch {
	case err != nil:
		return "", err
	case kind != format.Clusters && clusterFlagsGiven:
		return "", fmt.Errorf("%s is not a file of clusters, so the flags that read and choose clusters do not apply", path)
	case kind == format.Clusters && frameFlags != inputFlags{Dtype: frameFlags.Dtype, Join: frameFlags.Join}:
		return "", fmt.Errorf("%s holds clusters, so the flags that read frames do not apply", path)
	}
	return kind, nil
}

type convertedFrames struct {
	Output string `json:"output"`
	framesReport
	timingReport
}

func (r convertedFrames) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Converted %s of %v %s: %s.\n", countOf(r.Frames, "frame"), r.Shape, r.Dtype, r.rate())
	r.writeLosses(w)
	writeWritten(w, r.Output)
	r.writeExplanation(w)
}

func (cmd *convertCommand) convertFrames(ctx context.Context, c *console) error {
	whole, err := cmd.Input.open(cmd.File)
	if err != nil {
		return err
	}
	defer whole.Close()
	src, err := cmd.Running.Frames.of(whole)
	if err != nil {
		return err
	}
	info := src.Info()
	c.warn(info.Warnings...)
	create := format.CreateOptions{Force: cmd.Out.Force, Inputs: info.Files}
	w, err := format.CreateFrames(cmd.Out.Output, info, create)
	if err != nil {
		return err
	}
	defer w.Close()
	timing, err := cmd.Running.startTiming(output.Policy(create))
	if err != nil {
		return err
	}
	defer timing.discard()

	losses, line, err := convert.Frames(ctx, src, w, cmd.Running.options(c.progress("converting", info.Frames)))
	if err != nil {
		return err
	}
	if err := w.Commit(); err != nil {
		return err
	}
	times, err := timing.finish(line)
	if err != nil {
		return err
	}
	return c.print(convertedFrames{cmd.Out.Output, newFramesReport(info, losses), times})
}

type convertedClusters struct {
	Output string      `json:"output"`
	Kind   format.Kind `json:"kind"`
	cluster.Layout
	convert.Totals
}

func (r convertedClusters) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Converted %s of %v in %s.\n", countOf(r.Clusters, "cluster"), r.Layout, countOf(r.Frames, "frame"))
	if r.LeftOut > 0 {
		fmt.Fprintf(w, "The selection left out %s.\n", countOf(r.LeftOut, "cluster"))
	}
	writeWritten(w, r.Output)
}

// derivation is the settings of a file that holds less than its source did.
type derivation struct {
	Source         string `json:"converted_from"`
	Frames         string `json:"frames,omitempty"`
	ROI            string `json:"roi,omitempty"`
	NoiseMap       string `json:"noise_map,omitempty"`
	Energy         string `json:"energy,omitempty"`
	Reduce         int    `json:"reduce,omitempty"`
	Salvage        bool   `json:"salvage,omitempty"`
	SourceSettings any    `json:"source_settings,omitempty"`
	SourceSummary  any    `json:"source_summary,omitempty"`
}

// describe keeps the description of a plain copy. Otherwise the source's
// summary no longer counts what the file holds, and moves into the settings.
func (cmd *convertCommand) describe(source format.Description, first, end int) format.Description {
	s := cmd.Selection
	if s == (selectionFlags{}) && !cmd.Running.Frames.given && !cmd.Clusters.Salvage {
		return source
	}
	return format.Description{Shape: source.Shape, Settings: derivation{
		Source: cmd.File, Frames: fmt.Sprintf("%d:%d", first, end), ROI: s.ROI.text, NoiseMap: s.NoiseMap, Energy: s.Energy.text,
		Reduce: s.Reduce, Salvage: cmd.Clusters.Salvage, SourceSettings: source.Settings, SourceSummary: source.Summary,
	}}
}

func (cmd *convertCommand) convertClusters(ctx context.Context, c *console) error {
	if cmd.Running.Explain || cmd.Running.Trace != "" {
		return fmt.Errorf("%s holds clusters, and %w and %w apply only to frames", cmd.File, option.Named("explain"), option.Named("trace"))
	}
	options, err := cmd.Clusters.clusterOptions(cmd.Input.Dtype, cmd.Selection)
	if err != nil {
		return err
	}
	r, err := format.OpenClusters(cmd.File, options)
	if err != nil {
		return err
	}
	defer r.Close()
	info := r.Info()
	c.warn(info.Warnings...)
	inputs := slices.Concat(info.Files, []string{cmd.Selection.NoiseMap})
	w, err := format.CreateClusters(cmd.Out.Output, r.Layout(), format.CreateOptions{Force: cmd.Out.Force, Inputs: inputs})
	if err != nil {
		return err
	}
	defer w.Close()

	first, end := 0, math.MaxInt
	if chosen := cmd.Running.Frames; chosen.given {
		first, end = chosen.first, chosen.end
	}
	end = min(end, info.Frames)
	totals, err := convert.Clusters(ctx, r, first, end, w, c.progress("converting", max(0, end-first)))
	if err != nil {
		return err
	}
	if err := w.Commit(cmd.describe(info.Description, first, end)); err != nil {
		return err
	}
	c.warn(w.Warnings()...)
	return c.print(convertedClusters{cmd.Out.Output, format.Clusters, r.Layout(), totals})
}
