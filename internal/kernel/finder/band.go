package finder

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// band is one thread's rows. It passes over them once for each frame: subtract,
// sum and maximum down and across, update, gather. The few lines of v that a window
// needs are in a ring that stays in the L1 cache.
//
// The lines within a radius of another band are its borders. It computes and
// publishes those first, and decides the rows that need a neighbour's last, so
// a band may be most of a frame ahead of its neighbours without waiting. Odd and
// even frames have separate borders: a band cannot start a frame until its
// neighbours have published the one before, and so have finished the one
// before that.
type band struct {
	cpu                   *CPU
	member                int
	top, bottom           int
	innerTop, innerBottom int // the rows that are not borders
	above, below          *band
	published             *parallel.Counter           // frames whose borders are ready
	endsPeriod            bool                        // the present frame does
	view                  *follow.View                // of the present frame, if the pedestal is followed
	visit                 func(i int, v *follow.View) // findFollowed, bound once

	ring, borders [][]float32 // the band's own lines
	sums, peaks   []float32
	raw           []byte // a padded copy of a row that ends within a vector
	hits          []byte
	columns       []uint16

	out    []byte
	counts []Counts
	late   []int         // the bytes that end each frame in out, and belong before the rest
	worked time.Duration // since the bands were last balanced, without its waits
	pace   float64       // its recent share of that time, for each of its rows
	_      [64]byte      // keeps the next band off this cache line
}

func newBands(c *CPU) []*band {
	newLines := func(count int) (lines [][]float32) {
		for range count {
			lines = append(lines, unsafeslice.Aligned[float32](c.stride+2*margin))
		}
		return lines
	}
	// Rows outside the frame share one line of zeros.
	for parity := range c.lines {
		c.lines[parity] = slices.Repeat(newLines(1), c.rule.Shape.Rows+2*c.rule.radius())
	}
	bands := make([]*band, c.Team.Size())
	for member := range bands {
		b := &band{cpu: c, member: member, published: c.Team.NewCounter(), ring: newLines(c.rule.Size), borders: newLines(6 * c.rule.radius()),
			sums: newLines(1)[0], peaks: newLines(1)[0], raw: make([]byte, c.stride*c.rule.pixelBytes())}
		b.top, b.bottom = c.Team.Share(member, c.rule.Shape.Rows)
		if member > 0 {
			b.above, bands[member-1].below = bands[member-1], b
		}
		b.hits = unsafeslice.Aligned[byte]((c.stride + 63) / 64 * 8)
		b.columns = unsafeslice.Aligned[uint16](8 * len(b.hits))
		bands[member], b.visit = b, b.findFollowed
	}
	return bands
}

// layLines gives each of the band's rows a line. Its neighbours look at them only
// once it has published a frame.
func (b *band) layLines() {
	radius, borders := b.cpu.rule.radius(), b.borders
	b.innerTop, b.innerBottom = b.top, b.bottom
	if b.above != nil {
		b.innerTop = b.top + radius
	}
	if b.below != nil {
		b.innerBottom = max(b.bottom-radius, b.innerTop)
	}
	even, odd := b.cpu.lines[0][radius:], b.cpu.lines[1][radius:]
	for y := b.top; y < b.bottom; y++ {
		// The upper border's windows need their lines until the frame ends.
		if b.above != nil && y < b.innerTop+radius || y >= b.innerBottom {
			even[y], odd[y], borders = borders[0], borders[1], borders[2:]
		} else {
			even[y], odd[y] = b.ring[y%len(b.ring)], b.ring[y%len(b.ring)]
		}
	}
}

// headerBytes is the room for a frame's header, which the first band leaves.
func (b *band) headerBytes() int {
	if b.above == nil {
		return HeaderBytes
	}
	return 0
}

// outBytes returns the band's part of frame i of the batch.
func (b *band) outBytes(i int) int {
	return b.headerBytes() + int(b.counts[i].Clusters)*b.cpu.rule.recordBytes()
}

func (b *band) findFollowed(i int, view *follow.View) {
	start := time.Now()
	b.view = view
	b.find(nil, b.cpu.done+i)
	b.worked += time.Since(start)
}

// find appends the band's clusters in the frame at a position of the run.
func (b *band) find(pixels []byte, position int) {
	c, lines := b.cpu, b.cpu.linesOf(position)[b.top:]
	radius := c.rule.radius()
	b.endsPeriod = b.view == nil && (position+1)%c.rule.Period == 0
	if c.common != nil {
		b.measureCommonMode(pixels)
	}
	var counts Counts
	subtractRows := func(first, end int) {
		for y := first; y < end; y++ {
			var shift []float32
			if c.common != nil {
				shift = c.common.Shift(y)
			}
			missing, unusable := b.subtract(lines[y-b.top+radius], pixels, y, shift)
			counts.Missing += uint32(missing)
			counts.Unusable += uint32(unusable)
		}
	}
	subtractRows(b.top, b.innerTop)
	subtractRows(b.innerBottom, b.bottom)
	b.published.Set(position + 1)
	subtractRows(b.innerTop, min(b.innerTop+radius, b.innerBottom))

	b.out = slices.Grow(b.out, HeaderBytes)[:len(b.out)+b.headerBytes()]
	for y := b.innerTop; y < b.bottom; y++ {
		if y+radius < b.innerBottom {
			subtractRows(y+radius, y+radius+1)
		} else if y+radius >= b.bottom {
			b.await(b.below, position)
		}
		b.decideRow(y, position, &counts)
	}
	b.await(b.above, position)
	b.await(b.below, position)
	early := len(b.out)
	for y := b.top; y < b.innerTop; y++ {
		b.decideRow(y, position, &counts)
	}
	if c.take != nil {
		b.listPeaks(c.kept[position-c.done], &counts)
	}
	b.counts, b.late = append(b.counts, counts), append(b.late, len(b.out)-early)
	if i := position - c.done; c.take != nil && len(c.bands) == 1 {
		c.take(0, c.slot, i, c.kept[i].Frame)
	}
}

