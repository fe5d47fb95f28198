package finder

import (
	"math"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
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
			if base[i] = whole; !math.IsNaN(m) {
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
