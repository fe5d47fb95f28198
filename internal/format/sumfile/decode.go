package sumfile

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/sum"
)

// File is a description with some or all of its arrays.
type File struct {
	Description
	Loaded map[string]npy.Array
}

// Check returns an error unless the arrays are as described.
func (f File) Check() error {
	if err := f.Description.Check(); err != nil {
		return err
	}
	for name, a := range f.Loaded {
		if t, dims := f.LayoutOf(name); a.Type != t || !slices.Equal(a.Shape, dims) || len(a.Data) != f.BytesOf(name) {
			return fmt.Errorf("its array %q is %v of %s, but it describes %v of %s", name, a.Shape, a.Type, dims, t)
		}
	}
	return nil
}

// Contents needs all the arrays.
func (f File) Contents() Contents {
	return Contents{f.Description, func(name string, take func([]byte) error) error {
		return take(f.Loaded[name].Data)
	}}
}

// result is the reverse of Encode. It needs all the arrays, and takes over their memory.
func (f File) result() (*sum.Result, error) {
	r, pixels := &sum.Result{Description: f.Description.Description}, f.Shape.Pixels()
	if len(f.Masked) > 0 {
		r.Masked = make([]bool, pixels)
	}
	for _, span := range f.Masked {
		for pixel := span[0]; pixel < span[1]; pixel++ {
			r.Masked[pixel] = true
		}
	}
	if f.Has(Moments) {
		r.Moments = make([]sum.Moments, 0, r.Len()*len(r.Regions))
		for one := range slices.Chunk(frame.Values[float64](f.Loaded[Moments].Data), len(sum.Moments{})) {
			r.Moments = append(r.Moments, sum.Moments(one))
		}
	}
	if f.NoImages {
		return r, r.Check()
	}
	r.Images = make([]sum.Image, r.Len())
	for g := range r.Images {
		im := &r.Images[g]
		if im.Absent = planeIn[uint32](f, Present, g); !toAbsent(im.Absent, r.FramesOf(g), r.Masked) {
			return nil, fmt.Errorf("a pixel of its group %d was present in more than its %d frames", g, r.FramesOf(g))
		}
		im.Absent, im.Rest = unlessZero(im.Absent), unlessZero(planeIn[float64](f, Rest, g))
		f.restoreSums(r, g)
	}
	return r, r.Check()
}

func (f File) restoreSums(r *sum.Result, g int) {
	name, im := Data, &r.Images[g]
	if f.Has(Summed) {
		name = Summed
	}
	floats := planeIn[float64](f, name, g)
	if f.Whole {
		im.Whole = planeIn[int64](f, name, g)
	} else {
		im.Real = floats
	}
	if name == Summed || f.Whole && !f.Mean {
		return
	}
	for pixel, value := range floats {
		if present := r.Present(g, pixel); present == 0 {
			value = 0
		} else if f.Mean {
			value = math.RoundToEven(value*float64(present)/f.Quantum) * f.Quantum
		}
		if floats[pixel] = value; f.Whole {
			im.Whole[pixel] = int64(value)
		}
	}
}

// planeIn returns nil for an array that the file does not have.
func planeIn[T frame.Value](f File, name string, g int) []T {
	if pixels := f.Shape.Pixels(); f.Has(name) {
		return frame.Values[T](f.Loaded[name].Data)[g*pixels:][:pixels:pixels]
	}
	return nil
}

// toAbsent turns the frames that had each pixel into those that lacked it, and reports whether they can be so many.
func toAbsent(counts []uint32, frames int64, masked []bool) bool {
	for pixel, present := range counts {
		if int64(present) > frames {
			return false
		} else if counts[pixel] = uint32(frames) - present; masked != nil && masked[pixel] {
			counts[pixel] = 0
		}
	}
	return true
}

func unlessZero[T uint32 | float64](plane []T) []T {
	if slices.ContainsFunc(plane, func(value T) bool { return value != 0 }) {
		return plane
	}
	return nil
}
