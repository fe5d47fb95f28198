// Package sum adds frames to the planes of their groups, as a stage of the pipeline, in plain Go,
// AVX2 and CUDA. A Scrubber has put zeros in place of all that is absent, so the kernels only add,
// unless the Rule has Marks.
//
// No order of the frames changes a sum. Whole numbers are added in 64 bits. Calibrated values are
// first rounded to multiples of a power of two, which float64 adds exactly. Other floats are added
// in two float64, of which the second holds what the first has rounded away.
package sum

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

//go:generate go run -C ../../../tools/asm ./sum -out ../../internal/kernel/sum/avx2_amd64.s -stubs ../../internal/kernel/sum/avx2_amd64.go -pkg sum

// Rule says what is added.
type Rule struct {
	Pixels int
	Type   frame.Type
	// Quantum, unless 0, is the power of two to whose multiples float32 values are rounded.
	Quantum float64
	// Marks says that values may be marked as absent, and are then left out while they are added, which saves a pass.
	// The marks are a uint16's 0xFFFF, NaN if there is a Quantum, and on a GPU both ends of int32.
	Marks bool
}

// HasRest says whether a plane has a second float64 for each pixel, after all the first ones.
func (r Rule) HasRest() bool { return r.Type.IsFloat() && r.Quantum == 0 }

// Words returns the size of a plane, in int64 or float64.
func (r Rule) Words() int {
	if r.HasRest() {
		return 2 * r.Pixels
	}
	return r.Pixels
}

// rounder is the number in whose last place lies the quantum.
func (r Rule) rounder() float64 { return 0x1.8p52 * r.Quantum }

// TwoSum returns the rounded sum, and exactly what that lacks.
func TwoSum(a, b float64) (sum, rest float64) {
	sum = a + b
	part := sum - a
	return sum, (a - (sum - part)) + (b - part)
}

// A kernel adds to each of its sums the value at that place in some frames, which start at the given bytes of pixels.
type kernel func(sums, rests []int64, pixels []byte, starts []int, rounder float64)

// vectorPixels is how many a fast kernel takes at a time.
const vectorPixels = 32

// kernelKey chooses a kernel.
type kernelKey struct {
	values  frame.Type
	rounded bool
}

var plainKernels = map[kernelKey]kernel{
	{frame.Uint8, false}: addWhole[uint8], {frame.Uint16, false}: addWhole[uint16], {frame.Uint32, false}: addWhole[uint32], {frame.Uint64, false}: addWhole[uint64],
	{frame.Int8, false}: addWhole[int8], {frame.Int16, false}: addWhole[int16], {frame.Int32, false}: addWhole[int32], {frame.Int64, false}: addWhole[int64],
	{frame.Float32, false}: addFloats[float32], {frame.Float64, false}: addFloats[float64], {frame.Float32, true}: addRounded,
}

// fastKernels take whole vectors only. They are filled in where there is assembly.
var fastKernels map[kernelKey]kernel

func addWhole[T frame.Value](sums, _ []int64, pixels []byte, starts []int, _ float64) {
	for _, start := range starts {
		for i, value := range unsafeslice.As[T](pixels[start:])[:len(sums)] {
			sums[i] += int64(value)
		}
	}
}

func addRounded(words, _ []int64, pixels []byte, starts []int, rounder float64) {
	sums := unsafeslice.As[float64](words)
	for _, start := range starts {
		for i, value := range unsafeslice.As[float32](pixels[start:])[:len(sums)] {
			sums[i] += (float64(value) + rounder) - rounder
		}
	}
}

func addFloats[T float32 | float64](words, restWords []int64, pixels []byte, starts []int, _ float64) {
	sums, rests := unsafeslice.As[float64](words), unsafeslice.As[float64](restWords)
	for _, start := range starts {
		for i, value := range unsafeslice.As[T](pixels[start:])[:len(sums)] {
			var rest float64
			sums[i], rest = TwoSum(sums[i], float64(value))
			rests[i] += rest
		}
	}
}
