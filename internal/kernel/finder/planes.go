package finder

import (
	"math"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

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
