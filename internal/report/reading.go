package report

import (
	"math"

	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/peaks"
)

// reading is a measured value and its standard error. What is not known is NaN.
type reading struct{ value, err float64 }

var unknown = reading{math.NaN(), math.NaN()}

// counted returns a count for each of so many frames. An empty one has the error of a single count.
func counted(count float64, frames int64) reading {
	return reading{count, math.Sqrt(max(count, 1))}.per(float64(frames))
}

func (r reading) per(divisor float64) reading {
	if divisor == 0 {
		return unknown
	}
	return reading{r.value / divisor, r.err / divisor}
}

func (r reading) minus(other reading) reading {
	return reading{r.value - other.value, math.Hypot(r.err, other.err)}
}

func (r reading) over(other reading) reading {
	ratio := r.value / other.value
	return reading{ratio, math.Hypot(r.err, ratio*other.err) / math.Abs(other.value)}
}

func isFinite(value float64) bool { return !math.IsNaN(0 * value) }

func (r reading) String() string {
	if !isFinite(r.value) {
		return "unknown"
	}
	return peaks.WithError(r.value, r.err)
}

// average is the weighted mean of the readings that are known.
type average struct{ weight, sum, variance float64 }

func (a *average) add(r reading, weight float64) {
	if isFinite(r.value) && weight > 0 {
		a.weight, a.sum, a.variance = a.weight+weight, a.sum+weight*r.value, a.variance+weight*weight*r.err*r.err
	}
}

func (a average) reading() reading { return reading{a.sum, math.Sqrt(a.variance)}.per(a.weight) }

// mostPoints is about as many as a figure can show apart.
const mostPoints = 400

// pointsEach returns how many neighbours among so many points are drawn as one.
func pointsEach(points int) int { return max(1, (points+mostPoints-1)/mostPoints) }

// traceOf returns the points at x. Too many become the means of neighbours.
func traceOf(name string, x []float64, at func(i int) reading) plot.Trace {
	t, each := plot.Trace{Name: name}, pointsEach(len(x))
	for first := 0; first < len(x); first += each {
		var place, mean average
		for i := first; i < min(first+each, len(x)); i++ {
			place.add(reading{value: x[i]}, 1)
			mean.add(at(i), 1)
		}
		t.X, t.Y, t.Errors = append(t.X, place.reading().value), append(t.Y, mean.reading().value), append(t.Errors, mean.reading().err)
	}
	return t
}

// spaced returns at most so many of the numbers below n, evenly from the first to the last.
func spaced(n, most int) (chosen []int) {
	for i := range min(n, most) {
		chosen = append(chosen, i*(n-1)/max(1, min(n, most)-1))
	}
	return chosen
}
