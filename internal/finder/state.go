package finder

import "math"

// NewState returns the state for a pedestal, in which a masked pixel's mean is
// NaN. gateNoise sets a fixed threshold, and is nil to track. Step is Rule.Step.
func NewState(mean, noise, gateNoise []float64, step float64) State {
	variances := func(noise []float64) []float32 {
		plane, least := make([]float32, len(noise)), LeastVariance(step)
		for i, sigma := range noise {
			if plane[i] = float32(least); !math.IsNaN(mean[i]) {
				plane[i] = float32(max(sigma*sigma, least))
			}
		}
		return plane
	}
	s := State{Base: make([]float32, len(mean)), Offset: make([]float32, len(mean)), Variance: variances(noise)}
	for i, m := range mean {
		if s.Base[i] = float32(m); step == 0 {
			s.Base[i] = float32(math.Round(m))
		}
		if !math.IsNaN(m) {
			s.Offset[i] = float32(m - float64(s.Base[i]))
		}
	}
	if gateNoise != nil {
		s.Gate = variances(gateNoise)
	}
	return s
}
