package hist

import "slices"

// mostSearched is the most regions, and the most groups, whose peaks are found. More would take longer than counting them.
const mostSearched = 128

// Spectra are the sums in which a histogram's Peaks are sought.
type Spectra struct {
	All     []uint64   `json:"all"`
	Regions [][]uint64 `json:"regions,omitzero"`
	Groups  [][]uint64 `json:"groups,omitzero"`
}

func searchedOf(spectra int) int {
	if spectra > mostSearched {
		return 0
	}
	return spectra
}

func newSpectra(d Description) *Spectra {
	several := func(n int) (all [][]uint64) {
		for range searchedOf(n) {
			all = append(all, make([]uint64, d.Bins))
		}
		return all
	}
	return &Spectra{make([]uint64, d.Bins), several(len(d.Regions)), several(len(d.Groups))}
}

func (s *Spectra) fits(d Description) bool {
	return len(s.Regions) == searchedOf(len(d.Regions)) && len(s.Groups) == searchedOf(len(d.Groups)) &&
		!slices.ContainsFunc(slices.Concat([][]uint64{s.All}, s.Regions, s.Groups), func(counts []uint64) bool { return len(counts) != d.Bins })
}

// MergeSpectra returns those of a sum of histograms, which d describes. Places are as group.Merge gives them.
func MergeSpectra(d Description, parts []*Spectra, places [][]int) *Spectra {
	s := newSpectra(d)
	for i, part := range parts {
		addTo(s.All, part.All)
		for r := range s.Regions {
			addTo(s.Regions[r], part.Regions[r])
		}
		for g := 0; s.Groups != nil && g < len(places[i]); g++ {
			addTo(s.Groups[places[i][g]], part.Groups[g])
		}
	}
	return s
}

// fitted counts the photons whose energy the resolver has fitted. Its Groups are in the order of their arrival.
type fitted struct {
	*Spectra
	overlaps bool // so the list is the resolver's
}

// count takes the spectra of a photon within its group.
func (f *fitted) count(h *Histogram, g int, spectra []int, value float64) {
	if !(value >= h.Lo && value < h.Hi) {
		return
	} else if f.Spectra == nil {
		f.Spectra = newSpectra(Description{Axis: h.Axis, Regions: h.Regions})
	}
	for len(f.Groups) <= g && g < mostSearched {
		f.Groups = append(f.Groups, make([]uint64, h.Bins))
	}
	bin := h.Bin(value)
	for _, spectrum := range spectra {
		if f.All[bin]++; g < len(f.Groups) {
			f.Groups[g][bin]++
		}
		if f.Regions != nil {
			f.Regions[spectrum][bin]++
		}
	}
}

// rest returns the spectra of all other photons, or nil if none overlapped. order has the arrival of each of the histogram's groups.
func (f *fitted) rest(h *Histogram, order []int) *Spectra {
	if !f.overlaps || f.Spectra == nil {
		return nil
	}
	subtract := func(from, counts []uint64) {
		for bin, count := range counts {
			from[bin] -= count
		}
	}
	s := h.searched()
	subtract(s.All, f.All)
	for i := range s.Regions {
		subtract(s.Regions[i], f.Regions[i])
	}
	for i := range s.Groups {
		if order[i] < len(f.Groups) {
			subtract(s.Groups[i], f.Groups[order[i]])
		}
	}
	return s
}