func (b *band) await(neighbour *band, position int) {
	if neighbour != nil {
		b.worked -= neighbour.published.Await(position + 1)
	}
}

// decideRow updates a row's pedestal and appends its clusters.
func (b *band) decideRow(y, position int, counts *Counts) {
	c, out := b.cpu, b.out
	window, first, end, seen := c.linesOf(position)[y:][:c.rule.Size], y*c.stride, (y+1)*c.stride, c.seenRow(y)
	if b.view != nil {
		c.detect(window, b.sums, b.peaks, nil, nil, c.state.Gate[first:end], b.hits, nil, &c.factors)
	} else {
		counts.Updated += uint32(c.decide(window, b.sums, b.peaks,
			c.state.Offset[first:end], c.state.Variance[first:end], c.state.Gate[first:end], b.hits, seen, &c.factors))
	}

	if !c.countsOnly {
		recordBytes := c.rule.recordBytes()
		if most := c.stride*recordBytes + overrun; cap(out)-len(out) < most {
			out = slices.Grow(out, most+len(out))
		}
		clusters := c.gather(out[len(out):cap(out)], window, b.hits, b.columns, c.state.Hits[first:end], y)
		b.out = out[:len(out)+clusters*recordBytes]
		counts.Clusters += uint32(clusters)
	}
	if c.take != nil {
		b.keepPeaks(c.kept[position-c.done], y)
	}
	if b.endsPeriod {
		counts.Stale += endPeriod(window[c.rule.radius()][margin:], c.state.Base[first:end], c.state.Offset[first:end], seen, c.rule.Recover)
	}
}

func (b *band) subtract(line []float32, pixels []byte, y int, shift []float32) (missing, unusable int) {
	if b.view != nil {
		return b.view.Row(line[margin:], y, commonmode.AbsentBits)
	}
	c, size := b.cpu, b.cpu.rule.Shape.Cols*b.cpu.rule.pixelBytes()
	raw, first, end := pixels[y*size:][:size], y*c.stride, (y+1)*c.stride
	if size != len(b.raw) {
		copy(b.raw, raw)
		raw = b.raw
	}
	v, base, offset := line[margin:][:c.stride], c.state.Base[first:end], c.state.Offset[first:end]
	if c.rule.Step != 0 {
		missing = c.subtractFloat(v, unsafeslice.As[float32](raw), base, offset)
		return missing, missing
	}
	return c.subtract(v, unsafeslice.As[uint16](raw), base, offset, shift, uint32(c.rule.Largest), c.masked[y])
}

func (b *band) measureCommonMode(pixels []byte) {
	for y := b.top; y < b.bottom; y++ {
		b.subtract(b.sums, pixels, y, nil)
		b.cpu.common.SetRow(y, b.sums[margin:])
	}
	start := time.Now()
	b.cpu.common.Measure(b.member)
	b.worked -= time.Since(start)
}

// endPeriod counts a row's present pixels that had no update. To restart them, it
// moves their means to their values.
func endPeriod(v, base, offset []float32, seen []byte, restart bool) (stale uint32) {
	for i, updated := range seen {
		for rest := ^updated; rest != 0; rest &= rest - 1 {
			x := 8*i + bits.TrailingZeros8(rest)
			if isAbsent(v[x]) {
				continue
			}
			stale++
			if restart {
				whole := float32(math.Trunc(float64(v[x])))
				base[x] += whole
				offset[x] += v[x] - whole
			}
		}
	}
	clear(seen)
	return stale
}

// leastTiming is how long a band works before its pace counts.
const leastTiming = 200 * time.Microsecond

// balance gives each band rows in proportion to its recent speed. All go at the
// pace of the slowest, and threads differ: by their kind of core, by who shares
// it, and by the photons in their rows.
func balance(bands []*band) {
	var worked time.Duration
	for _, b := range bands {
		worked += b.worked
	}
	if worked < leastTiming*time.Duration(len(bands)) {
		return
	}
	speeds := 0.0
	for _, b := range bands {
		pace := float64(max(1, b.worked)) / float64(worked) / float64(b.bottom-b.top)
		if b.pace != 0 {
			// A thread that was interrupted once is not slow.
			pace = (b.pace + min(pace, 2*b.pace)) / 2
		}
		b.pace, b.worked = pace, 0
		speeds += 1 / pace
	}
	rows, top, through := bands[len(bands)-1].bottom, 0, 0.0
	for i, b := range bands {
		through += 1 / b.pace
		bottom := int(math.Round(float64(rows) * through / speeds))
		b.top, b.bottom = top, min(max(bottom, top+leastBandRows), rows-leastBandRows*(len(bands)-1-i))
		top = b.bottom
	}
}
