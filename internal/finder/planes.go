package finder

import "math"

// MeanAndNoise returns the planes of the pedestal that the state stands for.
func (s State) MeanAndNoise() (mean, noise []float64) {
	mean, noise = make([]float64, len(s.Base)), make([]float64, len(s.Base))
	for i, base := range s.Base {
		mean[i], noise[i] = float64(base)+float64(s.Offset[i]), math.Sqrt(float64(s.Variance[i]))
		if math.IsNaN(mean[i]) {
			mean[i], noise[i] = math.NaN(), math.NaN() // one NaN for every device
		}
	}
	return mean, noise
}
