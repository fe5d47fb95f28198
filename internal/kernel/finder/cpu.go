package finder

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// leastBandRows is the largest radius, so that a window reaches no further than
// the next band.
const leastBandRows = 4

// CPU is the back end that gives each thread a band of rows, whose pedestal then
// stays in that thread's cache.
type CPU struct {
	*offload.Host
	kernels
	rule     Rule
	factors  factors
	stride   int    // of a padded row
	state    State  // in padded rows, whose padding is masked
	masked   []bool // whether each padded row has a masked pixel
	seen     []byte // a bit for each pixel updated in this period
	fixed    bool
	common   *commonmode.Estimator
	follower *follow.CPU // or nil
	bands    []*band
	lines    [2][][]float32 // of v, from a radius above the first row, by the frame's parity
	move     func([]*band)  // the bands' limits, between batches

	// These are for a Tap.
	take        func(member int, batch *pipeline.Slot, i int, f Frame)
	kept        []*keptFrame // by their place in the batch
	countsOnly  bool         // no clusters are gathered
	taken       atomic.Int64
	detectPeaks decideKernel // nil if the hits are the peaks
	peakGate    []float32
	peakFactors factors

	results []Result // by slot
	slot    *pipeline.Slot
	work    func(member int)
	batch   frame.Batch
	result  *Result
	done    int // frames before the batch
}

// NewCPU returns the CPU back end for a caller who brings the batches. It runs
// assembly where it can, unless plain is set.
func NewCPU(rule Rule, start State, threads int, plain bool) *CPU {
	return newCPU(rule, start, 0, threads, kernelsFor(rule, plain))
}

func bandsFor(rule Rule, threads int) int { return max(1, min(threads, rule.Shape.Rows/leastBandRows)) }

func newCPU(rule Rule, start State, batch, threads int, k kernels) *CPU {
	c := &CPU{kernels: k, rule: rule, factors: rule.factors(), stride: simd.Padded(rule.Shape.Cols), fixed: start.Gate != nil}
	c.state.Hits = hostmem.Large[uint32](rule.Shape.Rows * c.stride)
	if start.Followed == nil {
		c.state.Base, c.state.Offset, c.state.Variance = c.padded(start.Base, float32(math.NaN())), c.padded(start.Offset, 0), c.padded(start.Variance, 1)
	}
	c.state.Gate = c.state.Variance
	if c.fixed {
		c.state.Gate = c.padded(start.Gate, 1)
	}
	for row := range slices.Chunk(c.state.Base, c.stride) {
		c.masked = append(c.masked, slices.ContainsFunc(row, func(base float32) bool { return math.IsNaN(float64(base)) }))
	}
	threads = bandsFor(rule, threads)
	// A thread reads several times as fast as it finds.
	c.Host = offload.NewHost(offload.Plan{Batch: batch, Depth: offload.HostDepth, Readers: (threads + 2) / 2}, threads, k.name)
	if start.Followed != nil {
		c.follower = follow.NewCPU(*start.Followed, c.Team, k.name == "go")
	} else if rule.Group != (frame.Shape{}) {
		c.common = commonmode.NewEstimator(rule.Shape, rule.Group, c.Team, k.name == "go")
	}
	c.bands, c.move, c.seen = newBands(c), balance, unsafeslice.Aligned[byte](rule.Shape.Rows*c.seenStride())
	c.work, c.results = c.workOnBand, make([]Result, c.Depth)
	return c
}

// seenStride gives each row its own cache lines, since bands end at any row.
func (c *CPU) seenStride() int { return (c.stride/8 + 63) / 64 * 64 }

func (c *CPU) seenRow(y int) []byte { return c.seen[y*c.seenStride():][:c.stride/8] }

// Steps implements Stage.
func (c *CPU) Steps() []pipeline.Step {
	return []pipeline.Step{{Engine: pipeline.Compute, Do: func(slot *pipeline.Slot) error {
		c.slot, c.batch, c.result = slot, slot.Frames, &c.results[slot.Index]
		c.taken.Store(0)
		c.Team.Run(c.work)
		c.done += c.batch.Len()
		c.move(c.bands)
		return nil
	}}}
}

