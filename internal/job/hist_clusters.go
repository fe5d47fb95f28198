package job

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/job/convert"
)

func (h *Hist) countClusters(ctx context.Context, r *run) (Report, error) {
	defer r.close()
	switch {
	case h.Dark != "":
		return nil, onlyForFrames(h.Data[0], named("dark"))
	case h.Pedestal != "":
		return nil, onlyForFrames(h.Data[0], named("pedestal"))
	case h.Device == compute.GPU:
		return nil, onlyForFrames(h.Data[0], option.With("device", compute.GPU))
	}
	if err := h.checkForClusters(h.Data[0]); err != nil {
		return nil, err
	}
	reading, err := h.clusterOptions(h.Dtype)
	if err != nil {
		return nil, err
	}
	sensor, frames := stated(h.Shape), 0
	sources, err := r.openAllClusters(h.Data, reading, sensor)
	if err != nil {
		return nil, err
	}
	for _, src := range sources {
		frames += src.Len()
	}
	name := h.Data[0]
	if len(h.Data) > 1 {
		name = fmt.Sprintf("%s and %d more", name, len(h.Data)-1)
	}
	if err := r.checkRange(h.Frames, name, frames); err != nil {
		return nil, err
	}
	sums, err := h.newSums(r, sources[0], sensor.shape)
	if err != nil {
		return nil, err
	}
	out, err := h.create(r, sums.Histogram.Shape)
	if err != nil {
		return nil, err
	}

	start, advance, before := time.Now(), r.env.Progress("counting", frames), 0
	for _, src := range sources {
		if first, end := max(h.Frames.First-before, 0), min(h.Frames.end()-before, src.Len()); first < end {
			sink := cluster.SinkFunc(func(b *cluster.Batch) error { return about(src.Name(), sums.Write(b)) })
			if _, err := convert.Clusters(ctx, src, first, end, sink, func(done int) { advance(before + first + done) }); err != nil {
				return nil, err
			}
		}
		before += src.Len()
	}
	report := h.report(r, sums.Histogram.Description, compute.Backend{Device: compute.CPU, Kernels: "go", Threads: 1})
	report.Timing = timingOf(int(report.Frames), time.Since(start))
	if err := out.write(ctx, sums.Histogram.Counts); err != nil {
		return nil, err
	}
	return report, out.commit(report, h.settings(h.Frames.First, nil))
}

func (h *Hist) newSums(r *run, first cluster.Source, shape frame.Shape) (sums hist.ClusterSums, err error) {
	if sums.Mask, err = r.readMask(h.Mask); err != nil {
		return sums, err
	}
	shape = cmp.Or(shape, sums.Mask.Shape)
	if err := sums.Mask.CheckFor(frame.Info{Name: first.Name(), Shape: shape}); err != nil {
		return sums, err
	}
	if h.Sensor {
		shape = frame.Shape{Rows: 1, Cols: 1}
	} else if shape == (frame.Shape{}) {
		return sums, fmt.Errorf("%s does not say the shape of its frames; give %w", first.Name(), named("shape"))
	}
	axis := h.Axis()
	if !h.Range.given() {
		if axis, err = hist.GuessClusterAxis(first, h.Bins); err != nil {
			return sums, err
		}
	}
	sums.Histogram, err = hist.New(shape, axis, hist.Sums)
	return sums, err
}
