package job

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/format/counts"
	"github.com/sluice-xray/sluice/pedestal"
)

// seesPedestal says whether the stage looks for light above a pedestal that corrects itself. Only
// then do photon counts have to be told from raw values, whose least noise would hide a count of 1.
func (r *stageRun) seesPedestal() bool {
	c := r.calibrating()
	return r.stage != nil && (c == nil || len(c.gain) == 0) && r.stage.Traits().NeedsPedestal && !r.darks.Threshold.IsPlain()
}

// recogniseCounts marks frames as converted if they are photon counts. Darks or a saved pedestal have the last word.
// A stream cannot be sampled, so it has to name its detector.
func (r *stageRun) recogniseCounts(info *frame.Info) {
	if info.Converted || !counts.ArePossible(*info) || !r.seesPedestal() || r.streamed && !counts.AreDeclared(*info) {
		return
	}
	saved, atZero := r.savedPedestal(), false
	if r.darkFrames != nil {
		atZero = counts.Sample(r.darkFrames).AreDark()
	} else if saved != nil {
		atZero = isOfDarkCounts(saved)
	}
	census := counts.Sample(frame.Wrap(r.whole, *info, frame.Changes{}))
	switch given := r.darkFrames != nil || saved != nil; {
	case atZero && (saved != nil && saved.Step != 0 || census.AreCountsAboveDark()), !given && (r.streamed || census.AreCounts()):
		counts.Declare(info)
		if saved != nil && saved.Step == 0 {
			r.in.Pedestal = ofCounts(*saved, r.darks.KeepHot)
		}
	case !atZero && census.AreCounts():
		r.warnf("%s looks like photon counts, but its darks or its pedestal do not lie at 0, so single counts are not found; leave out %w and %w",
			info.Name, named("dark"), named("pedestal"))
	}
}

// savedPedestal returns nil if there is none, or if it has faults, which the stage reports.
func (r *stageRun) savedPedestal() *pedestal.Pedestal {
	if r.in.Pedestal == nil && r.darks.Pedestal != "" {
		r.in.Pedestal, _ = format.ReadPedestalFor(r.firstHeader(), r.darks.Pedestal)
	}
	return r.in.Pedestal
}

// darkCounts is the mean from which a pixel counts in most of the darks.
const darkCounts = 0.5

func isOfDarkCounts(p *pedestal.Pedestal) bool {
	const mostNoise = 0.3
	return p.Stages == nil && math.Abs(robust.RoughMedian(p.Mean)) < darkCounts && (p.Noise == nil || robust.RoughMedian(p.Noise) < mostNoise)
}

// ofCounts turns the raw pedestal of a counting detector's darks into that of photon counts.
func ofCounts(raw pedestal.Pedestal, keepHot bool) *pedestal.Pedestal {
	zeros := make([]float64, len(raw.Mean))
	for i, mean := range raw.Mean {
		if math.IsNaN(mean) || mean >= darkCounts && !keepHot {
			zeros[i] = math.NaN()
		}
	}
	const step = 0.25 // which puts the least σ far below a count
	return &pedestal.Pedestal{Name: raw.Name, Shape: raw.Shape, Geometry: raw.Geometry, Samples: max(raw.Samples, pedestal.MinSamples), Darks: raw.Darks, Step: step,
		Mean: zeros, Noise: slices.Clone(zeros), WarmNoise: slices.Clone(zeros),
		Auto: &pedestal.Robust{Level: slices.Clone(zeros), Noise: slices.Clone(zeros), KeepHot: keepHot}}
}
