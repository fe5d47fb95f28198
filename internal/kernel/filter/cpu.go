package filter

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// cpuDepth is a slot each for reading, computing and writing, and one spare.
const cpuDepth = 4

// cpuStage gives each thread a stretch of a batch's rows. Threads make the rows
// around their stretch for themselves, so none waits for another.
type cpuStage struct {
	shape   frame.Shape
	team    *parallel.Team
	sweeps  []*sweep
	ring    pipeline.Ring
	results [][]byte // for each slot

	work       func(member int) // filterShare, bound once
	out, input []byte           // of the batch in hand
}

func newCPUStage(chain Chain, shape frame.Shape, batch, depth, threads int, plain bool) (*cpuStage, error) {
	threads = min(threads, batch*shape.Rows)
	what := fmt.Sprintf("filtering batches of %s on %s", words.Count(batch, "frame"), words.Count(threads, "thread"))
	if err := hostmem.Check(what, 2*depth*batch*shape.Pixels()+threads*sweepBytes(chain, shape)); err != nil {
		return nil, fmt.Errorf("%w; give a smaller %w or fewer %w", err, option.Named("batch"), option.Named("threads"))
	}
	c := &cpuStage{shape: shape, team: parallel.NewTeam(threads), ring: pipeline.Ring{Batch: batch, Depth: depth}}
	c.work = c.filterShare
	for range threads {
		c.sweeps = append(c.sweeps, newSweep(chain, shape, plain))
	}
	for range depth {
		c.results = append(c.results, unsafeslice.Aligned[byte](batch*shape.Pixels()))
	}
	return c, nil
}

func (c *cpuStage) Ring() pipeline.Ring { return c.ring }

func (c *cpuStage) steps() []pipeline.Step {
	return []pipeline.Step{{Engine: pipeline.Compute, Do: cuda.Marked("filter: compute", func(slot *pipeline.Slot) error {
		c.filter(c.result(slot), slot.Frames.Pixels)
		return nil
	})}}
}

func (c *cpuStage) filterNow(pixels []byte) ([]byte, error) {
	c.filter(c.results[0], pixels)
	return c.results[0][:len(pixels)], nil
}

func (c *cpuStage) filter(out, input []byte) {
	c.out, c.input = out, input
	c.team.Run(c.work)
}

func (c *cpuStage) filterShare(member int) {
	rows := c.shape.Rows
	first, end := c.team.Share(member, len(c.input)/c.shape.Cols)
	for top := first / rows * rows; top < end; top += rows {
		at := top * c.shape.Cols
		c.sweeps[member].run(c.out[at:], c.input[at:], max(first-top, 0), min(end-top, rows))
	}
}

func (c *cpuStage) result(slot *pipeline.Slot) []byte {
	return c.results[slot.Index][:len(slot.Frames.Pixels)]
}

func (c *cpuStage) Close() error {
	c.team.Close()
	return nil
}
