package energy

import (
	"fmt"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

const (
	// chunkPixels is how many pixels' constants stay in the L2 cache while a batch passes them.
	chunkPixels = 8192
	// cpuDepth is a slot each for reading, computing and writing, and one spare.
	cpuDepth = 4
)

// cpuStage gives each thread a range of pixels, so no count is shared.
type cpuStage struct {
	*table
	kernel   kernel
	team     *parallel.Team
	ring     pipeline.Ring
	results  [][]float32 // for each slot
	switched []uint32
	members  []memberCounts
}

type memberCounts struct {
	counts [causes]int64
	_      [64]byte // keeps the next member's off this cache line
}

func newCPUStage(t *table, frames, batch, threads int, plain bool) (*cpuStage, error) {
	depth := offload.Slots(frames, batch, cpuDepth)
	if err := hostmem.Check(fmt.Sprintf("a ring with batches of %s", words.Count(batch, "frame")), (2+4)*depth*batch*t.pixels); err != nil {
		return nil, fmt.Errorf("%w; give a smaller %w", err, option.Named("batch"))
	}
	c := &cpuStage{table: t, kernel: fastConvert, team: parallel.NewTeam(threads), ring: pipeline.Ring{Batch: batch, Depth: depth},
		switched: make([]uint32, t.pixels), members: make([]memberCounts, threads)}
	if plain {
		c.kernel = convert
	}
	for range depth {
		c.results = append(c.results, unsafeslice.Aligned[float32](batch*t.pixels))
	}
	return c, nil
}

func (c *cpuStage) Ring() pipeline.Ring { return c.ring }

func (c *cpuStage) steps() []pipeline.Step {
	var current *pipeline.Slot
	work := func(member int) {
		c.convertShare(member, c.results[current.Index], unsafeslice.As[uint16](current.Frames.Pixels))
	}
	return []pipeline.Step{{Engine: pipeline.Compute, Do: func(slot *pipeline.Slot) error {
		current = slot
		c.team.Run(work)
		return nil
	}}}
}

func (c *cpuStage) convertShare(member int, out []float32, raw []uint16) {
	run := func(k kernel, a, b int) {
		for start := 0; a < b && start < len(raw); start += c.pixels {
			k(out[start+a:start+b], raw[start+a:start+b], c.pedestal[a:], c.gain[a:], c.switched[a:b],
				&c.members[member].counts, c.stride, c.largest, c.stageBits, c.photon)
		}
	}
	first, end := c.team.Share(member, c.pixels/simd.Lanes)
	first, end = first*simd.Lanes, end*simd.Lanes
	for ; first < end; first += chunkPixels {
		run(c.kernel, first, min(first+chunkPixels, end))
	}
	if member == c.team.Size()-1 {
		run(convert, end, c.pixels)
	}
}

func (c *cpuStage) result(slot *pipeline.Slot) []byte {
	return unsafeslice.Bytes(c.results[slot.Index][:slot.Frames.Len()*c.pixels])
}

func (c *cpuStage) totals() (counts []int64, switched []uint32, _ error) {
	counts = make([]int64, causes)
	for _, member := range c.members {
		for cause, count := range member.counts {
			counts[cause] += count
		}
	}
	return counts, c.switched, nil
}

func (c *cpuStage) Close() error {
	c.team.Close()
	return nil
}
