package filter

import (
	"cmp"
	_ "embed"
	"math/bits"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

//go:embed chain.ptx
var ptx []byte

// Launch is a way to run a chain on the GPU.
type Launch string

// The ways. sluice bench filter times both.
const (
	Fused Launch = "fused" // one kernel for up to 8 steps
	Graph Launch = "graph" // a kernel for each step, captured as one CUDA graph

	DefaultLaunch = Fused
)

// These follow chain.cu.
const (
	blockThreads = 256
	tileRows     = 64
	insideCols   = 240
	fusedSteps   = 8
)

// gpuDepth has two slots more than other stages, since both copy engines must
// be kept busy.
const gpuDepth = offload.Depth + 2

// gpuArguments mirrors Arguments in chain.cu.
type gpuArguments struct {
	in, out                cuda.Pointer
	ops, levels            uint64
	rows, cols, rim        int32
	tilesAcross, tilesDown uint32
}

// passesOf cuts a chain into launches of so many steps.
func passesOf(chain Chain, shape frame.Shape, steps int) (passes []gpuArguments) {
	for first := 0; first < len(chain); first += steps {
		pass := gpuArguments{rows: int32(shape.Rows), cols: int32(shape.Cols)}
		for i, step := range chain[first:min(first+steps, len(chain))] {
			pass.ops |= uint64(step.Op) << (8 * i)
			pass.levels |= uint64(step.Level) << (8 * i)
			if step.Op != Threshold {
				pass.rim++
			}
		}
		insideRows := tileRows - 2*int(pass.rim)
		pass.tilesAcross, pass.tilesDown = uint32((shape.Cols+insideCols-1)/insideCols), uint32((shape.Rows+insideRows-1)/insideRows)
		passes = append(passes, pass)
	}
	return passes
}

// gpuStage is the CUDA back end. The sink reads frames where the download put them.
type gpuStage struct {
	*offload.Engine
	kernel    cuda.Kernel
	passes    []gpuArguments
	current   gpuArguments
	arguments cuda.Arguments // at current
	between   cuda.Pointer   // frames between two passes; kernels run in turn, so all slots share it
	slots     []gpuSlot
}

type gpuSlot struct {
	out  cuda.Pointer
	host []byte // pinned
	// A graph's sizes are fixed, so graph i is for up to 2^i frames. Those past
	// the end of a short batch are stale, and are not downloaded.
	graphs []cuda.Graph
}

func newGPUStage(chain Chain, shape frame.Shape, batch, depth int, launch Launch) (*gpuStage, error) {
	g := &gpuStage{passes: passesOf(chain, shape, map[Launch]int{Fused: fusedSteps, Graph: 1}[launch])}
	g.arguments = cuda.ArgumentsAt(&g.current)
	bytes := batch * shape.Pixels()
	_, err := offload.Start(offload.Plan{FrameBytes: shape.Pixels(), Batch: batch, Depth: depth}, func(s *offload.Setup) {
		g.Engine, g.kernel = s.Engine, s.Kernel(ptx, "chain", blockThreads)
		if len(g.passes) > 1 {
			g.between = s.Memory(bytes)
		}
		for range depth {
			g.slots = append(g.slots, gpuSlot{out: s.Memory(bytes), host: s.Pinned(bytes)})
		}
	})
	if err == nil && launch == Graph {
		if err = g.Device.Do(g.capture); err != nil {
			_ = g.Close()
		}
	}
	return g, err
}

func graphFor(frames int) int { return bits.Len(uint(frames - 1)) }

func (g *gpuStage) capture() error {
	for slot := range g.slots {
		for i := range graphFor(g.Batch) + 1 {
			graph, err := g.Device.Capture(g.Kernels, func() error { return g.queuePasses(slot, min(1<<i, g.Batch)) })
			if err != nil {
				return err
			}
			g.slots[slot].graphs = append(g.slots[slot].graphs, graph)
		}
	}
	return nil
}

// queuePasses writes to two buffers in turn, ending with the slot's own.
func (g *gpuStage) queuePasses(slot, frames int) error {
	from, targets := g.Input(slot), [2]cuda.Pointer{g.between, g.slots[slot].out}
	for i, pass := range g.passes {
		pass.in, pass.out = from, targets[(len(g.passes)-i)%2]
		g.current, from = pass, pass.out
		if err := g.Kernels.Launch(g.kernel, frames*int(pass.tilesAcross*pass.tilesDown), g.arguments); err != nil {
			return err
		}
	}
	return nil
}

func (g *gpuStage) queueChain(slot, frames int) error {
	if graphs := g.slots[slot].graphs; graphs != nil {
		return g.Kernels.Replay(graphs[graphFor(frames)])
	}
	return g.queuePasses(slot, frames)
}

func (g *gpuStage) steps() []pipeline.Step {
	launch := func(slot *pipeline.Slot) error { return g.queueChain(slot.Index, slot.Frames.Len()) }
	download := func(slot *pipeline.Slot) error { return g.Downloads.Download(g.result(slot), g.slots[slot.Index].out) }
	return g.Steps(cuda.Marked("filter: launch", launch), cuda.Marked("filter: download", download))
}

func (g *gpuStage) result(slot *pipeline.Slot) []byte {
	return g.slots[slot.Index].host[:len(slot.Frames.Pixels)]
}

func (g *gpuStage) filterNow(pixels []byte) ([]byte, error) {
	result := g.slots[0].host[:len(pixels)]
	return result, g.Device.Do(func() error {
		return cmp.Or(g.Kernels.Upload(g.Input(0), pixels), g.queueChain(0, len(pixels)/g.FrameBytes),
			g.Kernels.Download(result, g.slots[0].out), g.Kernels.Wait())
	})
}

func (g *gpuStage) repeatKernels(times int) error {
	return g.Device.Do(func() (err error) {
		for i := range times {
			err = cmp.Or(err, g.queueChain(i%len(g.slots), g.Batch))
		}
		return cmp.Or(err, g.Kernels.Wait())
	})
}
