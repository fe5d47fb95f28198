package finder

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/sluice-xray/sluice/internal/cuda"
	"github.com/sluice-xray/sluice/internal/offload"
	"github.com/sluice-xray/sluice/internal/pipeline"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
)

// GPU is the CUDA back end. The host reads results where the download put them.
type GPU struct {
	*offload.Engine
	rule Rule

	find, count, scan, gather cuda.Kernel
	findBlocks                int

	shared   gpuArguments // what every batch has in common
	outWords int          // in a slot's buffer on the GPU
	slots    []*gpuSlot
	done     int  // frames submitted
	replay   bool // launch the kernels as graphs
	graphs   map[graphKey]cuda.Graph
	recorder cuda.Stream // of graphs, since other threads wait for events on Kernels
}

type gpuSlot struct {
	arguments gpuArguments
	launch    cuda.Arguments
	counts    []byte // pinned; the scan kernel writes them
	host      []byte // pinned
	result    Result
}

// gpuLimits makes a large card behave as a small one, for tests.
type gpuLimits struct{ blocks, outWords int }

// NewGPU returns the CUDA back end for a run of so many frames, in batches.
func NewGPU(rule Rule, start State, frames, batch int) (*GPU, error) {
	return newGPU(rule, start, batch, offload.Slots(frames, batch, offload.Depth), gpuLimits{})
}

func newGPU(rule Rule, start State, batch, depth int, limits gpuLimits) (*GPU, error) {
	// A word for each pixel holds the standard run at 9×9. More goes out in several passes.
	g := &GPU{rule: rule, outWords: cmp.Or(limits.outWords, batch*(rule.Shape.Pixels()+HeaderBytes/4))}
	plan := offload.Plan{FrameBytes: rule.pixelBytes() * rule.Shape.Pixels(), Batch: batch, Depth: depth}
	_, err := offload.Start(plan, func(s *offload.Setup) {
		g.Engine = s.Engine
		g.find, g.gather = s.Kernel(ptx, fmt.Sprint("find", rule.Size), findThreads), s.Kernel(ptx, fmt.Sprint("gather", rule.Size), rowThreads)
		g.count, g.scan = s.Kernel(ptx, "count_rows", rowThreads), s.Kernel(ptx, "scan", scanThreads)
		resident := s.ResidentBlocks(g.find)
		g.findBlocks = min(cmp.Or(limits.blocks, resident), resident, g.rowWords()*ceilDiv(rule.Shape.Rows, tileRows))
		g.allocate(s, start)
	})
	if err != nil {
		return nil, err
	}
	return g, nil
}

func (g *GPU) rowWords() int { return ceilDiv(g.rule.Shape.Cols, warp) }

func (g *GPU) allocate(s *offload.Setup, start State) {
	rule, pixels := g.rule, g.rule.Shape.Pixels()
	plane := func(values []float32) cuda.Pointer { return s.Copy(unsafeslice.Bytes(values)) }
	bitPlane, countBytes := 4*rule.Shape.Rows*g.rowWords(), g.Batch*int(unsafe.Sizeof(Counts{}))
	g.shared = gpuArguments{
		base: plane(start.Base), offset: plane(start.Offset), variance: plane(start.Variance),
		hitMap: s.Memory(4 * pixels), seen: s.Memory(bitPlane), updateBits: s.Memory(g.Batch * bitPlane), counts: s.Memory(countBytes),
		rows: int32(rule.Shape.Rows), cols: int32(rule.Shape.Cols), groupRows: int32(rule.Group.Rows), groupCols: int32(rule.Group.Cols),
		period: int32(rule.Period), largest: uint32(rule.Largest), factors: rule.factors(),
	}
	if g.shared.gate = g.shared.variance; start.Gate != nil {
		g.shared.gate = plane(start.Gate)
	}
	if rule.Step != 0 {
		g.shared.floatFrames = 1
	}
	if rule.Recover {
		g.shared.recover = 1
	}
	if rule.Float {
		g.shared.floatValues = 1
	}
	for i := range g.Depth {
		slot := &gpuSlot{arguments: g.shared, counts: s.Pinned(countBytes)}
		a := &slot.arguments
		a.raw, a.values, a.out, a.hostCounts = g.Input(i), s.Memory(4*g.Batch*pixels), s.Memory(4*g.outWords), s.Mapped(slot.counts)
		a.hitBits, a.rowStarts = s.Memory(g.Batch*bitPlane), s.Memory(4*(g.Batch*rule.Shape.Rows+1))
		// Enough for the standard run, so that pinning seldom stalls a run.
		slot.host = s.Pinned(g.Batch * (HeaderBytes + pixels*rule.recordBytes()/(48+6*rule.Size)))
		slot.launch = cuda.ArgumentsAt(a)
		g.slots = append(g.slots, slot)
	}
}

// Result implements Stage.
func (g *GPU) Result(slot *pipeline.Slot) Result { return g.slots[slot.Index].result }

// State implements Stage.
func (g *GPU) State() (State, error) {
	pixels := g.rule.Shape.Pixels()
	s := State{Hits: make([]uint32, pixels)}
	err := g.Device.Do(func() error {
		err := g.Kernels.Get(unsafeslice.Bytes(s.Hits), g.shared.hitMap)
		plane := func(from cuda.Pointer) []float32 {
			values := make([]float32, pixels)
			err = cmp.Or(err, g.Kernels.Get(unsafeslice.Bytes(values), from))
			return values
		}
		s.Base, s.Offset, s.Variance = plane(g.shared.base), plane(g.shared.offset), plane(g.shared.variance)
		if g.shared.gate != g.shared.variance {
			s.Gate = plane(g.shared.gate)
		}
		return err
	})
	return s, err
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