func (c *CPU) workOnBand(member int) {
	b := c.bands[member]
	b.out, b.counts, b.late = b.out[:0], b.counts[:0], b.late[:0]
	start := time.Now()
	b.layLines()
	if c.follower != nil {
		c.follower.Each(member, c.batch.Pixels, b.visit)
	} else {
		for i := range c.batch.Len() {
			b.find(c.batch.Frame(i), c.done+i)
		}
		b.worked += time.Since(start)
	}
	if len(c.bands) == 1 {
		c.result.Data, b.out = b.out, c.result.Data
		c.result.Counts, b.counts = b.counts, c.result.Counts
		return
	}
	c.Team.Meet(member)
	if member == 0 {
		c.sizeResult()
	}
	c.Team.Meet(member)
	if !c.countsOnly {
		c.place(member)
	}
	if c.take != nil {
		c.shareFrames(member)
	}
}

// linesOf returns those of the frame at a position of the run.
func (c *CPU) linesOf(position int) [][]float32 {
	if c.take != nil {
		return c.kept[position-c.done].lines
	}
	return c.lines[position%2]
}

func (c *CPU) sizeResult() {
	c.result.Counts = append(c.result.Counts[:0], c.bands[0].counts...)
	size, counts := 0, c.result.Counts
	for member, b := range c.bands {
		size += len(b.out)
		for i := 0; member > 0 && i < len(counts); i++ {
			counts[i].add(b.counts[i])
		}
	}
	if size > cap(c.result.Data) {
		c.result.Data = make([]byte, size+size/8)
	}
	c.result.Data = c.result.Data[:size]
}

// place copies a band's records to where they belong among the other bands'.
func (c *CPU) place(member int) {
	records, frameStart := c.bands[member].out, 0
	for i, total := range c.result.Counts {
		at := frameStart
		for _, above := range c.bands[:member] {
			at += above.outBytes(i)
		}
		size := c.bands[member].outBytes(i)
		early := size - c.bands[member].late[i]
		at += copy(c.result.Data[at:], records[early:size])
		copy(c.result.Data[at:], records[:early])
		records, frameStart = records[size:], frameStart+HeaderBytes+int(total.Clusters)*c.rule.recordBytes()
	}
}

func (c *Counts) add(other Counts) {
	c.Clusters += other.Clusters
	c.Updated += other.Updated
	c.Missing += other.Missing
	c.Unusable += other.Unusable
	c.Stale += other.Stale
}

// Result implements Stage.
func (c *CPU) Result(slot *pipeline.Slot) Result { return c.results[slot.Index] }

// eachRow shares the frame's rows among all cores.
func (c *CPU) eachRow(do func(y int)) {
	cols := c.rule.Shape.Cols
	parallel.Split(c.rule.Shape.Pixels(), func(first, end int) {
		for y := ceilDiv(first, cols); y < ceilDiv(end, cols); y++ {
			do(y)
		}
	})
}

func (c *CPU) padded(plane []float32, padding float32) []float32 {
	cols, rows := c.rule.Shape.Cols, hostmem.Large[float32](c.rule.Shape.Rows*c.stride)
	c.eachRow(func(y int) {
		row := rows[y*c.stride:][:c.stride]
		for x := copy(row, plane[y*cols:][:cols]); x < c.stride; x++ {
			row[x] = padding
		}
	})
	return rows
}

func unpadded[T float32 | uint32](c *CPU, rows []T) []T {
	cols, plane := c.rule.Shape.Cols, hostmem.Large[T](c.rule.Shape.Pixels())
	c.eachRow(func(y int) { copy(plane[y*cols:][:cols], rows[y*c.stride:]) })
	return plane
}

// State implements Stage.
func (c *CPU) State() (State, error) {
	if c.follower != nil {
		return State{Hits: unpadded(c, c.state.Hits)}, c.follower.Finish()
	}
	s := State{Base: unpadded(c, c.state.Base), Offset: unpadded(c, c.state.Offset), Variance: unpadded(c, c.state.Variance), Hits: unpadded(c, c.state.Hits)}
	if c.fixed {
		s.Gate = unpadded(c, c.state.Gate)
	}
	return s, nil
}

// SetSigma changes Rule.Sigma between two batches.
func (c *CPU) SetSigma(sigma float64) {
	c.rule.Sigma = sigma
	c.factors = c.rule.factors()
}

// RenewGate sets a fixed threshold from the present variance, between two batches.
func (c *CPU) RenewGate() { copy(c.state.Gate, c.state.Variance) }
