// Package robust sums up maps in which some pixels are wild or have no value.
package robust

import (
	"math"
	"slices"
)

// Median returns the median of the finite values, or NaN if there are none.
func Median(values []float64) float64 {
	finite := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
	if len(finite) == 0 {
		return math.NaN()
	}
	slices.Sort(finite)
	return (finite[(len(finite)-1)/2] + finite[len(finite)/2]) / 2
}

// Spread returns the σ of a Gaussian with the finite values' median deviation.
func Spread(values []float64) float64 {
	median, deviations := Median(values), make([]float64, len(values))
	for i, v := range values {
		deviations[i] = math.Abs(v - median)
	}
	return 1.4826 * Median(deviations)
}
