package sumfile

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/sum"
)

// Contents is all of a file. Each gives an array a piece at a time, so that no second copy of it is needed.
type Contents struct {
	Description
	Each func(name string, take func(piece []byte) error) error
}

// Encode returns the file of a result, which it shares.
func Encode(r *sum.Result, f Facts) Contents {
	d := Description{Header: sidecar.HeaderOf(Kind), Description: r.Description, Facts: f, Digest: DigestOf([]*sum.Result{r}, f),
		NoImages: r.Images == nil, Masked: spansOf(r.Masked), Arrays: map[string]Stored{}}
	if f.Mean {
		d.Quantum = quantumOf(r)
	}
	for name, needed := range map[string]bool{
		// A masked pixel shows as NaN, which whole numbers do not have.
		Present: r.AbsentValues > 0 || d.Masked != nil && r.Whole && !f.Mean,
		Summed:  f.Mean && d.Quantum == 0,
		Rest:    slices.ContainsFunc(r.Images, func(im sum.Image) bool { return len(im.Rest) > 0 }),
	} {
		if needed && !d.NoImages {
			d.Arrays[name] = Stored{}
		}
	}
	if r.Moments != nil {
		d.Arrays[Moments] = Stored{}
	}
	return Contents{d, func(name string, take func([]byte) error) error {
		if name == Moments {
			return take(frame.Bytes(unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(r.Moments))), len(r.Moments)*len(sum.Moments{}))))
		}
		room := make([]float64, max(r.Shape.Pixels(), len(r.Regions)))
		for g := range r.Len() {
			if err := take(d.planeOf(r, name, g, room)); err != nil {
				return err
			}
		}
		return nil
	}}
}

// planeOf returns a group's part of an array: the result's own memory, or else the room.
func (d Description) planeOf(r *sum.Result, name string, g int, room []float64) []byte {
	if d.NoImages {
		for region := range r.Regions {
			room[region] = CellOf(r.Region(g, region), d.Mean).Value
		}
		return frame.Bytes(room[:len(r.Regions)])
	}
	im, plane := r.Images[g], room[:r.Shape.Pixels()]
	switch {
	case name == Present:
		counts := frame.Values[uint32](frame.Bytes(plane))[:len(plane)]
		for pixel := range counts {
			counts[pixel] = uint32(r.Present(g, pixel))
		}
		return frame.Bytes(counts)
	case name == Rest:
		clear(plane[copy(plane, im.Rest):])
	case name == Data && d.Mean:
		r.Mean(g, plane)
	case r.Whole:
		return frame.Bytes(im.Whole)
	case name == Summed || len(im.Absent) == 0 && d.Masked == nil && r.FramesOf(g) > 0:
		return frame.Bytes(im.Real)
	default:
		for pixel, value := range im.Real {
			if plane[pixel] = value; r.Present(g, pixel) == 0 {
				plane[pixel] = math.NaN()
			}
		}
	}
	return frame.Bytes(plane)
}

// mostQuanta leaves room for the two roundings between a sum, its mean and the sum again.
const mostQuanta = 1 << 50

// quantumOf returns Description.Quantum, or 0 if there is none.
func quantumOf(r *sum.Result) float64 {
	const fractionBits, exponentBias, leastExponent = 52, 1023, -900
	exponent, largest := 0, 0.0
	for _, im := range r.Images {
		var whole uint64
		for _, value := range im.Whole {
			whole |= uint64(max(value, -value))
		}
		largest = max(largest, float64(whole))
		for _, value := range im.Real {
			if value != 0 {
				pattern := math.Float64bits(math.Abs(value))
				exponent = min(exponent, int(pattern>>fractionBits)-exponentBias-fractionBits+bits.TrailingZeros64(pattern|1<<fractionBits))
				largest = max(largest, math.Abs(value))
			}
		}
	}
	if quantum := math.Ldexp(1, exponent); exponent > leastExponent && largest < mostQuanta*quantum {
		return quantum
	}
	return 0
}

func spansOf(set []bool) (spans [][2]int) {
	for pixel, isSet := range set {
		if last := len(spans) - 1; isSet && last >= 0 && spans[last][1] == pixel {
			spans[last][1]++
		} else if isSet {
			spans = append(spans, [2]int{pixel, pixel + 1})
		}
	}
	return spans
}
