package hist

import (
	"context"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/peaks"
)

// mostSearched is the most regions, and the most groups, whose peaks are found. More would take longer than counting them.
const mostSearched = 128

// Peak is a peak's position and FWHM in the unit of the axis, and its counts, each with its standard deviation.
type Peak = peaks.Peak

// Peaks are those of a histogram, each list in ascending order of position.
type Peaks struct {
	All []Peak `json:"peaks"` // of the sum of all its spectra
	// OfRegions has those of each region, summed over the groups, and OfGroups those of each group,
	// summed over the pixels or regions. Each is nil if there are none of them, or more than 128.
	OfRegions [][]Peak `json:"region_peaks,omitzero"`
	OfGroups  [][]Peak `json:"group_peaks,omitzero"`
}

// Peaks finds them.
func (h *Histogram) Peaks() Peaks {
	f := NewPeakFinder(h.Description)
	f.Add(h.Bytes())
	return f.Find(h.Description)
}

// PeakFinder finds the Peaks of a histogram that is not in memory as a whole.
type PeakFinder struct {
	layout          Description
	added           int // counts
	all             []uint64
	regions, groups [][]uint64
}

// NewPeakFinder needs only the Dims, the type and the regions of a histogram.
func NewPeakFinder(d Description) *PeakFinder {
	spectra := func(n int) (all [][]uint64) {
		for i := 0; i < n && n <= mostSearched; i++ {
			all = append(all, make([]uint64, d.Bins))
		}
		return all
	}
	return &PeakFinder{layout: d, all: make([]uint64, d.Bins), regions: spectra(len(d.Regions)), groups: spectra(len(d.Groups))}
}

// Add takes the next piece of the counts.
func (f *PeakFinder) Add(counts []byte) {
	if f.layout.Wide {
		addPiece(f, unsafeslice.As[uint64](counts))
	} else {
		addPiece(f, unsafeslice.As[uint32](counts))
	}
}

func addPiece[T uint32 | uint64](f *PeakFinder, counts []T) {
	bins, spectra := f.layout.Bins, f.layout.Pixels()
	for len(counts) > 0 {
		spectrum, bin := f.added/bins, f.added%bins
		part := counts[:min(len(counts), bins-bin)]
		if g := spectrum / spectra; g < len(f.groups) {
			addTo(f.groups[g][bin:], part)
		} else {
			addTo(f.all[bin:], part)
		}
		if f.regions != nil {
			addTo(f.regions[spectrum%spectra][bin:], part)
		}
		counts, f.added = counts[len(part):], f.added+len(part)
	}
}

func addTo[T uint32 | uint64](sums []uint64, counts []T) {
	sums = sums[:len(counts)]
	for i, count := range counts {
		sums[i] += uint64(count)
	}
}

// Find takes the complete Description of the counts that were added.
func (f *PeakFinder) Find(d Description) (p Peaks) {
	all := slices.Clone(f.all)
	for _, spectrum := range f.groups {
		addTo(all, spectrum)
	}
	spectra := slices.Concat([][]uint64{all}, f.regions, f.groups)
	found := make([][]Peak, len(spectra))
	_ = parallel.Each(context.Background(), len(spectra), func(i int) error {
		counts := make([]float64, d.Bins)
		for bin, count := range spectra[i] {
			counts[bin] = float64(count)
		}
		found[i] = append([]Peak{}, peaks.Find(counts, d.Lo, d.Hi, peaks.Options{Whole: d.Whole})...)
		return nil
	})
	p.All = found[0]
	if f.regions != nil {
		p.OfRegions = found[1:][:len(f.regions)]
	}
	if f.groups != nil {
		p.OfGroups = found[1+len(f.regions):]
	}
	return p
}
