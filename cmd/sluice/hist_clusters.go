package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/timeline"
)

func (h *histCommand) countClusters(ctx context.Context, c *console) error {
	if h.From.Dark != "" || h.From.Saved != "" || h.Pipeline.Device == compute.GPU || h.Pipeline.Explain || h.Pipeline.Trace != "" {
		return fmt.Errorf("%s holds clusters, so %w, %w, %w, %w and %w do not apply",
			h.Data[0], option.Named("dark"), option.Named("pedestal"), option.With("device", "gpu"), option.Named("explain"), option.Named("trace"))
	}
	options, err := h.Clusters.clusterOptions(h.Input.Dtype, selectionFlags{})
	if err != nil {
		return err
	}
	var files []*format.ClusterReader
	var warnings []error
	shape, inputs, frames := frame.Shape(h.Input.Shape), []string{h.Pedestal.Mask}, 0
	for _, path := range h.Data {
		file, err := format.OpenClusters(path, options)
		if err != nil {
			return err
		}
		defer file.Close()
		info := file.Info()
		if shape = cmp.Or(shape, info.Shape); cmp.Or(info.Shape, shape) != shape {
			return fmt.Errorf("the clusters of %s are from frames of %v, not %v", path, info.Shape, shape)
		}
		files, inputs, warnings, frames = append(files, file), append(inputs, info.Files...), append(warnings, info.Warnings...), frames+info.Frames
	}
	if err := checkDistinctInputs(h.Data, h.Data); err != nil {
		return err
	}
	if first := h.Pipeline.Frames.first; first > 0 && first >= frames {
		return fmt.Errorf("%s has %s, counted from 0, so none starts a range at %d", h.Data[0], words.Count(frames, "frame"), first)
	}
	sums, err := h.newSums(c, files[0], shape)
	if err != nil {
		return err
	}
	out, err := format.CreateHistogram(h.Out.Output, sums.Histogram.Shape, h.Bins, format.CreateOptions{Force: h.Out.Force, Inputs: inputs})
	if err != nil {
		return err
	}
	defer out.Close()

	start := time.Now()
	if err := readClusters(ctx, files, h.Pipeline.Frames, sums, c.progress("counting", frames)); err != nil {
		return err
	}
	r := histReport{Output: h.Out.Output, Description: sums.Histogram.Description,
		Backend: compute.Backend{Device: compute.CPU, Kernels: "go", Threads: 1}}
	r.timingReport, _ = timing{}.finish(&timeline.Timeline{Frames: int(r.Frames), Wall: time.Since(start)})
	if err := out.Write(sums.Histogram.Counts); err != nil {
		return err
	}
	if err := out.Commit(r.Description, h.settings(nil)); err != nil {
		return err
	}
	return r.print(c, warnings)
}

func (h *histCommand) newSums(c *console, first *format.ClusterReader, shape frame.Shape) (sums hist.ClusterSums, err error) {
	name := first.Info().Name
	if sums.Mask, err = h.Pedestal.readMask(c); err != nil {
		return sums, err
	}
	shape = cmp.Or(shape, sums.Mask.Shape)
	if err := sums.Mask.CheckFor(frame.Info{Name: name, Shape: shape}); err != nil {
		return sums, err
	}
	if h.Sensor {
		shape = frame.Shape{Rows: 1, Cols: 1}
	} else if shape == (frame.Shape{}) {
		return sums, fmt.Errorf("%s does not say the shape of its frames; give %w ROWSxCOLS", name, option.Named("shape"))
	}
	axis := h.axis()
	if !h.Range.given {
		if axis, err = hist.GuessClusterAxis(first, h.Bins); err != nil {
			return sums, err
		}
	}
	sums.Histogram, err = hist.New(shape, axis, hist.Sums)
	return sums, err
}

// readClusters passes the chosen frames of several files to a sink.
func readClusters(ctx context.Context, files []*format.ClusterReader, chosen frameRange, sink cluster.Sink, progress func(int)) error {
	var batch cluster.Batch
	before := 0
	for _, file := range files {
		info := file.Info()
		position, end := min(max(chosen.first-before, 0), info.Frames), info.Frames
		if chosen.given {
			end = min(end, chosen.end-before)
		}
		err := file.SeekFrame(position)
		for ; position < end && err == nil; position += batch.Len() {
			if err = cmp.Or(context.Cause(ctx), file.Read(&batch, end-position)); err == nil {
				if err = sink.Write(&batch); err != nil {
					err = fmt.Errorf("%s: %w", info.Name, err)
				}
			}
			progress(before + position)
		}
		if err != nil {
			return err
		}
		before += info.Frames
	}
	return nil
}
