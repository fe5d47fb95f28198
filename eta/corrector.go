package eta

import (
	"errors"
	"math"
	"slices"
)

// Corrector divides any number of images by one response, such as those of groups that are to be compared.
type Corrector struct {
	Correction // of the image by which it was chosen
	mean       float64
	expected   []float64 // in each bin, or NaN where that is blind
}

// Corrector returns what Correct would divide an image by. Give it the image of all frames.
func (f *Flat) Corrector(window int, whole Image, totals Totals) (*Corrector, error) {
	c := &Corrector{expected: make([]float64, len(whole.Counts))}
	flat, lineEnergy := f.imageFor(window, whole, totals)
	_, err := whole.correct(flat, c)
	c.LineEnergy = lineEnergy
	return c, err
}

// Append appends the values of a corrected image, which must have the flat field's shape and zoom.
func (c *Corrector) Append(values []float32, image Image) []float32 {
	values = slices.Grow(values, len(image.Counts))
	for bin, count := range image.Counts {
		switch expected := c.expected[bin]; {
		case c.Skipped:
			values = append(values, float32(count))
		case math.IsNaN(expected):
			values = append(values, float32(math.NaN()))
		default:
			values = append(values, float32(float64(count)*c.mean/expected))
		}
	}
	return values
}

// FlatCounts is all that a Flat holds, for correcting images in another process.
type FlatCounts struct {
	// Images has one for each energy window, and then that of the main line if LineEnergy is set.
	Images     []Image   `json:"-"`
	Totals     Totals    `json:"totals"`
	Filling    []float64 `json:"filling"` // of each window
	LineEnergy float64   `json:"line_energy,omitzero"`
}

// Counts shares the Flat's storage.
func (f *Flat) Counts() FlatCounts {
	c := FlatCounts{f.images, f.totals, f.filling, f.lineEnergy}
	if f.lineEnergy != 0 {
		c.Images = append(slices.Clip(c.Images), f.line)
	}
	return c
}

// Flat is the reverse of Flat.Counts.
func (c FlatCounts) Flat() (*Flat, error) {
	windows, hasLine := len(c.Filling), c.LineEnergy != 0
	if windows == 0 || len(c.Images) != windows+oneIf(hasLine) || !hasLine && slices.Min(c.Filling) < wellFilled {
		return nil, errors.New("the images of the flat field do not fit its energy windows")
	}
	return &Flat{c.Images[:windows], c.Totals, c.Filling, c.Images[len(c.Images)-1], c.LineEnergy}, nil
}
