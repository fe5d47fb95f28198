package energy

import (
	"cmp"
	_ "embed"

	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

//go:embed energy.ptx
var ptx []byte

const blockThreads = 256 // THREADS in energy.cu

// gpuArguments mirrors Arguments in energy.cu.
type gpuArguments struct {
	pedestal, gain, switched, counts  cuda.Pointer
	raw, out                          cuda.Pointer
	pixels, frames, stride, stageBits uint32
	photon                            float32
}

// gpuStage is the CUDA back end. The sink reads frames where the download put them.
type gpuStage struct {
	*offload.Engine
	kernel cuda.Kernel
	shared gpuArguments // what every batch has in common
	slots  []*gpuSlot
}

type gpuSlot struct {
	arguments gpuArguments
	launch    cuda.Arguments
	host      []byte // pinned
}

func newGPUStage(t *table, frames, batch int) (*gpuStage, error) {
	g := &gpuStage{}
	plan := offload.Plan{FrameBytes: 2 * t.pixels, Batch: batch, Depth: offload.Slots(frames, batch, offload.Depth)}
	_, err := offload.Start(plan, func(s *offload.Setup) {
		g.Engine, g.kernel = s.Engine, s.Kernel(ptx, "convert", blockThreads)
		g.shared = gpuArguments{
			pedestal: s.Copy(unsafeslice.Bytes(t.pedestal)), gain: s.Copy(unsafeslice.Bytes(t.gain)),
			switched: s.Memory(4 * t.pixels), counts: s.Memory(8 * causes),
			pixels: uint32(t.pixels), stride: uint32(t.stride), stageBits: t.stageBits, photon: t.photon,
		}
		for i := range plan.Depth {
			slot := &gpuSlot{arguments: g.shared, host: s.Pinned(4 * batch * t.pixels)}
			slot.arguments.raw, slot.arguments.out = g.Input(i), s.Memory(4*batch*t.pixels)
			slot.launch = cuda.ArgumentsAt(&slot.arguments)
			g.slots = append(g.slots, slot)
		}
	})
	return g, err
}

func (g *gpuStage) steps() []pipeline.Step {
	launch := func(slot *pipeline.Slot) error {
		s := g.slots[slot.Index]
		s.arguments.frames = uint32(slot.Frames.Len())
		return g.Kernels.Launch(g.kernel, (int(g.shared.pixels)+blockThreads-1)/blockThreads, s.launch)
	}
	download := func(slot *pipeline.Slot) error {
		return g.Downloads.Download(g.result(slot), g.slots[slot.Index].arguments.out)
	}
	return g.Steps(launch, download)
}

func (g *gpuStage) result(slot *pipeline.Slot) []byte {
	return g.slots[slot.Index].host[:4*slot.Frames.Len()*int(g.shared.pixels)]
}

func (g *gpuStage) totals() (counts []int64, switched []uint32, err error) {
	counts, switched = make([]int64, causes), make([]uint32, g.shared.pixels)
	err = g.Device.Do(func() error {
		return cmp.Or(g.Kernels.Get(unsafeslice.Bytes(counts), g.shared.counts), g.Kernels.Get(unsafeslice.Bytes(switched), g.shared.switched))
	})
	return counts, switched, err
}
