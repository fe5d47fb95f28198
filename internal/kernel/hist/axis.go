package hist

import "math"

// Axis is Bins equal bins over [Lo, Hi).
type Axis struct {
	Bins   int
	Lo, Hi float64
}

// Edge returns where a bin starts. It divides last, so that an edge that is a
// whole number comes out as one.
func (a Axis) Edge(bin int) float64 {
	if bin == a.Bins {
		return a.Hi
	}
	return a.Lo + float64(bin)*(a.Hi-a.Lo)/float64(a.Bins)
}

// Bin returns the bin of a value in [Lo, Hi): the last whose Edge is not above it.
// Rounding may move a value across an edge, but not by half a bin. So arithmetic
// finds only the nearest edge, and a comparison tells the side.
func (a Axis) Bin(value float64) int {
	nearest := min(int(float64((value-a.Lo)*a.scale())+0.5), a.Bins-1)
	return nearest - oneIf(value < a.Edge(nearest))
}

// oneIf compiles without a branch, which would be mispredicted for every other value.
func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// scale returns the bins in a unit of the values.
func (a Axis) scale() float64 { return float64(a.Bins) / (a.Hi - a.Lo) }

// ruler is an Axis with its divisions done, for many values.
type ruler struct {
	lo, hi, scale float64
	origin        float64 // half a bin below lo, so that truncating gives the nearest edge
	lo32, hi32    float32 // the limits, for values that are float32
	edges         []float64
}

// roundedUp returns the least float32 that is not below a limit.
func roundedUp(limit float64) float32 {
	if float64(float32(limit)) < limit {
		return math.Nextafter32(float32(limit), math.MaxFloat32)
	}
	return float32(limit)
}

func newRuler(a Axis) *ruler {
	r := &ruler{a.Lo, a.Hi, a.scale(), a.Lo - 0.5/a.scale(), roundedUp(a.Lo), roundedUp(a.Hi), make([]float64, a.Bins+1)}
	for bin := range r.edges {
		r.edges[bin] = a.Edge(bin)
	}
	return r
}
