package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/job/convert"
)

// checkForList refuses the options that only frames need.
func (h *Hist) checkForList(kind format.Kind) error {
	switch path := h.Data[0]; {
	case h.Dark != nil:
		return onlyForFrames(path, kind, named("dark"))
	case h.Pedestal != "":
		return onlyForFrames(path, kind, named("pedestal"))
	case len(h.Gain) > 1:
		return fmt.Errorf("%s holds %s, which take one %w for the whole sensor", path, kind, named("gain"))
	case h.Device == compute.GPU:
		return onlyForFrames(path, kind, option.With("device", compute.GPU))
	}
	return h.Running.checkForList(h.Data[0], kind)
}

// checkFrames holds the chosen range against the frames of all lists.
func (h *Hist) checkFrames(r *run, frames int) error {
	name := h.Data[0]
	if len(h.Data) > 1 {
		name = fmt.Sprintf("%s and %d more", name, len(h.Data)-1)
	}
	return r.checkRange(h.Frames, name, frames)
}

func (h *Hist) countClusters(ctx context.Context, r *run) (Report, error) {
	defer r.close()
	if h.Lone {
		return nil, errNotPhotons(h.Data[0])
	}
	if err := h.checkForList(format.Clusters); err != nil {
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
	if err := h.checkFrames(r, frames); err != nil {
		return nil, err
	}
	sums, out, err := h.newSums(r, clusterFrameLists(sources), sensor, func(s hist.ClusterSums) (hist.Axis, error) { return s.GuessAxis(sources[0], h.Bins) })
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
	return h.commitSums(ctx, r, sums, out, start)
}

func (h *Hist) commitSums(ctx context.Context, r *run, sums hist.ClusterSums, out *histOutput, start time.Time) (*HistReport, error) {
	if err := r.concludeGroups(sums.Groups, frame.Losses{}); err != nil {
		return nil, err
	}
	sums.Finish()
	d := sums.Histogram.Description
	report := h.report(r, d, compute.Backend{Device: compute.CPU, Kernels: "go", Threads: 1})
	report.Timing = timingOf(int(report.Frames), time.Since(start))
	if err := out.begin(d); err != nil {
		return nil, err
	}
	if err := out.write(ctx, sums.Histogram.Bytes()); err != nil {
		return nil, err
	}
	return report, out.commit(report, h.settings(r, h.Frames.First, nil))
}

// newSums makes the histogram of lists, and starts its output.
func (h *Hist) newSums(r *run, lists []frameList, s *sensor, guess func(hist.ClusterSums) (hist.Axis, error)) (sums hist.ClusterSums, _ *histOutput, err error) {
	if err := h.place(r, &sums, lists[0].name, s); err != nil {
		return sums, nil, err
	}
	shape, axis := sums.Sensor, h.Axis()
	if h.Sensor {
		shape = frame.Shape{Rows: 1, Cols: 1}
	}
	if sums.Groups, err = r.listSorter(h.Grouping, lists, h.Frames); err != nil {
		return sums, nil, err
	}
	if !h.Range.given() {
		if axis, err = guess(sums); err != nil {
			return sums, nil, err
		}
	}
	if err := sums.Begin(shape, axis); err != nil {
		return sums, nil, err
	}
	d := sums.Histogram.Description
	d.List, _ = sums.Groups.List()
	out, err := h.create(r, d)
	if err == nil {
		err = d.Reserve(sums.Groups, out.copies(d))
	}
	return sums, out, err
}

// place reads the mask, the gains and the regions, any of which may tell the sensor's shape. It takes the name of the first list.
func (h *Hist) place(r *run, sums *hist.ClusterSums, name string, s *sensor) (err error) {
	if sums.Mask, err = r.readMask(h.Mask); err != nil {
		return err
	}
	s.shape = cmp.Or(s.shape, sums.Mask.Shape)
	if err := cmp.Or(sums.Mask.CheckFor(frame.Info{Name: name, Shape: s.shape}), r.behind.agreeWithPlane(h.Mask, r.in.Assembled.Mask)); err != nil {
		return err
	}
	if sums.Gain, err = h.gainOfLists(r, s); err != nil {
		return err
	}
	if s.shape == (frame.Shape{}) && h.LabelMap != "" {
		if _, err := r.loadRegions(h.Regions, frame.Info{Name: name}); err != nil {
			return err
		}
		s.shape = r.in.Labels.Shape
	}
	if s.shape == (frame.Shape{}) && !h.Sensor {
		return fmt.Errorf("%s does not say the shape of its frames; give %w", name, named("shape"))
	}
	if !h.Sensor || sums.Mask.Bad != nil || sums.Gain != nil { // the sensor's spectrum needs no pixel
		sums.Sensor = s.shape
	}
	sums.Regions, err = r.loadRegions(h.Regions, frame.Info{Name: name, Shape: s.shape})
	return err
}

// gainOfLists returns the gains of the first stage, or nil without any.
func (h *Hist) gainOfLists(r *run, s *sensor) ([]float64, error) {
	if len(h.Gain) == 0 {
		return nil, nil
	}
	r.protect(WithSidecars(format.FileOf(h.Gain[0]))...)
	gain, err := load(&r.in.Gain, h.Gain[0], format.ReadGain)
	if err != nil {
		return nil, err
	} else if gain.Cells != nil {
		return nil, fmt.Errorf("%s has gains for each storage cell, and %s does not say which took each frame; place photons in keV with %w",
			gain.Name, h.Data[0], named("gain").Of("find"))
	}
	if err := cmp.Or(s.agree(errors.New(gain.Name), gain.Shape), r.behind.agree(gain.Name, gain.Geometry)); err != nil {
		return nil, err
	}
	r.warn(gain.Warnings...)
	r.behind.highGain = r.behind.highGain || h.HG0
	r.warnOfGainMode(*gain)
	return r.firstStage(*gain, *gain)
}
