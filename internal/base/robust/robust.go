// Package robust sums up maps in which some pixels are wild or have no value.
package robust

import (
	"math"
	"slices"
)

// Median returns the median of the finite values, or NaN if there are none.
func Median(values []float64) float64 {
	return MedianOf(len(values), func(i int) float64 { return values[i] })
}

// MedianOf is Median for n values that are not in a slice.
func MedianOf(n int, value func(i int) float64) float64 {
	finite := make([]float64, 0, n)
	for i := range n {
		if v := value(i); math.Abs(v) <= math.MaxFloat64 {
			finite = append(finite, v)
		}
	}
	if len(finite) == 0 {
		return math.NaN()
	}
	middle := len(finite) / 2
	place(finite, middle)
	return (slices.Max(finite[:(len(finite)+1)/2]) + finite[middle]) / 2
}

// place puts the k-th smallest value at k, with none larger before it. Sorting
// a sensor's values would take longer than fitting them.
func place(values []float64, k int) {
	for rounds := 0; len(values) > 16 && rounds < 64; rounds++ {
		pivot, low, high := values[k], 0, len(values)-1
		for low <= high {
			for values[low] < pivot {
				low++
			}
			for values[high] > pivot {
				high--
			}
			if low <= high {
				values[low], values[high] = values[high], values[low]
				low, high = low+1, high-1
			}
		}
		switch {
		case k <= high:
			values = values[:high+1]
		case k >= low:
			values, k = values[low:], k-low
		default:
			return
		}
	}
	slices.Sort(values)
}

// Spread returns the σ of a Gaussian with the finite values' median deviation.
func Spread(values []float64) float64 {
	median := Median(values)
	return 1.4826 * MedianOf(len(values), func(i int) float64 { return math.Abs(values[i] - median) })
}

// RoughMedian returns the median of a sample of the values that are not NaN, or 0
// if there are none. That is enough for a summary of millions of pixels.
func RoughMedian(values []float64) float64 {
	var sample []float64
	for i, step := 0, len(values)/(1<<14)|1; i < len(values); i += step {
		if !math.IsNaN(values[i]) {
			sample = append(sample, values[i])
		}
	}
	if len(sample) == 0 {
		return 0
	}
	place(sample, len(sample)/2)
	return sample[len(sample)/2]
}
