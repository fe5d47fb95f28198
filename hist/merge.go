package hist

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/group"
)

// Merge adds histograms that come in the order of their frames, and whose groups match as in group.Merge.
// The result is Wide if one of them is, or if a bin outgrows uint32.
func Merge(parts ...*Histogram) (*Histogram, error) {
	if len(parts) == 0 {
		return nil, errors.New("there is no histogram to merge")
	}
	d, lists := parts[0].Description, []group.List{}
	d.Totals, d.Measured = Totals{}, nil
	for _, p := range parts {
		if p.Shape != d.Shape || p.Axis != d.Axis || p.Quantity != d.Quantity || p.Unit != d.Unit || p.GainApplied != d.GainApplied || !slices.Equal(p.Regions, d.Regions) {
			return nil, fmt.Errorf("%s over %v:%v and %s over %v:%v differ in their pixels, regions, bins or values", d.name(), d.Lo, d.Hi, p.name(), p.Lo, p.Hi)
		}
		d.Totals, d.Whole, d.Wide, lists = d.Plus(p.Totals), d.Whole && p.Whole, d.Wide || p.Wide, append(lists, p.List)
	}
	all, places, err := group.Merge(lists...)
	if err != nil {
		return nil, err
	}
	d.List = all
	sum, err := newLike(d)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(parts, func(p *Histogram) bool { return p.Measured != nil }) {
		var spectra []*Spectra
		for _, p := range parts {
			spectra = append(spectra, p.searched())
		}
		sum.Measured = MergeSpectra(d, spectra, places)
	}
	for i, p := range parts {
		if !d.IsGrouped() {
			places[i] = []int{0}
		}
		addGroups(sum, p.Counts, places[i])
		addGroups(sum, p.WideCounts, places[i])
	}
	return sum, nil
}

func addGroups[T uint32 | uint64](to *Histogram, counts []T, places []int) {
	each := to.Pixels() * to.Bins
	for g := range len(counts) / each {
		for i, count := range counts[g*each:][:each] {
			if count != 0 {
				to.raise(places[g]*each+i, uint64(count))
			}
		}
	}
}
