package hist

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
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
	// pieceBytes is how much is read out at a time.
	pieceBytes = 16 << 20
)

// cpu is the back end whose threads take tiles of pixels.
type cpu struct {
	*offload.Host
	Config
	info     frame.Info
	kernels  kernels
	ruler    *ruler
	largest  uint32
	results  []*result       // of each group
	groups   []int           // of each frame of the batch
	order    []int           // in which bands take those frames
	table    *[1 << 16]int32 // for raw uint16
	tiles    []frame.Span
	members  []member
	nextTile atomic.Int64
	follower *follow.CPU // or nil
	values   []float32   // of a batch, from the follower
}

// result is the counts of one group.
type result struct {
	counts []byte
	adding sync.Mutex // held by a band that empties its tally
}

type member struct {
	Outside
	*band    // nil without regions
	values   [tilePixels]float32
	bins     [tilePixels]int32
	subtract func(i int, view *follow.View)
}

func newCPU(info frame.Info, config Config, batch, threads int, plain bool) (*cpu, error) {
	shape := info.Shape
	c := &cpu{Config: config, info: info, kernels: fastKernels, tiles: tilesOf(config.Masked),
		ruler: newRuler(config.Axis), largest: uint32(info.Detector.LargestValue())}
	if plain {
		c.kernels = plainKernels
	}
	if c.Base == nil && info.Type == frame.Uint16 {
		c.table = binTable(c.ruler)
	}
	c.members = make([]member, max(1, min(threads, len(c.tiles))))
	bytes := config.Groups*c.GroupBytes() + cpuDepth*batch*info.FrameBytes()
	if c.Regions != nil {
		bytes += c.cutBands()
	}
	if err := hostmem.Check(c.nameAll(shape, config.Groups), bytes); err != nil {
		return nil, err
	}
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
	work := c.OnTeam(c.work)
	add := func(batch *pipeline.Slot, groups []int) error {
		c.nextTile.Store(0)
		c.groups = groups
		if c.grow(groups); c.Regions != nil {
			c.orderFrames()
		}
		return work(batch)
	}
	return []pipeline.Step{{Engine: pipeline.Compute, Do: func(batch *pipeline.Slot) error { return c.Around(batch, add) }}}
}

// grow makes the results that these groups lack.
func (c *cpu) grow(groups []int) {
	for _, g := range groups {
		for len(c.results) <= g {
			c.results = append(c.results, &result{counts: hostmem.Large[byte](c.GroupBytes())})
		}
	}
}

func (c *cpu) work(index int, batch *pipeline.Slot) {
	pixels := batch.Frames.Pixels
	if c.follower != nil {
		c.follower.Each(index, pixels, c.members[index].subtract)
		c.Team.Meet(index)
		pixels = unsafeslice.Bytes(c.values[:batch.Frames.Len()*c.info.Shape.Pixels()])
	}
	m := &c.members[index]
	if m.band != nil {
		c.countBand(index, pixels)
		return
	}
	size, frameBytes := c.info.Type.Size(), c.info.FrameBytes()
	for next := c.nextTile.Add(1); next <= int64(len(c.tiles)); next = c.nextTile.Add(1) {
		tile := c.tiles[next-1]
		k := c.kernelsFor(tile)
		for i, g := range c.groups {
			start, end := i*frameBytes+tile.Start*size, i*frameBytes+tile.End*size
			if ahead := framesAhead * frameBytes; end+ahead <= len(pixels) {
				k.prefetch(pixels[start+ahead : end+ahead])
			}
			c.countTile(m, k, tile, pixels[start:end], g)
		}
	}
}

func (c *cpu) kernelsFor(tile frame.Span) *kernels {
	if (tile.End-tile.Start)%simd.Lanes != 0 {
		return &plainKernels
	}
	return &c.kernels
}

// countTile also takes the frames of no group, through which a plain pedestal goes on.
func (c *cpu) countTile(m *member, k *kernels, tile frame.Span, pixels []byte, g int) {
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
		countLocated(c, m, tile, raw, g)
		return
	case t == frame.Uint32:
		countWide(c, m, tile, unsafeslice.As[uint32](pixels), g)
		return
	default:
		countWide(c, m, tile, unsafeslice.As[float64](pixels), g)
		return
	}
	k.locate(bins, values, c.ruler)
	countLocated(c, m, tile, values, g)
}

// countWide counts values that float32 cannot hold.
func countWide[T uint32 | float64](c *cpu, m *member, tile frame.Span, values []T, g int) {
	locate(m.bins[:], values, c.ruler)
	countLocated(c, m, tile, values, g)
}

func countLocated[T uint16 | uint32 | float32 | float64](c *cpu, m *member, tile frame.Span, values []T, g int) {
	switch bins := m.bins[:len(values)]; {
	case g == group.None:
	case m.band != nil:
		tallyLocated(m.band, tile, values, bins, &c.Axis)
	case increment(unsafeslice.As[uint32](c.results[g].counts)[tile.Start*c.Bins:tile.End*c.Bins], bins, c.Bins):
		countOutside(&m.Outside, values, bins, c.Lo)
	}
}

func (c *cpu) ReadOut(groups []int, visit func([]byte) error) (total Outside, err error) {
	for i := range c.members {
		for kind, count := range c.members[i].Outside {
			total[kind] += count
		}
	}
	c.grow(groups)
	for _, g := range groups {
		for piece := range slices.Chunk(c.results[g].counts, pieceBytes) {
			if err := visit(piece); err != nil {
				return total, err
			}
		}
	}
	return total, nil
}

func (c *cpu) Close() error {
	c.results, c.members, c.values = nil, nil, nil // a closed Filler may be held for long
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
