package filter

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// cpu gives each thread a range of a batch's rows. Threads make the rows around
// their range for themselves, so none waits for another.
type cpu struct {
	*offload.Host
	shape  frame.Shape
	sweeps []*sweep
}

func newCPU(chain Chain, shape frame.Shape, plan offload.Plan, threads int, plain bool) (*cpu, error) {
	threads = min(threads, plan.Batch*shape.Rows)
	what := fmt.Sprintf("filtering batches of %s on %s", words.Count(plan.Batch, "frame"), words.Count(threads, "thread"))
	if err := hostmem.Check(what, 2*plan.Depth*plan.Batch*shape.Pixels()+threads*sweepBytes(chain, shape)); err != nil {
		return nil, fmt.Errorf("%w; give a smaller %w or fewer %w", err, option.Named("batch"), option.Named("threads"))
	}
	c := &cpu{Host: offload.NewHost(plan, threads, offload.Kernels(plain)), shape: shape}
	for range threads {
		c.sweeps = append(c.sweeps, newSweep(chain, shape, plain))
	}
	return c, nil
}

func (c *cpu) Steps() []pipeline.Step {
	return []pipeline.Step{{Engine: pipeline.Compute, Do: cuda.Marked("filter: compute", c.OnTeam(c.filterShare))}}
}

func (c *cpu) filterShare(member int, batch *pipeline.Slot) {
	rows, out, input := c.shape.Rows, c.Output(batch), batch.Frames.Pixels
	first, end := c.Team.Share(member, len(input)/c.shape.Cols)
	for top := first / rows * rows; top < end; top += rows {
		at := top * c.shape.Cols
		c.sweeps[member].run(out[at:], input[at:], max(first-top, 0), min(end-top, rows))
	}
}
