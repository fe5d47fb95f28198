package hist

import (
	"slices"
	"sync/atomic"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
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
	*offload.Host
	Config
	info     frame.Info
	kernels  kernels
	ruler    *ruler
	largest  uint32
	counts   []uint32
	table    *[1 << 16]int32 // for raw uint16
	tiles    []frame.Span
	members  []member
	nextTile atomic.Int64
	follower *follow.CPU // or nil
	values   []float32   // of a batch, from the follower
}

type member struct {
	Outside
	values   [tilePixels]float32
	bins     [tilePixels]int32
	subtract func(i int, view *follow.View)
}

func newCPU(info frame.Info, config Config, batch, threads int, plain bool) (*cpu, error) {
	shape, bins := info.Shape, config.Bins
	if err := hostmem.Check(hostmem.NameHistogram(shape.Rows, shape.Cols, bins), 4*shape.Pixels()*bins+cpuDepth*batch*info.FrameBytes()); err != nil {
		return nil, err
	}
	c := &cpu{Config: config, info: info, kernels: fastKernels, counts: hostmem.Large[uint32](shape.Pixels() * bins), tiles: tilesOf(config.Masked),
		ruler: newRuler(config.Axis), largest: uint32(info.Detector.LargestValue())}
	if plain {
		c.kernels = plainKernels
	}
	if c.Base == nil && info.Type == frame.Uint16 {
		c.table = binTable(c.ruler)
	}
	c.members = make([]member, max(1, min(threads, len(c.tiles))))
	c.Host = offload.NewHost(offload.Plan{Batch: batch, Depth: cpuDepth, Readers: (len(c.members) + 2) / 2}, len(c.members), offload.Kernels(plain))
	if config.Followed != nil {
		c.follower, c.values = follow.NewCPU(*config.Followed, c.Team, plain), hostmem.Large[float32](batch*shape.Pixels())
		c.info.Type, c.Base, c.table = frame.Float32, nil, nil
		for index := range c.members {
			top, bottom := c.Team.Share(index, shape.Rows)
			c.members[index].subtract = func(i int, view *follow.View) { view.Rows(c.values[i*shape.Pixels():], top, bottom) }
		}
	}
	return c, nil
}

func (c *cpu) Finish() error { return c.follower.Finish() }

func (c *cpu) Steps() []pipeline.Step {
	add := c.OnTeam(c.work)
	return []pipeline.Step{{Engine: pipeline.Compute, Do: func(batch *pipeline.Slot) error {
		c.nextTile.Store(0)
		return c.Around(batch, add)
	}}}
}

func (c *cpu) work(index int, batch *pipeline.Slot) {
	pixels := batch.Frames.Pixels
	if c.follower != nil {
		c.follower.Each(index, pixels, c.members[index].subtract)
		c.Team.Meet(index)
		pixels = unsafeslice.Bytes(c.values[:batch.Frames.Len()*c.info.Shape.Pixels()])
	}
	m, size, frameBytes := &c.members[index], c.info.Type.Size(), c.info.FrameBytes()
	for next := c.nextTile.Add(1); next <= int64(len(c.tiles)); next = c.nextTile.Add(1) {
		tile, k := c.tiles[next-1], &c.kernels
		if (tile.End-tile.Start)%simd.Lanes != 0 {
			k = &plainKernels
		}
		for start := tile.Start * size; start < len(pixels); start += frameBytes {
			end := start + (tile.End-tile.Start)*size
			if ahead := framesAhead * frameBytes; end+ahead <= len(pixels) {
				k.prefetch(pixels[start+ahead : end+ahead])
			}
			c.countTile(m, k, tile, pixels[start:end])
		}
	}
}

func (c *cpu) countTile(m *member, k *kernels, tile frame.Span, pixels []byte) {
	first, end := tile.Start, tile.End
	bins, values := m.bins[:end-first], m.values[:end-first]
	switch t := c.info.Type; {
	case c.Base != nil && t == frame.Uint16:
		k.trackUint16(values, unsafeslice.As[uint16](pixels), c.Base[first:end], c.Offset[first:end], c.Gate[first:end], c.Weight, c.largest)
	case c.Base != nil:
		k.trackFloat32(values, unsafeslice.As[float32](pixels), c.Base[first:end], c.Offset[first:end], c.Gate[first:end], c.Weight, 0)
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
	k.locate(bins, values, c.ruler)
	countLocated(c, m, tile, values)
}

// countWide counts values that float32 cannot hold.
func countWide[T uint32 | float64](c *cpu, m *member, tile frame.Span, values []T) {
	locate(m.bins[:], values, c.ruler)
	countLocated(c, m, tile, values)
}

func countLocated[T uint16 | uint32 | float32 | float64](c *cpu, m *member, tile frame.Span, values []T) {
	if bins := m.bins[:len(values)]; increment(c.counts[tile.Start*c.Bins:tile.End*c.Bins], bins, c.Bins) {
		countOutside(&m.Outside, values, bins, c.Lo)
	}
}

func (c *cpu) ReadOut(visit func([]uint32) error) (total Outside, err error) {
	for i := range c.members {
		m := &c.members[i]
		total = Outside{total.Below + m.Below, total.Above + m.Above, total.Absent + m.Absent, total.Infinite + m.Infinite}
	}
	for piece := range slices.Chunk(c.counts, pieceCounts) {
		if err := visit(piece); err != nil {
			return total, err
		}
	}
	return total, nil
}

func (c *cpu) Close() error {
	c.counts, c.values = nil, nil // a closed Filler may be held for long
	return c.Host.Close()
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
