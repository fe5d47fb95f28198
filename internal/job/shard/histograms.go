package shard

import (
	"context"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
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

// MergeHistograms writes the sum of the parts, holding one row of pixels at a time.
func (s *Set) MergeHistograms(ctx context.Context, path string, o format.CreateOptions, progress func(rows int) func(done int)) (hist.Description, error) {
	d := s.parts[0].histogram
	d.Totals = hist.Totals{}
	addends := make([]addend, len(s.parts))
	for i, p := range s.parts {
		if _, err := format.DescribeHistogram(p.path); err != nil {
			return d, err
		}
		counts, err := p.openCounts()
		if err != nil {
			return d, err
		}
		defer counts.Close()
		h := p.histogram
		addends[i].Source, d.Whole = counts, d.Whole && h.Whole
		d.Totals = hist.Totals{Frames: d.Frames + h.Frames, InRange: d.InRange + h.InRange, Below: d.Below + h.Below, Above: d.Above + h.Above,
			Absent: d.Absent + h.Absent, Infinite: d.Infinite + h.Infinite, Masked: d.Masked + h.Masked}
	}
	out, err := format.CreateHistogram(path, d.Shape, d.Bins, o)
	if err != nil {
		return d, err
	}
	defer out.Close()

	row, sums, advance := frame.NewBatch(addends[0].Info(), 1), make([]uint32, d.Cols*d.Bins), progress(d.Rows)
	for y := range d.Rows {
		clear(sums)
		for i := range addends {
			if err := context.Cause(ctx); err != nil {
				return d, err
			}
			if err := addends[i].addRow(y, row, sums); err != nil {
				return d, err
			}
		}
		if err := out.Write(sums); err != nil {
			return d, err
		}
		advance(y + 1)
	}
	if err := s.checkCounts(addends); err != nil {
		return d, err
	}
	corrections := s.parts[0].corrections
	for _, p := range s.parts[1:] {
		corrections = corrections.Then(p.corrections)
	}
	out.SetCorrections(corrections)
	return d, out.Commit(d, s.settings())
}

func (a *addend) addRow(y int, row frame.Batch, sums []uint32) error {
	if err := a.Read(y, row); err != nil {
		return err
	}
	var total, seen uint64
	for i, count := range unsafeslice.As[uint32](row.Pixels) {
		sum := uint64(sums[i]) + uint64(count)
		sums[i], total, seen = uint32(sum), total+uint64(count), seen|sum
	}
	if seen > math.MaxUint32 {
		return fmt.Errorf("%s takes a bin past the limit of %d counts", a.Info().Name, uint32(math.MaxUint32))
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
