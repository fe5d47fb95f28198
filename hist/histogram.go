package hist

import (
	"cmp"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	kernel "github.com/sluice-xray/sluice/internal/kernel/hist"
)

// maxBins is the most bins of an axis. Below it, binning in float64 is exact
// for every 32-bit integer.
const maxBins = 1 << 20

// Axis is Bins equal bins over [Lo, Hi).
type Axis struct {
	Bins int     `json:"bins"`
	Lo   float64 `json:"lo"`
	Hi   float64 `json:"hi"`
}

// Check returns an error if the axis has no bins, too many, or no finite range.
func (a Axis) Check() error {
	if a.Bins < 1 || a.Bins > maxBins {
		return fmt.Errorf("a histogram has from 1 to %d bins, not %d", maxBins, a.Bins)
	}
	if !(a.Lo < a.Hi && max(-a.Lo, a.Hi) <= math.MaxFloat32) {
		return fmt.Errorf("a histogram's range needs finite limits with LO < HI, not %v:%v", a.Lo, a.Hi)
	}
	return nil
}

// checkEdges refuses bins so narrow that rounding moves their edges by a good part of one.
func (a Axis) checkEdges() error {
	if width := (a.Hi - a.Lo) / float64(a.Bins); width < max(-a.Lo, a.Hi, 0x1p-900)*0x1p-48 {
		return fmt.Errorf("float64 cannot tell %d bins over %v:%v apart; use fewer, or a wider range", a.Bins, a.Lo, a.Hi)
	}
	return nil
}

// Bin returns the bin of a value in [Lo, Hi), such that Edge(bin) <= value < Edge(bin+1).
func (a Axis) Bin(value float64) int { return kernel.Axis(a).Bin(value) }

// Edge returns where a bin starts. Edge(Bins) is Hi.
func (a Axis) Edge(bin int) float64 { return kernel.Axis(a).Edge(bin) }

// Quantity says what a histogram counts.
type Quantity string

// The quantities.
const (
	Raw        Quantity = "raw"          // pixel values as stored
	Subtracted Quantity = "subtracted"   // pixel values less their pedestal
	Sums       Quantity = "cluster_sums" // at the cluster's centre, or the energies of placed photons
)

// Totals counts the values that went in, by what became of them.
type Totals struct {
	Frames   int64 `json:"frames"`
	InRange  int64 `json:"in_range"`
	Below    int64 `json:"below"`
	Above    int64 `json:"above"`
	Absent   int64 `json:"absent"` // NaN, lost, or out of the first gain stage
	Infinite int64 `json:"infinite"`
	Masked   int64 `json:"masked"`
}

// Description is all of a histogram but its counts.
type Description struct {
	frame.Shape
	Axis
	Quantity Quantity `json:"quantity"`
	// Whole says that every value was a whole number, so that a bin stands for
	// the whole numbers in it and not for its middle.
	Whole bool `json:"whole_values"`
	Totals
}

// Histogram is a spectrum for each pixel.
type Histogram struct {
	Description
	Counts []uint32 // (rows, columns, bins)
}

// New returns an empty histogram. It refuses one that the memory cannot hold.
func New(shape frame.Shape, axis Axis, quantity Quantity) (*Histogram, error) {
	d := Description{Shape: shape, Axis: axis, Quantity: quantity}
	if err := d.check(); err != nil {
		return nil, err
	}
	if err := hostmem.CheckHistogram(shape.Rows, shape.Cols, axis.Bins); err != nil {
		return nil, err
	}
	return &Histogram{d, hostmem.Large[uint32](d.Pixels() * d.Bins)}, nil
}

func (d Description) check() error { return cmp.Or(d.Shape.Check(), d.Axis.Check(), d.checkEdges()) }

// Spectrum returns the counts of a pixel, counted in row-major order, sharing their storage.
func (h *Histogram) Spectrum(pixel int) []uint32 { return h.Counts[pixel*h.Bins:][:h.Bins] }

// Add counts one value for a pixel.
func (h *Histogram) Add(pixel int, value float64) {
	switch {
	case math.IsNaN(value):
		h.Absent++
	case math.IsInf(value, 0):
		h.Infinite++
	case value < h.Lo:
		h.Below++
	case value >= h.Hi:
		h.Above++
	default:
		h.InRange++
		h.Counts[pixel*h.Bins+h.Bin(value)]++
	}
}
