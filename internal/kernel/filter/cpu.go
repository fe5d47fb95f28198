package filter

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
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

// keptRows is how many rows of a step the next one reads at a time.
const keptRows = 3

// sweep takes rows through the whole chain in one pass. Between two steps it
// keeps only the last rows, so they never leave the cache.
type sweep struct {
	kernels
	chain Chain
	shape frame.Shape
	kept  [][keptRows]keptRow // for each step but the last, by y modulo keptRows
	input []byte
}

type keptRow struct {
	y      int
	pixels []byte
}

func sweepBytes(chain Chain, shape frame.Shape) int {
	return (len(chain) - 1) * min(keptRows, shape.Rows) * shape.Cols
}

func newSweep(chain Chain, shape frame.Shape, plain bool) *sweep {
	s := &sweep{kernels: fastKernels, chain: chain, shape: shape, kept: make([][keptRows]keptRow, len(chain)-1)}
	if plain || shape.Cols < leastFastCols {
		s.kernels = plainKernels
	}
	for step := range s.kept {
		for i := range min(keptRows, shape.Rows) {
			s.kept[step][i].pixels = unsafeslice.Aligned[byte](shape.Cols)
		}
	}
	return s
}

// run filters the rows [first, end) of one frame.
func (s *sweep) run(out, input []byte, first, end int) {
	s.input = input
	for step := range s.kept {
		for i := range keptRows {
			s.kept[step][i].y = -1
		}
	}
	for y := first; y < end; y++ {
		s.makeRow(len(s.chain)-1, y, out[y*s.shape.Cols:][:s.shape.Cols])
	}
}

// inputRow returns a row of what a step reads. Rows are wanted from the top
// down, so none is made twice.
func (s *sweep) inputRow(step, y int) []byte {
	if step == 0 {
		return s.input[y*s.shape.Cols:][:s.shape.Cols]
	}
	kept := &s.kept[step-1][uint(y)%keptRows]
	if kept.y != y {
		kept.y = y
		s.makeRow(step-1, y, kept.pixels)
	}
	return kept.pixels
}

func (s *sweep) makeRow(step, y int, out []byte) {
	op, kernel := s.chain[step].Op, s.blur
	switch op {
	case Threshold:
		s.threshold(out, s.inputRow(step, y), s.chain[step].Level)
		return
	case Sobel:
		kernel = s.sobel
	}
	above, row, below := s.inputRow(step, max(y-1, 0)), s.inputRow(step, y), s.inputRow(step, min(y+1, s.shape.Rows-1))
	kernel(out, above, row, below)
	last := len(out) - 1
	out[0], out[last] = edgePixel(op, 0, above, row, below), edgePixel(op, last, above, row, below)
}
