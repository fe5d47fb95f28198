package energy

import (
	_ "embed"

	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

//go:embed energy.ptx
var ptx []byte

const blockThreads = 256 // THREADS in energy.cu

// gpuArguments mirrors Arguments in energy.cu.
type gpuArguments struct {
	pedestal, gain, switched, counts  cuda.Pointer
	raw, out                          cuda.Pointer
	pixels, frames, stride, stageBits uint32
	full, fullStaged, followed        uint32
	photon                            float32
}

// gpu is the CUDA back end.
type gpu struct {
	*offload.Engine
	kernel    cuda.Kernel
	follower  *follow.GPU  // or nil
	arguments gpuArguments // a launch copies them
}

func newGPU(t *Table, plan offload.Plan) (*gpu, error) {
	g := &gpu{}
	_, err := offload.Start(plan, func(s *offload.Setup) {
		g.Engine, g.kernel = s.Engine, s.Kernel(ptx, "convert", blockThreads)
		g.arguments = gpuArguments{
			pedestal: s.Copy(unsafeslice.Bytes(t.pedestal)), gain: s.Copy(unsafeslice.Bytes(t.gain)),
			switched: s.Memory(4 * t.pixels), counts: s.Memory(8 * causes),
			pixels: uint32(t.pixels), stride: uint32(t.stride), stageBits: t.stageBits, photon: t.photon, full: t.full, fullStaged: t.fullStaged,
		}
		if t.Followed != nil {
			g.follower, g.arguments.followed = follow.NewGPU(s, *t.Followed), 1
		}
	})
	return g, err
}

func (g *gpu) Steps() []pipeline.Step {
	a, launch := &g.arguments, cuda.ArgumentsAt(&g.arguments)
	return g.follower.Logging(g.Engine.Steps(func(batch *pipeline.Slot) error {
		a.raw, a.out, a.frames = g.Frames(batch), g.Target(batch.Index), uint32(batch.Frames.Len())
		if g.follower != nil {
			if err := g.follower.Launch(batch, follow.Target{Values: a.out, Pitch: int32(g.follower.Shape.Cols), Absent: follow.NaNBits}); err != nil {
				return err
			}
		}
		return g.Kernels.Launch(g.kernel, (int(a.pixels)+blockThreads-1)/blockThreads, launch)
	}, g.DownloadOutput))
}

func (g *gpu) Totals() (counts []int64, switched []uint32, err error) {
	if g.follower != nil {
		if err := g.follower.Finish(); err != nil {
			return nil, nil, err
		}
	}
	counts, switched = make([]int64, causes), make([]uint32, g.arguments.pixels)
	return counts, switched, g.Device.Do(func() error {
		if err := g.Kernels.Get(unsafeslice.Bytes(counts), g.arguments.counts); err != nil {
			return err
		}
		return g.Kernels.Get(unsafeslice.Bytes(switched), g.arguments.switched)
	})
}
