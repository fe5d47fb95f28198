package hist

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/peaks"
)

// Peaks are those of a histogram, each list in ascending order of position.
type Peaks struct {
	All []peaks.Peak `json:"peaks"` // of the sum of all its spectra
	// OfRegions has those of each region, summed over the groups, and OfGroups those of each group,
	// summed over the pixels or regions. Each is nil if there are none of them, or more than 128.
	OfRegions [][]peaks.Peak `json:"region_peaks,omitzero"`
	OfGroups  [][]peaks.Peak `json:"group_peaks,omitzero"`
	// OfLone says that they are those of the Description's Measured spectra.
	OfLone bool `json:"peaks_of_lone_photons,omitzero"`
}

// Peaks finds them.
func (h *Histogram) Peaks() Peaks { return h.searched().peaks(h.Description) }

// searched returns the spectra in which its peaks are sought.
func (h *Histogram) searched() *Spectra {
	if h.Measured != nil {
		return h.Measured
	}
	f := NewPeakFinder(h.Description)
	f.Add(h.Bytes())
	return f.spectra()
}

// PeakFinder finds the Peaks of a histogram that is not in memory as a whole.
type PeakFinder struct {
	layout Description
	added  int     // counts
	sums   Spectra // whose All lacks those of its Groups
}

// NewPeakFinder needs only the Dims, the type and the regions of a histogram.
func NewPeakFinder(d Description) *PeakFinder { return &PeakFinder{layout: d, sums: *newSpectra(d)} }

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
		if g := spectrum / spectra; g < len(f.sums.Groups) {
			addTo(f.sums.Groups[g][bin:], part)
		} else {
			addTo(f.sums.All[bin:], part)
		}
		if f.sums.Regions != nil {
			addTo(f.sums.Regions[spectrum%spectra][bin:], part)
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

func (f *PeakFinder) spectra() *Spectra {
	s := Spectra{slices.Clone(f.sums.All), f.sums.Regions, f.sums.Groups}
	for _, spectrum := range s.Groups {
		addTo(s.All, spectrum)
	}
	return &s
}

// Find takes the complete Description of the counts that were added.
func (f *PeakFinder) Find(d Description) Peaks { return cmp.Or(d.Measured, f.spectra()).peaks(d) }

func (s *Spectra) peaks(d Description) (p Peaks) {
	spectra := slices.Concat([][]uint64{s.All}, s.Regions, s.Groups)
	found := make([][]peaks.Peak, len(spectra))
	_ = parallel.Each(context.Background(), len(spectra), func(i int) error {
		counts := make([]float64, d.Bins)
		for bin, count := range spectra[i] {
			counts[bin] = float64(count)
		}
		found[i] = append([]peaks.Peak{}, peaks.Find(counts, d.Lo, d.Hi, peaks.Options{Whole: d.Whole, Raw: d.Quantity == Raw && d.Unit == ""})...)
		return nil
	})
	if p.All, p.OfLone = found[0], d.Measured != nil; s.Regions != nil {
		p.OfRegions = found[1:][:len(s.Regions)]
	}
	if s.Groups != nil {
		p.OfGroups = found[1+len(s.Regions):]
	}
	return p
}
