package hist

import (
	"errors"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	kernel "github.com/sluice-xray/sluice/internal/kernel/hist"
)

// ReadOut passes the counts so far to visit, in order and in pieces that are valid until it
// returns. It needs no second copy of the histogram. Wide counts need ReadBytes.
func (f *Filler) ReadOut(visit func(counts []uint32) error) (Description, error) {
	if f.options.Regions != nil {
		return Description{}, errors.New("the counts of regions are uint64, so ReadOut cannot pass them")
	}
	return f.ReadBytes(func(Description) error { return nil }, func(counts []byte) error { return visit(unsafeslice.As[uint32](counts)) })
}

// ReadBytes is ReadOut for counts of either type. It first calls begin with their Description, whose Totals have only the frames.
func (f *Filler) ReadBytes(begin func(Description) error, visit func(counts []byte) error) (Description, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.closed {
		return Description{}, errClosed
	}
	d, order := f.description, []int(nil)
	d.List, order = f.options.Groups.List()
	if err := begin(d); err != nil {
		return d, err
	}
	allOnes := float64(math.MaxUint32)
	if f.first.Type == frame.Uint16 {
		allOnes = frame.Absent
	}
	lostInRange, done, each := len(f.lost) > 0 && allOnes >= d.Lo && allOnes < d.Hi, 0, d.Pixels()*d.Bins
	out, err := f.stage.ReadOut(order, func(counts []byte) error {
		if lostInRange {
			piece, lost, first := FromBytes(d, counts), f.lost[order[done/each]], done%each
			piece.shiftLost(lost, first, d.Bin(allOnes), -1)
			defer piece.shiftLost(lost, first, d.Bin(allOnes), 1)
		}
		done += len(counts) / d.CountType().Size()
		return visit(counts)
	})

	for _, lost := range f.lost {
		for _, values := range lost {
			if out[kernel.Absent] += values; !lostInRange {
				out[kernel.KindOf(allOnes, d.Lo)] -= values
			}
		}
	}
	frames := d.Frames - d.LeftOut()
	d.Below, d.Above, d.Absent, d.Infinite = out[kernel.Below], out[kernel.Above], out[kernel.Absent], out[kernel.Infinite]
	d.Masked, d.NoGain, d.Elsewhere = frames*f.perFrame.Masked, frames*f.perFrame.NoGain, frames*f.perFrame.Elsewhere
	d.InRange = frames*f.perFrame.InRange - d.Below - d.Above - d.Absent - d.Infinite
	return d, err
}

// shiftLost adds each spectrum's lost values, times a sign, to one of its bins. The histogram
// is a piece of a group, which starts at count first.
func (h *Histogram) shiftLost(lost []int64, first, bin int, sign int64) {
	for spectrum := first / h.Bins; spectrum < len(lost); spectrum++ {
		switch at := spectrum*h.Bins + bin - first; {
		case at < 0:
		case at < len(h.Counts):
			h.Counts[at] += uint32(sign * lost[spectrum])
		case at < len(h.WideCounts):
			h.WideCounts[at] += uint64(sign * lost[spectrum])
		default:
			return
		}
	}
}

// Histogram returns a copy of the histogram so far.
func (f *Filler) Histogram() (h *Histogram, err error) {
	var rest []byte
	d, err := f.ReadBytes(func(d Description) (err error) {
		if h, err = newLike(d); err == nil {
			rest = h.Bytes()
		}
		return err
	}, func(counts []byte) error {
		// New memory costs a page fault for each page, and those run side by side.
		parallel.Split(len(counts), func(first, end int) { copy(rest[first:], counts[first:end]) })
		rest = rest[len(counts):]
		return nil
	})
	if err != nil {
		return nil, err
	}
	h.Description = d
	return h, nil
}
