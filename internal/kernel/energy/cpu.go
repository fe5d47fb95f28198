package energy

import (
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// chunkPixels is how many pixels' constants stay in the L2 cache while a batch passes them.
const chunkPixels = 8192

// Converter calibrates frames on its caller's goroutine.
type Converter struct {
	table    *Table
	plain    bool
	switched []uint32
	counts   [causes]int64
	_        [64]byte // keeps another thread's counts off this cache line
}

// NewConverter returns a Converter for one goroutine.
func (t *Table) NewConverter(plain bool) *Converter {
	return &Converter{table: t, plain: plain, switched: make([]uint32, t.pixels)}
}

// Convert calibrates the pixels [first, end) of each frame.
func (c *Converter) Convert(out []float32, raw []uint16, first, end int) {
	for t := c.table; first < end; {
		k, last := kernel(convert), min(first+chunkPixels, end)
		if vectors := (last - first) / simd.Lanes; vectors > 0 && !c.plain {
			k, last = fastConvert, first+vectors*simd.Lanes
		}
		for at := 0; at < len(raw); at += t.pixels {
			k(out[at+first:at+last], raw[at+first:at+last], t.pedestal[first:], t.gain[first:], c.switched[first:last],
				&c.counts, t.stride, t.largest, t.stageBits, t.full, t.fullStaged, t.photon, t.Followed != nil)
		}
		first = last
	}
}

// cpu gives each thread a range of pixels, so all can share one map of switches.
type cpu struct {
	*offload.Host
	members  []Converter
	follower *follow.CPU // or nil
}

func newCPU(t *Table, plan offload.Plan, threads int, plain bool) (*cpu, error) {
	if err := hostmem.Check("a ring with batches of "+words.Count(plan.Batch, "frame"), (plan.FrameBytes+plan.OutBytes)*plan.Depth*plan.Batch); err != nil {
		return nil, fmt.Errorf("%w; give a smaller %w", err, option.Named("batch"))
	}
	c := &cpu{Host: offload.NewHost(plan, threads, offload.Kernels(plain)), members: slices.Repeat([]Converter{*t.NewConverter(plain)}, threads)}
	if t.Followed != nil {
		c.follower = follow.NewCPU(*t.Followed, c.Team, plain)
	}
	return c, nil
}

// followedSteps convert a few rows at a time, while their values are in the cache.
func (c *cpu) followedSteps() []pipeline.Step {
	shape := c.follower.Shape
	return []pipeline.Step{{Engine: pipeline.Compute, Do: c.OnTeam(func(member int, batch *pipeline.Slot) {
		top, bottom := c.Team.Share(member, shape.Rows)
		c.follower.Each(member, batch.Frames.Pixels, func(i int, view *follow.View) {
			out, raw := unsafeslice.As[float32](c.Output(batch))[i*shape.Pixels():][:shape.Pixels()], unsafeslice.As[uint16](batch.Frames.Frame(i))
			for y, step := top, max(1, chunkPixels/shape.Cols); y < bottom; y += step {
				view.Rows(out, y, min(y+step, bottom))
				c.members[member].Convert(out, raw, y*shape.Cols, min(y+step, bottom)*shape.Cols)
			}
		})
	})}}
}

func (c *cpu) Steps() []pipeline.Step {
	if c.follower != nil {
		return c.followedSteps()
	}
	return []pipeline.Step{{Engine: pipeline.Compute, Do: c.OnTeam(func(member int, batch *pipeline.Slot) {
		m := &c.members[member]
		first, end := c.Team.Share(member, simd.Padded(m.table.pixels)/simd.Lanes)
		m.Convert(unsafeslice.As[float32](c.Output(batch)), unsafeslice.As[uint16](batch.Frames.Pixels), first*simd.Lanes, min(end*simd.Lanes, m.table.pixels))
	})}}
}

func (c *cpu) Totals() (counts []int64, switched []uint32, err error) {
	if c.follower != nil {
		err = c.follower.Finish()
	}
	counts = make([]int64, causes)
	for _, member := range c.members {
		for cause, count := range member.counts {
			counts[cause] += count
		}
	}
	return counts, c.members[0].switched, err
}
