package sumfile

import (
	"context"
	"math"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/format/output"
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
		if !d.NoImages && d.BytesOf(name) >= output.SharedWrite && r.Len() > 1 && output.SharesWrites() {
			if each := d.BytesOf(name) / r.Len(); each <= output.SharedWrite/2 {
				return d.eachGathered(r, name, each, take)
			}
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

// eachGathered has all cores join planes of so many bytes into the large pieces whose writing they can share.
func (d Description) eachGathered(r *sum.Result, name string, each int, take func([]byte) error) error {
	together := output.SharedWrite / each
	piece, rooms := hostmem.Large[byte](together*each), sync.Pool{New: func() any { return new(make([]float64, r.Shape.Pixels())) }}
	for first := 0; first < r.Len(); first += together {
		planes, shares := min(together, r.Len()-first), runtime.GOMAXPROCS(0)
		_ = parallel.Each(context.Background(), shares, func(share int) error { // no share fails
			room := rooms.Get().(*[]float64)
			defer rooms.Put(room)
			for i := share * planes / shares; i < (share+1)*planes/shares; i++ {
				copy(piece[i*each:], d.planeOf(r, name, first+i, *room))
			}
			return nil
		})
		if err := take(piece[:planes*each]); err != nil {
			return err
		}
	}
	return nil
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
		counts, frames := frame.Values[uint32](frame.Bytes(plane))[:len(plane)], uint32(r.FramesOf(g))
		for pixel := range counts {
			counts[pixel] = frames
		}
		for pixel, absent := range im.Absent {
			counts[pixel] -= absent
		}
		for _, span := range d.Masked {
			clear(counts[span[0]:span[1]])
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
		copy(plane, im.Real)
		blank(plane, d.Masked, im.Absent, r.FramesOf(g))
	}
	return frame.Bytes(plane)
}

// blank puts NaN in the pixels that none of so many frames had.
func blank(plane []float64, masked [][2]int, absent []uint32, frames int64) {
	if frames == 0 {
		masked = [][2]int{{0, len(plane)}}
	}
	for _, span := range masked {
		for pixel := span[0]; pixel < span[1]; pixel++ {
			plane[pixel] = math.NaN()
		}
	}
	for pixel, lacking := range absent {
		if int64(lacking) == frames {
			plane[pixel] = math.NaN()
		}
	}
}

// mostQuanta leaves room for the two roundings between a sum, its mean and the sum again.
const mostQuanta = 1 << 50

// quantumOf returns Description.Quantum, or 0 if there is none.
func quantumOf(r *sum.Result) float64 {
	const leastExponent = -900
	exponents, largest := make([]int, 1+len(r.Images)), make([]float64, 1+len(r.Images)) // never empty
	_ = parallel.Each(context.Background(), len(r.Images), func(g int) error {           // no image fails
		exponents[g], largest[g] = extentOf(r.Images[g])
		return nil
	})
	exponent := slices.Min(exponents)
	if quantum := math.Ldexp(1, exponent); exponent > leastExponent && slices.Max(largest) < mostQuanta*quantum {
		return quantum
	}
	return 0
}

// extentOf returns the lowest power of two in any of an image's sums, which is at most 0, and a bound of their sizes.
func extentOf(im sum.Image) (exponent int, largest float64) {
	const fractionBits, exponentBias = 52, 1023
	var whole, highest uint64
	for _, value := range im.Whole {
		whole |= uint64(max(value, -value))
	}
	for _, value := range im.Real {
		if pattern := math.Float64bits(math.Abs(value)); pattern != 0 { // patterns are in the order of their sizes
			exponent = min(exponent, int(pattern>>fractionBits)-exponentBias-fractionBits+bits.TrailingZeros64(pattern|1<<fractionBits))
			highest = max(highest, pattern)
		}
	}
	return exponent, max(float64(whole), math.Float64frombits(highest))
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
