package finder

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/commonmode"
	"github.com/sluice-xray/sluice/internal/hostmem"
	"github.com/sluice-xray/sluice/internal/pipeline"
	"github.com/sluice-xray/sluice/internal/simd"
	"github.com/sluice-xray/sluice/internal/team"
)

// leastBandRows is the largest radius, so that a window reaches no further than
// the next band.
const leastBandRows = 4

// CPU is the back end that gives each thread a band of rows.
type CPU struct {
	kernels
	rule    Rule
	factors factors
	stride  int    // of a padded row
	state   State  // in padded rows, whose padding is masked
	masked  []bool // whether each padded row has a masked pixel
	fixed   bool
	common  *commonmode.Estimator
	team    *team.Team
	bands   []*band

	results []Result // by slot
	work    func(member int)
	batch   frame.Batch
	result  *Result
	done    int // frames before the batch
}

// NewCPU returns the CPU back end, in assembly where that runs unless plain is set.
func NewCPU(rule Rule, start State, threads int, plain bool) *CPU {
	if plain {
		return newCPU(rule, start, threads, plainKernels(rule))
	}
	return newCPU(rule, start, threads, fastestKernels(rule))
}

func newCPU(rule Rule, start State, threads int, k kernels) *CPU {
	c := &CPU{kernels: k, rule: rule, factors: rule.factors(), stride: simd.Padded(rule.Shape.Cols), fixed: start.Gate != nil}
	c.state = State{
		Base: c.padded(start.Base, float32(math.NaN())), Offset: c.padded(start.Offset, 0), Variance: c.padded(start.Variance, 1),
		Hits: hostmem.Large[uint32](rule.Shape.Rows * c.stride),
	}
	if c.state.Gate = c.state.Variance; c.fixed {
		c.state.Gate = c.padded(start.Gate, 1)
	}
	for row := range slices.Chunk(c.state.Base, c.stride) {
		c.masked = append(c.masked, slices.ContainsFunc(row, func(base float32) bool { return math.IsNaN(float64(base)) }))
	}
	c.team = team.New(max(1, min(threads, rule.Shape.Rows/leastBandRows)))
	if rule.Group != (frame.Shape{}) {
		c.common = commonmode.NewEstimator(rule.Shape, rule.Group, c.team, k.name == "go")
	}
	c.bands = newBands(c)
	c.work = c.workOnBand
	c.results = make([]Result, c.Ring().Depth)
	return c
}

func (c *CPU) padded(plane []float32, padding float32) []float32 {
	cols, rows := c.rule.Shape.Cols, hostmem.Large[float32](c.rule.Shape.Rows*c.stride)
	for y := range c.rule.Shape.Rows {
		row := rows[y*c.stride:][:c.stride]
		for x := copy(row, plane[y*cols:][:cols]); x < c.stride; x++ {
			row[x] = padding
		}
	}
	return rows
}

func unpadded[T any](c *CPU, rows []T) []T {
	plane := make([]T, 0, c.rule.Shape.Pixels())
	for row := range slices.Chunk(rows, c.stride) {
		plane = append(plane, row[:c.rule.Shape.Cols]...)
	}
	return plane
}

// Kernels names the instructions in use: "go", "avx2" or "avx512".
func (c *CPU) Kernels() string { return c.name }

// Threads returns the number of bands, which a short frame limits.
func (c *CPU) Threads() int { return len(c.bands) }

// Ring implements Stage.
func (c *CPU) Ring() pipeline.Ring {
	// A thread reads several times as fast as it finds.
	return pipeline.Ring{Depth: 4, Readers: (len(c.bands) + 2) / 2}
}

// Steps implements Stage.
func (c *CPU) Steps() []pipeline.Step {
	return []pipeline.Step{{Engine: pipeline.Compute, Do: func(slot *pipeline.Slot) error {
		c.batch, c.result = slot.Frames, &c.results[slot.Index]
		c.team.Run(c.work)
		c.done += c.batch.Len()
		return nil
	}}}
}

func (c *CPU) workOnBand(member int) {
	b := c.bands[member]
	b.out, b.counts = b.out[:0], b.counts[:0]
	for i := range c.batch.Len() {
		b.find(c.batch.Frame(i), c.done+i)
	}
	if len(c.bands) == 1 {
		c.result.Data, b.out = b.out, c.result.Data
		c.result.Counts, b.counts = b.counts, c.result.Counts
		return
	}
	c.team.Meet(member)
	if member == 0 {
		c.sizeResult()
	}
	c.team.Meet(member)
	c.place(member)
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
		copy(c.result.Data[at:], records[:size])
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

// State implements Stage.
func (c *CPU) State() (State, error) {
	s := State{Base: unpadded(c, c.state.Base), Offset: unpadded(c, c.state.Offset),
		Variance: unpadded(c, c.state.Variance), Hits: unpadded(c, c.state.Hits)}
	if c.fixed {
		s.Gate = unpadded(c, c.state.Gate)
	}
	return s, nil
}

// Close implements Stage.
func (c *CPU) Close() error {
	c.team.Close()
	return nil
}
