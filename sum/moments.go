package sum

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	kernel "github.com/sluice-xray/sluice/internal/kernel/sum"
)

// Value is what a region holds in one frame, or in a group of them.
type Value struct {
	// Sum is over the frames and the unmasked pixels, with an estimate for those that are absent. It is
	// NaN if too little was present. Error is its standard error, or NaN if a single frame cannot show that.
	Sum, Error float64
	Frames     int64
	Pixels     float64 // that are not masked
	Present    float64 // the share of the signal that was measured and not estimated, from 0 to 1
	// Saturated counts the values that were too high to measure. With any, Sum is only a lower bound, and Error is NaN.
	Saturated int64
}

// Mean returns the value for each pixel and frame, and its error.
func (v Value) Mean() (mean, meanError float64) {
	values := v.Pixels * float64(v.Frames)
	return v.Sum / values, v.Error / values
}

// Point is the regions' values in one frame.
type Point struct {
	Number  uint64
	Header  frame.Header
	Group   int // as group.Sorter.Sort gave it
	Regions []Value
}

// Moments is what a region's values in the frames of a group come to. Its numbers are for Result.Add and Result.Region.
type Moments [11]float64

// The places in Moments. A frame's weight is its Present.
const (
	allFrames = iota
	measuredFrames
	weights
	weightedPixels
	saturatedValues
	// Each of these has its rest in the next place.
	weightedSums
	weightedSquares = weightedSums + 2
	variances       = weightedSquares + 2 // that the frames would have if they were whole
)

// weightStep is the power of two of which weights are multiples, so that they add up exactly.
const weightStep = 1.0 / (1 << 12)

// addExactly adds two numbers that each have a rest, and leaves the rest as small as it can be.
func addExactly(sum, rest *float64, other, otherRest float64) {
	high, low := kernel.TwoSum(*sum, other)
	if math.IsInf(high, 0) || math.IsNaN(high) {
		*sum, *rest = high, 0
		return
	}
	*sum, *rest = kernel.TwoSum(high, low+(*rest+otherRest))
}

// note adds a frame.
func (m *Moments) note(v Value) {
	one := Moments{allFrames: 1}
	if w := v.Present; !math.IsNaN(v.Sum) {
		one = Moments{allFrames: 1, measuredFrames: 1, weights: w, weightedPixels: w * v.Pixels, weightedSums: w * v.Sum,
			weightedSquares: w * v.Sum * v.Sum, variances: w * v.Error * v.Error}
	}
	if one[saturatedValues] = float64(v.Saturated); math.IsNaN(v.Error) {
		one[variances] = 0 // which the scatter will contradict
	}
	m.add(&one)
}

func (m *Moments) add(other *Moments) {
	for i := range weightedSums {
		m[i] += other[i]
	}
	for i := weightedSums; i < len(m); i += 2 {
		addExactly(&m[i], &m[i+1], other[i], other[i+1])
	}
}

// value takes the error from the scatter between the frames, which includes the jitter of the beam. The
// scatter of few frames is itself uncertain, so their own errors serve unless it contradicts them.
func (m *Moments) value(poisson bool) Value {
	const enoughFrames, contradiction = 32, 4 // in errors of the scatter
	frames, n, w := m[allFrames], m[measuredFrames], m[weights]
	saturated := int64(m[saturatedValues])
	if n == 0 {
		return Value{Sum: math.NaN(), Error: math.NaN(), Frames: int64(frames), Saturated: saturated}
	}
	mean, variance := m[weightedSums]/w, m[variances]/n
	if poisson {
		variance = max(m[weightedSums], 1) / w
	}
	if n > 1 {
		scatter := max(0, m[weightedSquares]-float64(mean*m[weightedSums])) / (n - 1)
		doubt := 2 / (n - 1)
		if poisson {
			doubt += 1 / max(m[weightedSums], 1)
		}
		if !(scatter <= variance*(1+float64(contradiction*math.Sqrt(doubt)))) {
			variance = scatter
		} else if n >= enoughFrames && !poisson {
			variance = max(scatter, variance*enoughFrames/(2*n)) // a small region may have caught no photon yet
		}
	}
	if variance == 0 || saturated > 0 {
		variance = math.NaN()
	}
	return Value{Saturated: saturated, Sum: m[weightedSums] * (frames / w), Error: frames * math.Sqrt(variance/w), Frames: int64(frames), Pixels: m[weightedPixels] / w, Present: w / frames}
}
