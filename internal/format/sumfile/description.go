// Package sumfile stores a sum.Result so that users get plain arrays, and a merge gets all of it back.
//
// A file has the array Data and, where they are needed, the others that are named here. In HDF5
// those are datasets. Otherwise each is a .npy beside the file or, if it is small and only for merges, a part of its JSON.
package sumfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/sum"
)

// Kind is that of the JSON.
const Kind = "sums"

// The arrays.
const (
	Data    = "data"    // the sums or the means of each pixel; without images, those of each region
	Present = "present" // the frames that had each pixel
	Summed  = "summed"  // the sums behind means that cannot be undone
	Rest    = "rest"    // what float64 has rounded away from the sums
	Moments = "moments" // of the regions
)

var extras = []string{Present, Summed, Rest, Moments}

// Facts are what a file says besides its result.
type Facts struct {
	Mean     bool            `json:"mean"`
	Unit     string          `json:"unit"`
	Windows  []string        `json:"energy_windows,omitempty"` // of each result, as LO:HI
	Settings json.RawMessage `json:"settings,omitempty"`
	Summary  json.RawMessage `json:"summary,omitempty"`
}

// Description is the JSON of a file.
type Description struct {
	sidecar.Header
	sum.Description
	Facts
	Digest
	NoImages bool     `json:"no_images,omitempty"`
	Masked   [][2]int `json:"masked_spans,omitempty"` // of pixels, in row-major order
	// Quantum is a power of two of which all sums are multiples, few enough for their means to tell them.
	Quantum float64           `json:"quantum,omitempty"`
	Arrays  map[string]Stored `json:"arrays,omitempty"` // besides Data
}

// Stored says where an array is. It is zero for a dataset.
type Stored struct {
	Ending string       `json:"ending,omitempty"` // of its file, in place of the main one's extension
	Seal   *output.Seal `json:"seal,omitempty"`
	Inline []byte       `json:"inline,omitempty"`
}

// Has reports whether the file has an array.
func (d Description) Has(name string) bool {
	_, listed := d.Arrays[name]
	return listed || name == Data
}

// Names returns those of its arrays, with Data first.
func (d Description) Names() []string {
	return slices.DeleteFunc(append([]string{Data}, extras...), func(name string) bool { return !d.Has(name) })
}

// LayoutOf returns the type and the shape of an array.
func (d Description) LayoutOf(name string) (t frame.Type, dims []int) {
	if d.IsGrouped() {
		dims = []int{len(d.Groups)}
	}
	switch images := slices.Concat(dims, []int{d.Shape.Rows, d.Shape.Cols}); {
	case name == Moments:
		return frame.Float64, append(dims, len(d.Regions), len(sum.Moments{}))
	case d.NoImages:
		return frame.Float64, append(dims, 1, len(d.Regions))
	case name == Present:
		return frame.Uint32, images
	case d.Whole && (name == Summed || name == Data && !d.Mean):
		return frame.Int64, images
	default:
		return frame.Float64, images
	}
}

// BytesOf returns the size of an array.
func (d Description) BytesOf(name string) int {
	t, dims := d.LayoutOf(name)
	bytes := t.Size()
	for _, length := range dims {
		bytes *= length
	}
	return bytes
}

// MaskedPixels returns how many are left out of every frame.
func (d Description) MaskedPixels() (pixels int) {
	for _, span := range d.Masked {
		pixels += span[1] - span[0]
	}
	return pixels
}

// Check returns an error if a description contradicts itself.
func (d Description) Check() error {
	if err := cmp.Or(d.Shape.Check(), d.CheckGroups()); err != nil {
		return err
	}
	end := 0
	for _, span := range d.Masked {
		if span[0] < end || span[1] <= span[0] || span[1] > d.Shape.Pixels() {
			return fmt.Errorf("its masked pixels %v are out of order, or not on its sensor", span)
		}
		end = span[1]
	}
	if d.Frames < 0 || d.Has(Moments) != (len(d.Regions) > 0) || d.NoImages && len(d.Names()) != 2 || d.Whole && d.Has(Rest) ||
		d.Mean && !d.NoImages && !d.Has(Summed) && d.Quantum <= 0 {
		return errors.New("its arrays do not fit its kind of sums")
	}
	return nil
}
