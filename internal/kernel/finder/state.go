package finder

import (
	"math"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// NewState returns the state for a pedestal, in which a masked pixel's mean is
// NaN. gateNoise sets a fixed threshold, and is nil to track. Step is Rule.Step.
func NewState(mean, noise, gateNoise []float64, step float64) State {
	plane := func() []float32 { return hostmem.Large[float32](len(mean)) }
	s := State{Base: plane(), Offset: plane(), Variance: plane()}
	if gateNoise != nil {
		s.Gate = plane()
	}
	parallel.Split(len(mean), func(first, end int) {
		base, offset := s.Base[first:end], s.Offset[first:end]
		for i, m := range mean[first:end] {
			whole := float32(m)
			if step == 0 {
				whole = float32(math.Round(m))
			}
			base[i] = whole
			if !math.IsNaN(m) {
				offset[i] = float32(m - float64(whole))
			}
		}
		setVariances(s.Variance[first:end], mean[first:end], noise[first:end], step)
		if gateNoise != nil {
			setVariances(s.Gate[first:end], mean[first:end], gateNoise[first:end], step)
		}
	})
	return s
}

// NewFollowing returns the state for a run of the self-correcting pedestal, which
// starts from such a mean and has such a noise.
func NewFollowing(run *follow.Run, mean, noise []float64, step float64) State {
	s := State{Base: hostmem.Large[float32](len(mean)), Gate: hostmem.Large[float32](len(mean)), Followed: run}
	parallel.Split(len(mean), func(first, end int) {
		for i := first; i < end; i++ {
			s.Base[i] = float32(math.Round(mean[i]))
		}
		setVariances(s.Gate[first:end], mean[first:end], noise[first:end], step)
	})
	return s
}

func setVariances(plane []float32, mean, noise []float64, step float64) {
	least := LeastVariance(step)
	for i, sigma := range noise {
		variance := sigma * sigma
		if variance < least || math.IsNaN(mean[i]) {
			variance = least
		}
		plane[i] = float32(variance)
	}
}

// MeanAndNoise returns the planes of the pedestal that the state stands for.
func (s State) MeanAndNoise() (mean, noise []float64) {
	mean, noise = hostmem.Large[float64](len(s.Base)), hostmem.Large[float64](len(s.Base))
	parallel.Split(len(s.Base), func(first, end int) {
		for i := first; i < end; i++ {
			m, sigma := float64(s.Base[i])+float64(s.Offset[i]), math.Sqrt(float64(s.Variance[i]))
			if math.IsNaN(m) {
				m, sigma = math.NaN(), math.NaN() // one NaN for every device
			}
			mean[i], noise[i] = m, sigma
		}
	})
	return mean, noise
}
