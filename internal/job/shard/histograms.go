package shard

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// addend is a histogram that is being read.
type addend struct {
	frame.Source
	sum uint64
	crc uint32
}

// MergedHistogram describes merged counts.
type MergedHistogram struct {
	hist.Description
	hist.Peaks
}

func groupsOf(d hist.Description) int {
	if d.IsGrouped() {
		return len(d.Groups)
	}
	return 1
}

// MergeHistograms writes the sum of the parts, holding one row of pixels at a time, and finds its peaks.
func (s *Set) MergeHistograms(ctx context.Context, path string, o format.CreateOptions, progress func(rows int) func(done int)) (m MergedHistogram, err error) {
	addends := make([]addend, len(s.parts))
	measured := make([]*hist.Spectra, len(s.parts))
	for i, p := range s.parts {
		own, err := format.DescribeHistogram(p.path)
		if err != nil {
			return m, err
		}
		measured[i] = own.Measured
		if addends[i].Source, err = p.openCounts(); err != nil {
			return m, err
		}
		defer addends[i].Close()
	}
	d, shares, err := s.describeSum()
	if err != nil {
		return m, err
	}
	if !slices.Contains(measured, nil) {
		d.Measured = hist.MergeSpectra(d, measured, s.placesOf(shares))
	}
	out, err := format.CreateHistogram(path, d.Shape, d.Bins, o)
	if err != nil {
		return m, err
	}
	defer out.Close()
	add := addRows[uint32]
	if d.Wide {
		add = addRows[uint64]
	}
	if err := out.Begin(d); err != nil {
		return m, err
	}
	if err := add(ctx, d, addends, shares, out, progress(d.Rows*len(shares))); err != nil {
		return m, err
	}
	if err := s.checkCounts(addends); err != nil {
		return m, err
	}
	corrections := s.parts[0].corrections
	for _, p := range s.parts[1:] {
		corrections = corrections.Then(p.corrections)
	}
	out.SetCorrections(corrections)
	err = out.Commit(d, s.Settings())
	return MergedHistogram{d, out.Peaks()}, err
}

// placesOf gives each group of each histogram its index in the sum.
func (s *Set) placesOf(shares [][]Share) (places [][]int) {
	for _, p := range s.parts {
		places = append(places, make([]int, groupsOf(p.histogram)))
	}
	for g, own := range shares {
		for _, share := range own {
			places[share.Part][share.Group] = g
		}
	}
	return places
}

func (s *Set) describeSum() (d hist.Description, shares [][]Share, err error) {
	d = s.parts[0].histogram
	d.Totals = hist.Totals{}
	var lists []group.List
	for _, p := range s.parts {
		h := p.histogram
		if h.Wide != d.Wide || !slices.Equal(h.Regions, d.Regions) {
			return d, nil, fmt.Errorf("%s and %s do not merge: they differ in their regions, or in the type of their counts", s.parts[0].path, p.path)
		}
		if h.Unit != d.Unit && h.Unit != "" && d.Unit != "" {
			return d, nil, fmt.Errorf("%s and %s do not merge: one is in %s, and the other in %s", s.parts[0].path, p.path, d.Unit, h.Unit)
		}
		d.Totals, d.Whole, d.Unit, lists = d.Plus(h.Totals), d.Whole && h.Whole, cmp.Or(d.Unit, h.Unit), append(lists, h.List)
	}
	d.List, shares, err = s.MatchGroups(lists)
	return d, shares, err
}

func addRows[T uint32 | uint64](ctx context.Context, d hist.Description, addends []addend, groups [][]Share, out *format.HistogramWriter, advance func(int)) error {
	row, sums := frame.NewBatch(addends[0].Info(), 1), make([]T, d.Cols*d.Bins)
	for g, shares := range groups {
		for y := range d.Rows {
			clear(sums)
			for _, share := range shares {
				if err := context.Cause(ctx); err != nil {
					return err
				}
				if err := addRow(&addends[share.Part], share.Group*d.Rows+y, row, sums); err != nil {
					return err
				}
			}
			if err := out.WriteBytes(unsafeslice.Bytes(sums)); err != nil {
				return err
			}
			advance(g*d.Rows + y + 1)
		}
	}
	return nil
}

func addRow[T uint32 | uint64](a *addend, position int, row frame.Batch, sums []T) error {
	if err := a.Read(position, row); err != nil {
		return err
	}
	var total uint64
	for i, count := range unsafeslice.As[T](row.Pixels) {
		if sums[i], total = sums[i]+count, total+uint64(count); sums[i] < count {
			return fmt.Errorf("%s takes a bin past the limit of %d counts", a.Info().Name, ^T(0))
		}
	}
	a.sum, a.crc = a.sum+total, crc32.Update(a.crc, crc32.IEEETable, row.Pixels)
	return nil
}

// checkCounts finds damage, and a run that was counted under two names.
func (s *Set) checkCounts(addends []addend) error {
	type content struct {
		hist.Totals
		crc uint32
	}
	seen := map[content]string{}
	for i, p := range s.parts {
		if addends[i].sum != uint64(p.histogram.InRange) {
			return fmt.Errorf("%s: %w: it holds %s, but its JSON says %d; delete it and make it again",
				p.path, frame.ErrCorrupt, words.Count(addends[i].sum, "count"), p.histogram.InRange)
		}
		key := content{p.histogram.Totals, addends[i].crc}
		if other, twice := seen[key]; twice && p.knownByName() && key.InRange > 0 {
			return fmt.Errorf("%s and %s hold the very same counts, so one run would be counted twice", other, p.path)
		}
		seen[key] = p.path
	}
	return nil
}
