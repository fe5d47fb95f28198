package hist

import (
	"slices"
	"sync/atomic"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

const (
	// tilePixels is how many pixels go through a whole batch together. Their
	// busy bins stay in the cache meanwhile.
	tilePixels = 256
	// framesAhead is how far a tile is fetched ahead: the processor does not foresee a jump of a frame.
	framesAhead = 3
	cpuDepth    = 3
	// pieceCounts is how much is read out at a time.
	pieceCounts = 4 << 20
)

// cpu is the back end whose threads take tiles of pixels.
type cpu struct {
	job
	kernels kernels
	axis    [3]float64
	largest uint32
	batch   int
	counts  []uint32
	table   *[1 << 16]int32 // for raw uint16
	tiles   []frame.Span
	team    *parallel.Team
	members []member

	frames   frame.Batch
	nextTile atomic.Int64
}

type member struct {
	outside
	values [tilePixels]float32
	bins   [tilePixels]int32
}

func newCPU(j job, batch, threads int, plain bool) (*cpu, error) {
	d := Description{Shape: j.info.Shape, Axis: j.Axis}
	if err := hostmem.Check(hostmem.NameHistogram(d.Shape.Rows, d.Shape.Cols, d.Bins), 4*d.Pixels()*d.Bins+cpuDepth*batch*j.info.FrameBytes()); err != nil {
		return nil, err
	}
	c := &cpu{job: j, kernels: fastKernels, batch: batch, counts: newCounts(d), tiles: tilesOf(j.masked),
		axis: [3]float64{j.Lo, j.Hi, float64(j.Bins)}, largest: uint32(j.info.Detector.LargestValue())}
	if plain {
		c.kernels = plainKernels
	}
	if j.base == nil && j.info.Type == frame.Uint16 {
		c.table = binTable(j.Axis)
	}
	c.team = parallel.NewTeam(max(1, min(threads, len(c.tiles))))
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
		tile, k := c.tiles[next-1], &c.kernels
		if (tile.End-tile.Start)%simd.Lanes != 0 {
			k = &plainKernels
		}
		for start := tile.Start * size; start < len(c.frames.Pixels); start += frameBytes {
			end := start + (tile.End-tile.Start)*size
			if ahead := framesAhead * frameBytes; end+ahead <= len(c.frames.Pixels) {
				k.prefetch(c.frames.Pixels[start+ahead : end+ahead])
			}
			c.countTile(m, k, tile, c.frames.Pixels[start:end])
		}
	}
}

func (c *cpu) countTile(m *member, k *kernels, tile frame.Span, pixels []byte) {
	first, end := tile.Start, tile.End
	bins, values := m.bins[:end-first], m.values[:end-first]
	switch t := c.info.Type; {
	case c.base != nil && t == frame.Uint16:
		k.trackUint16(values, unsafeslice.As[uint16](pixels), c.base[first:end], c.offset[first:end], c.gate[first:end], c.weight, c.largest)
	case c.base != nil:
		k.trackFloat32(values, unsafeslice.As[float32](pixels), c.base[first:end], c.offset[first:end], c.gate[first:end], c.weight, 0)
	case t == frame.Float32:
		values = unsafeslice.As[float32](pixels)
	case t == frame.Uint16:
		raw := unsafeslice.As[uint16](pixels)
		for i, value := range raw {
			bins[i] = c.table[value]
		}
		countLocated(c, m, tile, raw)
		return
	case t == frame.Uint32:
		countWide(c, m, tile, unsafeslice.As[uint32](pixels))
		return
	default:
		countWide(c, m, tile, unsafeslice.As[float64](pixels))
		return
	}
	k.locate(bins, values, &c.axis)
	countLocated(c, m, tile, values)
}

// countWide counts values that float32 cannot hold.
func countWide[T uint32 | float64](c *cpu, m *member, tile frame.Span, values []T) {
	for i, value := range values {
		m.bins[i] = c.binOrNone(float64(value))
	}
	countLocated(c, m, tile, values)
}

func countLocated[T uint16 | uint32 | float32 | float64](c *cpu, m *member, tile frame.Span, values []T) {
	if bins := m.bins[:len(values)]; increment(c.counts[tile.Start*c.Bins:tile.End*c.Bins], bins, c.Bins) {
		countOutside(&m.outside, values, bins, c.Lo)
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

// tilesOf covers the unmasked pixels with tiles that are whole vectors, or shorter than one.
func tilesOf(masked []bool) (tiles []frame.Span) {
	for start := 0; start < len(masked); {
		length := min(tilePixels, len(masked)-start)
		if stop := slices.Index(masked[start:start+length], true); stop >= 0 {
			length = stop
		}
		if length > simd.Lanes {
			length -= length % simd.Lanes
		}
		if length > 0 {
			tiles = append(tiles, frame.Span{Start: start, End: start + length})
		}
		start += max(length, 1)
	}
	return tiles
}
