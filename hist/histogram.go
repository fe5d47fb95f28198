package hist

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	kernel "github.com/sluice-xray/sluice/internal/kernel/hist"
	"github.com/sluice-xray/sluice/region"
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

// KeV is the Unit of energies.
const KeV = "keV"

// Totals counts the values that went in, by what became of them. A value counts once for each of its
// regions. The values of frames in no group are not counted.
type Totals struct {
	Frames   int64 `json:"frames"`
	InRange  int64 `json:"in_range"`
	Below    int64 `json:"below"`
	Above    int64 `json:"above"`
	Absent   int64 `json:"absent"` // NaN, lost, or out of the first gain stage
	Infinite int64 `json:"infinite"`
	Masked   int64 `json:"masked"`
	NoGain   int64 `json:"no_gain,omitzero"`
	// Elsewhere counts those of the pixels in no region.
	Elsewhere int64 `json:"outside_regions,omitzero"`
}

// Plus returns the totals of two histograms together.
func (t Totals) Plus(u Totals) Totals {
	return Totals{t.Frames + u.Frames, t.InRange + u.InRange, t.Below + u.Below, t.Above + u.Above, t.Absent + u.Absent,
		t.Infinite + u.Infinite, t.Masked + u.Masked, t.NoGain + u.NoGain, t.Elsewhere + u.Elsewhere}
}

// Description is all of a histogram but its counts.
type Description struct {
	frame.Shape // of the spectra: the sensor's, or one row for each region
	Axis
	Quantity Quantity `json:"quantity"`
	// Whole says that every value was a whole number, so that a bin stands for
	// the whole numbers in it and not for its middle.
	Whole bool `json:"whole_values"`
	// Unit is that of the axis. It is empty for raw values, and where the input does not say.
	Unit string `json:"unit,omitzero"`
	// GainApplied says that the values were divided by a gain map as they were counted.
	GainApplied bool `json:"gain_applied,omitzero"`
	// Wide says that the counts are uint64.
	Wide bool `json:"uint64_counts,omitzero"`
	Totals
	Regions []region.Region `json:"regions,omitzero"`
	group.List
	// Measured is nil unless the histogram has photons that overlapped. Their fitted energies lie at the mean of their
	// line and its Kβ, and would falsify its peak. So the peaks are sought in these spectra of the other photons.
	Measured *Spectra `json:"-"`
}

// Dims returns the axes of the counts: any groups, and then rows, columns and bins.
func (d Description) Dims() []int {
	if d.IsGrouped() {
		return []int{len(d.Groups), d.Rows, d.Cols, d.Bins}
	}
	return []int{d.Rows, d.Cols, d.Bins}
}

// CountType returns frame.Uint32 or frame.Uint64.
func (d Description) CountType() frame.Type {
	if d.Wide {
		return frame.Uint64
	}
	return frame.Uint32
}

// CountBytes returns the size of all counts.
func (d Description) CountBytes() int {
	bytes := float64(d.CountType().Size())
	for _, length := range d.Dims() {
		bytes *= float64(length)
	}
	return int(min(bytes, math.MaxInt/2))
}

// CheckLayout returns an error if a Description from a file contradicts itself.
func (d Description) CheckLayout() error {
	if d.Regions != nil && d.Shape != shapeOf(d.Regions) {
		return fmt.Errorf("it names %s, but has %v spectra", words.Count(len(d.Regions), "region"), d.Shape)
	}
	if d.Measured != nil && !d.Measured.fits(d) {
		return errors.New("the spectra of its lone photons are for other bins, regions or groups")
	}
	return cmp.Or(d.Shape.Check(), d.Axis.Check(), d.CheckGroups())
}

func (d Description) check() error { return cmp.Or(d.CheckLayout(), d.checkEdges()) }

func shapeOf(regions []region.Region) frame.Shape { return frame.Shape{Rows: len(regions), Cols: 1} }

// name is what messages call one group's counts.
func (d Description) name() string {
	if d.Regions != nil {
		return fmt.Sprintf("a histogram of %s by %s", words.CountOf(len(d.Regions), "region"), words.Count(d.Bins, "bin"))
	}
	return hostmem.NameHistogram(d.Rows, d.Cols, d.Bins)
}

// Reserve refuses, with their size, so many copies of such a histogram's counts for each of a
// Sorter's groups, if the memory cannot hold them. The Sorter may be nil.
func (d Description) Reserve(groups *group.Sorter, copies int) error {
	d.List = group.List{}
	return groups.Reserve(d.name(), copies*d.CountBytes())
}

// Histogram is a spectrum for each pixel or region, in each group of frames.
type Histogram struct {
	Description
	// One of these holds the counts, with the axes of Dims.
	Counts     []uint32
	WideCounts []uint64 // if it is Wide

	fitted fitted // until the Finish of its sink
}

// New returns an empty histogram. It refuses one that the memory cannot hold.
func New(shape frame.Shape, axis Axis, quantity Quantity) (*Histogram, error) {
	return newLike(Description{Shape: shape, Axis: axis, Quantity: quantity})
}

func newLike(d Description) (*Histogram, error) {
	if err := d.check(); err != nil {
		return nil, err
	}
	name := d.name()
	if d.IsGrouped() {
		name += " for each of " + words.CountOf(len(d.Groups), "group")
	}
	if err := hostmem.Check(name, d.CountBytes()); err != nil {
		return nil, err
	}
	return FromBytes(d, hostmem.Large[byte](d.CountBytes())), nil
}

// FromBytes returns the histogram whose counts are in memory, which it shares.
func FromBytes(d Description, counts []byte) *Histogram {
	if d.Wide {
		return &Histogram{Description: d, WideCounts: unsafeslice.As[uint64](counts)}
	}
	return &Histogram{Description: d, Counts: unsafeslice.As[uint32](counts)}
}

// Bytes returns the memory of the counts.
func (h *Histogram) Bytes() []byte {
	if h.Wide {
		return unsafeslice.Bytes(h.WideCounts)
	}
	return unsafeslice.Bytes(h.Counts)
}

// Spectrum returns the Counts of a pixel or region, sharing their storage. Pixels are
// counted in row-major order, group after group. The histogram must not be Wide.
func (h *Histogram) Spectrum(pixel int) []uint32 { return h.Counts[pixel*h.Bins:][:h.Bins] }

// Add counts one value for a pixel, which is counted as for Spectrum. A bin that outgrows uint32 makes the histogram Wide.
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
		h.raise(pixel*h.Bins+h.Bin(value), 1)
	}
}

func (h *Histogram) raise(at int, by uint64) {
	if !h.Wide {
		if sum := uint64(h.Counts[at]) + by; sum <= math.MaxUint32 {
			h.Counts[at] = uint32(sum)
			return
		}
		h.widen()
	}
	h.WideCounts[at] += by
}

func (h *Histogram) widen() {
	h.WideCounts = make([]uint64, len(h.Counts))
	for i, count := range h.Counts {
		h.WideCounts[i] = uint64(count)
	}
	h.Wide, h.Counts = true, nil
}
