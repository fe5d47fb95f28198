package hist

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// ReadOut passes the counts so far to visit, in order and in pieces that are
// valid until it returns. It needs no second copy of the histogram.
func (f *Filler) ReadOut(visit func(counts []uint32) error) (Description, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.closed {
		return Description{}, errClosed
	}
	d, allOnes := f.description, float64(math.MaxUint32)
	if f.first.Type == frame.Uint16 {
		allOnes = frame.Absent
	}
	lostInRange, first := f.lost != nil && allOnes >= d.Lo && allOnes < d.Hi, 0
	out, err := f.stage.ReadOut(func(counts []uint32) error {
		if lostInRange {
			f.shiftLost(counts, first, d.Bin(allOnes), math.MaxUint32)
			defer f.shiftLost(counts, first, d.Bin(allOnes), 1)
		}
		first += len(counts)
		return visit(counts)
	})

	for pixel, masked := range f.masked {
		if masked {
			d.Masked += d.Frames
		} else if f.lost != nil {
			out.Absent += int64(f.lost[pixel])
			if !lostInRange {
				out.Add(allOnes, d.Lo, -int64(f.lost[pixel]))
			}
		}
	}
	d.Below, d.Above, d.Absent, d.Infinite = out.Below, out.Above, out.Absent, out.Infinite
	d.InRange = d.Frames*int64(d.Pixels()) - d.Masked - d.Below - d.Above - d.Absent - d.Infinite
	return d, err
}

// shiftLost adds each pixel's lost values, times a factor modulo 2³², to one of
// its bins, in a piece that starts at count first.
func (f *Filler) shiftLost(counts []uint32, first, bin int, factor uint32) {
	for pixel := first / f.description.Bins; pixel*f.description.Bins+bin < first+len(counts); pixel++ {
		if at := pixel*f.description.Bins + bin - first; at >= 0 && !f.masked[pixel] {
			counts[at] += factor * f.lost[pixel]
		}
	}
}

// Histogram returns a copy of the histogram so far.
func (f *Filler) Histogram() (*Histogram, error) {
	h, err := New(f.first.Shape, f.options.Axis, f.description.Quantity)
	if err != nil {
		return nil, err
	}
	rest := h.Counts
	h.Description, err = f.ReadOut(func(counts []uint32) error {
		// New memory costs a page fault for each page, and those run side by side.
		parallel.Split(len(counts), func(first, end int) { copy(rest[first:], counts[first:end]) })
		rest = rest[len(counts):]
		return nil
	})
	if err != nil {
		return nil, err
	}
	return h, nil
}
