// Package cube reads a curve for each pixel from a file, and writes their fits.
package cube

import (
	"fmt"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

// Cube is curves of one length, in memory in the file's own type.
type Cube struct {
	Name     string
	Shape    []int     // of the pixels
	X        []float64 // nil if the file has none
	Warnings []error

	subtracted     bool // these are spectra with their noise peak at 0
	values, errors values
	exposures      []float64
	// allowForAbsent, if any values may be, adjusts a pixel's curve.
	allowForAbsent func(pixel int, curve *fit.Curve)
}

// values is an array in which curves start every pixelStep values and have a point every pointStep.
type values struct {
	npy.Array
	points, pixelStep, pointStep int
}

// curve widens a pixel's values, reusing the storage of into.
func (v *values) curve(into []float64, pixel int) []float64 {
	into = slices.Grow(into[:0], v.points)[:v.points]
	gatherers[v.Type](into, v.Data[pixel*v.pixelStep*v.Type.Size():], v.pointStep)
	return into
}

var gatherers = map[frame.Type]func([]float64, []byte, int){
	frame.Uint8: gather[uint8], frame.Uint16: gather[uint16], frame.Uint32: gather[uint32], frame.Uint64: gather[uint64],
	frame.Int8: gather[int8], frame.Int16: gather[int16], frame.Int32: gather[int32], frame.Int64: gather[int64],
	frame.Float32: gather[float32], frame.Float64: gather[float64],
}

func gather[T unsafeslice.Number](into []float64, data []byte, step int) {
	from := unsafeslice.As[T](data)
	for i := range into {
		into[i] = float64(from[i*step])
	}
}

// Pixels returns the number of curves.
func (c *Cube) Pixels() int {
	pixels := 1
	for _, length := range c.Shape {
		pixels *= length
	}
	return pixels
}

// Points returns the length of a curve.
func (c *Cube) Points() int { return c.values.points }

// Load sets up a pixel's curve for fit.Each.
func (c *Cube) Load(pixel int, curve *fit.Curve) {
	if curve.X, curve.Y = c.X, c.values.curve(curve.Y, pixel); c.allowForAbsent != nil {
		c.allowForAbsent(pixel, curve)
	} else {
		curve.Exposures = c.exposures
	}
	if c.errors.Data != nil {
		curve.Errors = c.errors.curve(curve.Errors, pixel)
	}
}

// ReadHistogram reads a histogram of Sluice's.
func ReadHistogram(path string) (*Cube, error) {
	h, err := format.ReadAnyHistogram(path)
	if err != nil {
		return nil, err
	}
	return FromHistogram(path, h), nil
}

// FromHistogram returns the spectra of a histogram, which it shares.
func FromHistogram(name string, h *hist.Histogram) *Cube {
	counts := npy.Array{Shape: h.Dims(), Type: h.CountType(), Data: h.Bytes()}
	c := &Cube{Name: name, Shape: counts.Shape[:len(counts.Shape)-1], values: values{counts, h.Bins, h.Bins, 1}}
	c.X, c.exposures = fit.Bins(h.Description)
	c.subtracted = h.Quantity == hist.Subtracted
	return c
}

func readArray(path string) (npy.Array, error) {
	file, err := os.Stat(path)
	if err == nil {
		err = hostmem.Check(path, int(file.Size()))
	}
	if err != nil {
		return npy.Array{}, err
	}
	return npy.ReadArray(path)
}

// ReadArray reads a .npy whose last axis is the points.
func ReadArray(path string) (*Cube, error) {
	a, err := readArray(path)
	if err != nil {
		return nil, err
	}
	return FromArray(path, a)
}

// FromArray returns the curves along an array's last axis, which it shares.
func FromArray(name string, a npy.Array) (*Cube, error) {
	last := len(a.Shape) - 1
	if last < 0 || last > 2 || len(a.Data) == 0 {
		return nil, fmt.Errorf("%s: its shape is %v, but curves are (rows, columns, points), (curves, points) or (points)", name, a.Shape)
	}
	c := &Cube{Name: name, Shape: a.Shape[:last], values: values{a, a.Shape[last], a.Shape[last], 1}}
	if last == 0 {
		c.Shape = []int{1}
	}
	return c, nil
}

// ReadX takes the values of x from a 1-D .npy.
func (c *Cube) ReadX(path string) error {
	a, err := readArray(path)
	if err != nil {
		return err
	}
	return c.SetX(path, a)
}

// SetX takes the values of x from a 1-D array.
func (c *Cube) SetX(name string, a npy.Array) error {
	if !slices.Equal(a.Shape, []int{c.Points()}) {
		return fmt.Errorf("%s has the shape %v, but the curves of %s have %s, and each needs one x",
			name, a.Shape, c.Name, words.Count(c.Points(), "point"))
	}
	c.X = a.Float64s()
	return nil
}

// SpanX spaces the values of x evenly from the first point's to the last's.
func (c *Cube) SpanX(first, last float64) {
	c.X = make([]float64, c.Points())
	for i := range c.X {
		c.X[i] = first + (last-first)*float64(i)/float64(max(len(c.X)-1, 1))
	}
}

// ReadErrors takes the points' errors from a .npy: one for each value, or one curve for all pixels.
func (c *Cube) ReadErrors(path string) error {
	a, err := readArray(path)
	if err != nil {
		return err
	}
	return c.SetErrors(path, a)
}

// SetErrors is ReadErrors for an array, which it shares.
func (c *Cube) SetErrors(name string, a npy.Array) error {
	switch {
	case slices.Equal(a.Shape, c.values.Shape):
		c.errors = values{a, c.Points(), c.values.pixelStep, c.values.pointStep}
	case slices.Equal(a.Shape, []int{c.Points()}):
		c.errors = values{a, c.Points(), 0, 1}
	default:
		return fmt.Errorf("%s has the shape %v, but the errors of %s are %v or [%d]", name, a.Shape, c.Name, c.values.Shape, c.Points())
	}
	return nil
}
