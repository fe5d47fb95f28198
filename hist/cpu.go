package hist

import (
	"slices"
	"sync/atomic"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/hostmem"
	"github.com/sluice-xray/sluice/internal/pipeline"
	"github.com/sluice-xray/sluice/internal/team"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
)

const (
	// tilePixels is how many pixels go through a whole batch together. Their
	// busy bins stay in the cache meanwhile.
	tilePixels = 256
	cpuDepth   = 3
	// pieceCounts is how much is read out at a time.
	pieceCounts = 4 << 20
)

// cpu is the back end whose threads take tiles of pixels.
type cpu struct {
	job
	batch   int
	counts  []uint32
	table   []int32 // for raw uint16
	tiles   []frame.Span
	team    *team.Team
	members []member

	frames   frame.Batch
	nextTile atomic.Int64
}

type member struct {
	outside
	values [tilePixels]float32
}

func newCPU(j job, batch, threads int) (*cpu, error) {
	d := Description{Shape: j.info.Shape, Axis: j.Axis}
	if err := hostmem.Check(d.what(), d.bytes()+cpuDepth*batch*j.info.FrameBytes()); err != nil {
		return nil, err
	}
	c := &cpu{job: j, batch: batch, counts: newCounts(d)}
	for pixel, masked := range j.masked {
		switch last := len(c.tiles) - 1; {
		case masked:
		case last >= 0 && c.tiles[last].End == pixel && pixel%tilePixels != 0:
			c.tiles[last].End++
		default:
			c.tiles = append(c.tiles, frame.Span{Start: pixel, End: pixel + 1})
		}
	}
	if j.base == nil && j.info.Type == frame.Uint16 {
		c.table = binTable(j.Axis)
	}
	c.team = team.New(max(1, min(threads, len(c.tiles))))
	c.members = make([]member, c.team.Size())
	return c, nil
}

func (c *cpu) ring() pipeline.Ring {
	return pipeline.Ring{Batch: c.batch, Depth: cpuDepth, Readers: (c.team.Size() + 2) / 2}
}

func (c *cpu) steps(count func(*pipeline.Slot, func(*pipeline.Slot) error) error) []pipeline.Step {
	work := c.work
	add := func(slot *pipeline.Slot) error {
		c.frames = slot.Frames
		c.nextTile.Store(0)
		c.team.Run(work)
		return nil
	}
	return []pipeline.Step{{Engine: pipeline.Compute, Do: func(slot *pipeline.Slot) error { return count(slot, add) }}}
}

func (c *cpu) work(index int) {
	m, size, frameBytes := &c.members[index], c.info.Type.Size(), c.info.FrameBytes()
	for next := c.nextTile.Add(1); next <= int64(len(c.tiles)); next = c.nextTile.Add(1) {
		tile := c.tiles[next-1]
		counts := c.counts[tile.Start*c.Bins : tile.End*c.Bins]
		for start := 0; start < len(c.frames.Pixels); start += frameBytes {
			pixels := c.frames.Pixels[start+tile.Start*size : start+tile.End*size]
			switch {
			case c.base != nil:
				values := m.values[:tile.End-tile.Start]
				c.track(values, pixels, tile)
				countValues(counts, values, c.Axis, &m.outside)
			case c.info.Type == frame.Uint16:
				countByTable(counts, unsafeslice.As[uint16](pixels), (*[1 << 16]int32)(c.table), c.Axis, &m.outside)
			case c.info.Type == frame.Uint32:
				countValues(counts, unsafeslice.As[uint32](pixels), c.Axis, &m.outside)
			case c.info.Type == frame.Float32:
				countValues(counts, unsafeslice.As[float32](pixels), c.Axis, &m.outside)
			default:
				countValues(counts, unsafeslice.As[float64](pixels), c.Axis, &m.outside)
			}
		}
	}
}

func (c *cpu) readOut(visit func([]uint32) error) (total outside, err error) {
	for i := range c.members {
		m := &c.members[i]
		total = outside{total.below + m.below, total.above + m.above, total.absent + m.absent, total.infinite + m.infinite}
	}
	for piece := range slices.Chunk(c.counts, pieceCounts) {
		if err := visit(piece); err != nil {
			return total, err
		}
	}
	return total, nil
}

func (c *cpu) close() error {
	c.team.Close()
	c.counts = nil
	return nil
}
