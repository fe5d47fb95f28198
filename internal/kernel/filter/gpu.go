package filter

import (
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

// GPU is the CUDA back end.
type GPU struct {
	*offload.Engine
	kernel    cuda.Kernel
	passes    []gpuArguments
	current   gpuArguments
	arguments cuda.Arguments // at current
	between   cuda.Pointer   // frames between two passes; kernels run in turn, so all slots share it
	// A graph's sizes are fixed, so a slot's graph i is for up to 2^i frames. Those
	// past the end of a short batch are stale, and are not downloaded.
	graphs [][]cuda.Graph
}

func newGPU(chain Chain, shape frame.Shape, plan offload.Plan, launch Launch) (*GPU, error) {
	g := &GPU{passes: passesOf(chain, shape, map[Launch]int{Fused: fusedSteps, Graph: 1}[launch])}
	g.arguments = cuda.ArgumentsAt(&g.current)
	_, err := offload.Start(plan, func(s *offload.Setup) {
		g.Engine, g.kernel = s.Engine, s.Kernel(ptx, "chain", blockThreads)
		if len(g.passes) > 1 {
			g.between = s.Memory(plan.Batch * plan.OutBytes)
		}
		if launch == Graph {
			s.Do(g.capture)
		}
	})
	return g, err
}

func graphFor(frames int) int { return bits.Len(uint(frames - 1)) }

func (g *GPU) capture() error {
	g.graphs = make([][]cuda.Graph, g.Depth)
	for slot := range g.graphs {
		for i := range graphFor(g.Batch) + 1 {
			graph, err := g.Device.Capture(g.Kernels, func() error { return g.queuePasses(slot, min(1<<i, g.Batch)) })
			if err != nil {
				return err
			}
			g.graphs[slot] = append(g.graphs[slot], graph)
		}
	}
	return nil
}

// queuePasses writes to two buffers in turn, ending with the slot's own.
func (g *GPU) queuePasses(slot, frames int) error {
	from, targets := g.Input(slot), [2]cuda.Pointer{g.between, g.Target(slot)}
	for i, pass := range g.passes {
		pass.in, pass.out = from, targets[(len(g.passes)-i)%2]
		g.current, from = pass, pass.out
		if err := g.Kernels.Launch(g.kernel, frames*int(pass.tilesAcross*pass.tilesDown), g.arguments); err != nil {
			return err
		}
	}
	return nil
}

// Launch queues the chain on Kernels, from a slot's Input to its Target.
func (g *GPU) Launch(batch *pipeline.Slot) error {
	if g.graphs != nil {
		return g.Kernels.Replay(g.graphs[batch.Index][graphFor(batch.Frames.Len())])
	}
	return g.queuePasses(batch.Index, batch.Frames.Len())
}

// Steps implements Stage.
func (g *GPU) Steps() []pipeline.Step {
	return g.Engine.Steps(cuda.Marked("filter: launch", g.Launch), cuda.Marked("filter: download", g.DownloadOutput))
}
