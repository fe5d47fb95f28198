// Package finder applies the photon rule, as a stage of the pipeline, in plain
// Go, AVX2, AVX-512 and CUDA. All give the same bytes, because they do the same
// float32 operations in the same order and fuse none:
//
//	v     = ((raw - base) - offset) - common mode, or -0 where absent
//	Σ, M  = the window's sum and maximum: down each column, then across, adding
//	        in threes from the first value on and then the rest one by one
//	level = max(Σ·(1/S), M, -v)
//	busy  = level·level > sigma²·gate
//	hit   = busy and v = M and v > 0
//
// and, where a present pixel is not busy,
//
//	step     = w·v
//	offset   = offset + step
//	variance = max((1-w)·(variance + step·v), 1/12)
//
// With the self-correcting pedestal, package follow gives v and does the updates.
//
// Level is never negative, so comparing squares is the rule's three tests
// against T at once, without a square root. Go fuses a*b+c on arm64 and with
// GOAMD64=v3 unless the product is converted, and whatever is summed across
// threads is an integer.
package finder

import (
	"cmp"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/wire"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// LeastVariance returns the ADC's rounding noise, for Rule.Step. Below it a
// nearly constant pixel would fire whenever it flipped by one step.
func LeastVariance(step float64) float64 { return cmp.Or(step*step, 1) / 12 }

// HeaderBytes is the room left before each frame's records, for a .clust header.
const HeaderBytes = 8

// Rule holds everything that decides the clusters, besides the pedestal.
type Rule struct {
	Shape   frame.Shape
	Size    int  // 3, 5, 7 or 9
	Float   bool // float32 values, not int32
	Sigma   float64
	Samples int
	// Step is 0 for uint16 frames. Otherwise they are float32, and it is one step
	// of the ADC in their unit.
	Step    float64
	Largest uint16      // a raw value above it is absent
	Group   frame.Shape // of the common mode; zero for none
	// Period cuts the run into periods of so many frames. A pixel with no update
	// in a whole one is stale and, with Recover, restarts from its last frame.
	Period  int
	Recover bool
}

func (r Rule) pixelBytes() int {
	if r.Step != 0 {
		return 4
	}
	return 2
}

func (r Rule) radius() int      { return r.Size / 2 }
func (r Rule) recordBytes() int { return 4 * (1 + r.Size*r.Size) }
func (r Rule) narrowBytes() int { return wire.NarrowBytes(r.Size * r.Size) }

// factors are the rule's float32 constants. Assembly and CUDA rely on their order.
type factors = [5]float32

const (
	sigma2 = iota
	inverseSize
	weight
	keep
	leastVariance
)

func (r Rule) factors() factors {
	inverse := float32(1 / float64(r.Size))
	// Rounded down, so that a sum of exactly S·T does not pass.
	if float64(inverse)*float64(r.Size) > 1 {
		inverse = math.Nextafter32(inverse, 0)
	}
	w := 1 / float64(r.Samples)
	return factors{float32(r.Sigma * r.Sigma), inverse, float32(w), float32(1 - w), float32(LeastVariance(r.Step))}
}

// State is what the finder knows of each pixel, in row-major planes.
type State struct {
	// The mean is Base + Offset: a fixed part, or NaN for a masked pixel, and
	// a rest small enough for float32 to follow tiny steps.
	Base, Offset []float32
	// Variance is updated directly. E[X²] − μ² would lose a quiet pixel's to rounding at 4600 ADU.
	Variance []float32
	Gate     []float32 // the variance that sets a fixed threshold; nil to track
	Hits     []uint32  // clusters centred on the pixel; nil at the start of a run
	// Followed, if set, gives the values, and the finder updates nothing. Of the planes
	// it then has the Gate, and at the start the Base, for packing.
	Followed *follow.Run
}

// Counts is what happened in one frame. It mirrors Counts in arguments.cuh.
type Counts struct {
	Clusters uint32
	Updated  uint32 // pixels whose pedestal was updated
	Missing  uint32 // pixels that read frame.Absent, or NaN
	Unusable uint32 // pixels above Rule.Largest, the missing ones too
	Stale    uint32 // in the period that this frame ends
}

// Result is the outcome of a batch.
type Result struct {
	Data   []byte // for each frame, HeaderBytes of anything and then its records
	Counts []Counts
}
