package follow

import (
	"math"

	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
)

//go:generate go run -C ../../../tools/asm ./follow -out ../../internal/kernel/follow/simd_amd64.s -stubs ../../internal/kernel/follow/simd_amd64.go -pkg follow

// margin is the number of zeros on each side of a line of loud marks.
const margin = simd.WideLanes

// wideKeys is the number of keys in the widest vector.
const wideKeys = 2 * simd.WideLanes

// kernels work on rows that are padded to whole vectors: deviate and tally on several, and the
// others on one that is as long as their first argument. The plain ones below define them. Wrap is as in groupLine.
type kernels struct {
	offsets       func(values []int16, keys []uint16, reference []int16, largest uint32) (present int)
	deviate       func(distances, loud []int16, keys []uint16, reference, limit, rough []int16, rows, cols, stride, wrap int, full, fullStaged uint32) (saturated bool)
	tally         func(distances, loud, limit, sums, counts, columnSums, columnCounts []int16, rows, stride int)
	total         func(sums, counts []int16) (sum, count int)
	addSquares    func(squares []int32, distances []int16)
	quantise      func(keys []uint16, raw, base []float32, scale float32)
	subtract      func(v []float32, raw []uint16, mean, shift []float32, wrap int, absent, odd uint32) (anyOdd bool)
	subtractFloat func(v, raw, mean, shift []float32, wrap int, absent uint32) (anyOdd bool)
	renewRow      renewKernel // whose twin is renewPixel
}

var plainKernels = kernels{offsets, deviate, tally, total, addSquares, quantise, subtract, subtractFloat, nil}

// fastKernels are replaced where there is assembly, and so are those for AVX2 alone.
var fastKernels, narrowKernels = plainKernels, plainKernels

// offsets gives the distances of samples, with a value that no commonmode.Order counts for the absent ones.
func offsets(values []int16, keys []uint16, reference []int16, largest uint32) (present int) {
	for i := range values {
		if values[i] = math.MaxInt16; uint32(keys[i]) <= largest {
			values[i] = int16(min(distance(keys[i], reference[i], 0), commonmode.LargestKey))
			present++
		}
	}
	return present
}

// deviate gives the distances, and a mark for each that is loud, in a form that only its
// own tally need understand. Its result may be true though no key saturates.
func deviate(distances, loud []int16, keys []uint16, reference, limit, rough []int16, rows, cols, stride, wrap int, full, fullStaged uint32) (saturated bool) {
	for y := range rows {
		for x, key := range keys[y*cols:][:stride] {
			i, mark := y*stride+x, &loud[y*(stride+2*margin)+margin+x]
			d := int16(distance(key, reference[i], int32(rough[x&wrap])))
			if distances[i], *mark = d, 0; max(d, -d) > limit[i] {
				*mark = -1
			}
			saturated = saturated || saturates(key, full, fullStaged)
		}
	}
	return saturated
}

// tally adds up the quiet pixels, and sets the others' distances to 0. The lines
// of loud marks start with that of the row above.
func tally(distances, loud, limit, sums, counts, columnSums, columnCounts []int16, rows, stride int) {
	pitch := stride + 2*margin
	for y := range rows {
		for x := range stride {
			i, at := y*stride+x, (y+1)*pitch+margin+x
			inside := ^loud[at]
			if limit[i] == maskedLimit {
				inside = 0
			}
			quiet := inside &^ (loud[at-pitch] | loud[at+pitch] | loud[at-1] | loud[at+1])
			distances[i] &= quiet
			sums[i] += distances[i]
			counts[i] += 256&inside - quiet
			columnSums[x] += distances[i]
			columnCounts[x] -= quiet
		}
	}
}

func total(sums, counts []int16) (sum, count int) {
	for x, s := range sums {
		sum, count = sum+int(s), count+int(counts[x])
	}
	return sum, count
}

func addSquares(squares []int32, distances []int16) {
	for x := range squares {
		squares[x] += int32(distances[x]) * int32(distances[x])
	}
}

// quantise gives the keys of calibrated values.
func quantise(keys []uint16, raw, base []float32, scale float32) {
	for x := range keys {
		keys[x] = math.MaxUint16
		if max(raw[x], -raw[x]) <= adc.LargestFloat {
			key := min(max(float32((raw[x]-base[x])*scale), -keyOfZero), fullKey-1-keyOfZero)
			keys[x] = uint16(math.RoundToEven(float64(key)) + keyOfZero)
		}
	}
}

// subtract gives v, with the bits of absent where the mean is NaN. It leaves raw
// values from odd on to its caller.
func subtract(v []float32, raw []uint16, mean, shift []float32, wrap int, absent, odd uint32) (anyOdd bool) {
	for x := range v {
		if v[x] = float32(raw[x]) - mean[x] - shift[x&wrap]; isNaN(v[x]) {
			v[x] = math.Float32frombits(absent)
		}
		anyOdd = anyOdd || uint32(raw[x]) >= odd
	}
	return anyOdd
}

// subtractFloat is subtract for calibrated frames, whose odd values are the absent ones.
func subtractFloat(v, raw, mean, shift []float32, wrap int, absent uint32) (anyOdd bool) {
	for x, r := range raw[:len(v)] {
		if r == 0 {
			r = 0 // a stored -0 must not read as absent
		}
		if v[x] = r - mean[x] - shift[x&wrap]; isNaN(v[x]) {
			v[x] = math.Float32frombits(absent)
		}
		anyOdd = anyOdd || !(max(r, -r) <= adc.LargestFloat)
	}
	return anyOdd
}
