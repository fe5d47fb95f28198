package finder

import (
	"math"
	"math/bits"
	"slices"

	"github.com/sluice-xray/sluice/internal/team"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
)

// band is one thread's rows. It passes over them once for each frame, with the
// few lines of v that a window needs in a ring that stays in the L1 cache.
//
// The lines within a radius of another band are its borders. It computes those
// first and publishes them, so bands wait only for their neighbours. Odd and
// even frames have separate borders: a band cannot start a frame until its
// neighbours have published the one before, and so have finished the one
// before that.
type band struct {
	cpu                   *CPU
	member                int
	top, bottom           int
	innerTop, innerBottom int // the rows that are not borders
	above, below          *band
	published             *team.Counter // frames whose borders are ready

	lines       [2][][]float32 // rows top-radius to bottom+radius, by the frame's parity
	sums, peaks []float32
	raw         []byte // a padded copy of a row that ends within a vector
	hits        []byte
	columns     []uint16
	seen        []byte // a bit for each pixel updated in this period

	out    []byte
	counts []Counts
	_      [64]byte // keeps the next band off this cache line
}

func newBands(c *CPU) []*band {
	radius, rows := c.rule.radius(), c.rule.Shape.Rows
	newLine := func() []float32 { return unsafeslice.Aligned[float32](c.stride + 2*margin) }
	// Rows outside the frame share one line of zeros.
	var lines [2][][]float32
	for parity := range lines {
		lines[parity] = slices.Repeat([][]float32{newLine()}, rows+2*radius)
	}

	bands := make([]*band, c.team.Size())
	for member := range bands {
		b := &band{cpu: c, member: member, published: c.team.NewCounter(), sums: newLine(), peaks: newLine(), raw: make([]byte, c.stride*c.rule.pixelBytes())}
		b.top, b.bottom = c.team.Share(member, rows)
		b.innerTop, b.innerBottom = b.top, b.bottom
		if member > 0 {
			b.above, bands[member-1].below, b.innerTop = bands[member-1], b, b.top+radius
		}
		if member < len(bands)-1 {
			b.innerBottom = max(b.bottom-radius, b.innerTop)
		}
		b.hits = unsafeslice.Aligned[byte]((c.stride + 63) / 64 * 8)
		b.columns = unsafeslice.Aligned[uint16](8 * len(b.hits))
		b.seen = unsafeslice.Aligned[byte]((b.bottom - b.top) * c.stride / 8)
		for y := b.top; y < b.bottom; y++ {
			even, odd := &lines[0][y+radius], &lines[1][y+radius]
			switch {
			case y < b.innerTop || y >= b.innerBottom:
				*even, *odd = newLine(), newLine()
			case y < b.innerTop+c.rule.Size:
				*even = newLine()
				*odd = *even
			default:
				*even = lines[0][y+radius-c.rule.Size]
				*odd = *even
			}
		}
		b.lines = [2][][]float32{lines[0][b.top:], lines[1][b.top:]}
		bands[member] = b
	}
	return bands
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

// find appends the band's clusters in the frame at a position of the run.
func (b *band) find(pixels []byte, position int) {
	c, lines := b.cpu, b.lines[position%2]
	radius, size, stride, recordBytes := c.rule.radius(), c.rule.Size, c.stride, c.rule.recordBytes()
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
	subtractRows(b.innerTop, min(b.top+radius, b.innerBottom))
	if b.above != nil {
		b.above.published.Await(position + 1)
	}

	periodEnds := (position+1)%c.rule.Period == 0
	out := slices.Grow(b.out, HeaderBytes)[:len(b.out)+b.headerBytes()]
	for y := b.top; y < b.bottom; y++ {
		if y+radius < b.innerBottom {
			subtractRows(y+radius, y+radius+1)
		} else if y+radius == b.bottom && b.below != nil {
			b.below.published.Await(position + 1)
		}
		window, first, end := lines[y-b.top:][:size], y*stride, (y+1)*stride
		seen := b.seen[(y-b.top)*stride/8:][:stride/8]
		counts.Updated += uint32(c.decide(window, b.sums, b.peaks,
			c.state.Offset[first:end], c.state.Variance[first:end], c.state.Gate[first:end], b.hits, seen, &c.factors))

		if most := stride*recordBytes + overrun; cap(out)-len(out) < most {
			out = slices.Grow(out, most+len(out))
		}
		clusters := c.gather(out[len(out):cap(out)], window, b.hits, b.columns, c.state.Hits[first:end], y)
		out = out[:len(out)+clusters*recordBytes]
		counts.Clusters += uint32(clusters)
		if periodEnds {
			counts.Stale += endPeriod(window[radius][margin:], c.state.Base[first:end], c.state.Offset[first:end], seen, c.rule.Recover)
		}
	}
	b.out, b.counts = out, append(b.counts, counts)
}

func (b *band) subtract(line []float32, pixels []byte, y int, shift []float32) (missing, unusable int) {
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
	b.cpu.common.Measure(b.member)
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
			if stale++; restart {
				whole := float32(math.Trunc(float64(v[x])))
				base[x] += whole
				offset[x] += v[x] - whole
			}
		}
	}
	clear(seen)
	return stale
}
