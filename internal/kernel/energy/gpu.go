package energy

import (
	_ "embed"

	"github.com/sluice-xray/sluice/frame"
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
	raw, followed, out                cuda.Pointer
	pixels, frames, stride, stageBits uint32
	full, fullStaged, wholeBytes      uint32
	photon, step                      float32
	_                                 uint32
}

// gpu is the CUDA back end.
type gpu struct {
	*offload.Engine
	*drafter  // or nil
	table     *Table
	download  offload.Part
	kernel    cuda.Kernel
	follower  *follow.GPU  // or nil
	values    cuda.Pointer // of a followed batch
	constants []*planes    // of each frame of the batch
	uploaded  map[*planes][2]cuda.Pointer
	arguments gpuArguments // a launch copies them
	launch    cuda.Arguments
}

func newGPU(t *Table, plan offload.Plan) (*gpu, error) {
	g := &gpu{table: t, uploaded: map[*planes][2]cuda.Pointer{}}
	g.launch = cuda.ArgumentsAt(&g.arguments)
	_, err := offload.Start(plan, func(s *offload.Setup) {
		g.Engine, g.kernel = s.Engine, s.Kernel(ptx, "convert", blockThreads)
		g.arguments = gpuArguments{
			switched: s.Memory(4 * t.pixels), counts: s.Memory(8 * (Overflow + 1)),
			pixels: uint32(t.pixels), stride: uint32(t.stride), stageBits: t.stageBits, photon: t.photon, step: t.step, full: t.full, fullStaged: t.fullStaged,
		}
		if t.values != frame.Float32 {
			g.arguments.wholeBytes = uint32(t.values.Size())
		}
		if t.Drafting {
			g.drafter = newDrafter(s, t.values.Size())
		}
		if g.download = g.DownloadOutput; t.Keeper != nil {
			g.download = g.withSamples(t.Keeper.OnGPU(s))
		}
		if t.followed != nil {
			g.follower, g.values = follow.NewGPU(s, *t.followed), s.Memory(4*plan.Batch*t.pixels)
		}
	})
	return g, err
}

func (g *gpu) Steps() []pipeline.Step {
	return g.follower.Logging(g.Engine.Steps(g.convert, g.download))
}

// withSamples adds their download to a Keeper's.
func (g *gpu) withSamples(download offload.Part) offload.Part {
	size, sample := g.table.values.Size(), g.table.Sample
	return func(batch *pipeline.Slot) error {
		err := download(batch)
		for i := 0; err == nil && sample != nil && i < batch.Frames.Len(); i++ {
			span := sample(batch.First + i)
			err = g.DownloadPart(batch, i, size*span.Start, size*span.End)
		}
		return err
	}
}

// convert has a launch for each stretch of frames with the same constants.
func (g *gpu) convert(batch *pipeline.Slot) (err error) {
	if g.constants, err = g.table.planesOf(g.constants[:0], batch.Frames.Meta); err != nil {
		return err
	}
	if g.follower != nil {
		if err := g.follower.Launch(batch, follow.Target{Values: g.values, Pitch: int32(g.follower.Shape.Cols), Absent: follow.NaNBits}); err != nil {
			return err
		}
	}
	for a, first, end := &g.arguments, 0, 1; first < len(g.constants); end++ {
		if end < len(g.constants) && g.constants[end] == g.constants[first] {
			continue
		}
		on, err := g.upload(g.constants[first])
		if err != nil {
			return err
		}
		a.pedestal, a.gain, a.frames = on[0], on[1], uint32(end-first)
		a.raw, a.out = g.Frames(batch)+cuda.Pointer(first*g.FrameBytes), g.Target(batch.Index)+cuda.Pointer(first*g.OutBytes)
		if g.follower != nil {
			a.followed = g.values + cuda.Pointer(4*first*g.table.pixels)
		}
		if err := g.Kernels.Launch(g.kernel, (int(a.pixels)+blockThreads-1)/blockThreads, g.launch); err != nil {
			return err
		}
		first = end
	}
	return g.draft(batch)
}

// upload returns where a pedestal and its gains are on the GPU.
func (g *gpu) upload(p *planes) (on [2]cuda.Pointer, err error) {
	on, done := g.uploaded[p]
	if done {
		return on, nil
	}
	for i, values := range [][]float32{p.pedestal, p.gain} {
		if on[i], err = g.Device.Alloc(4 * len(values)); err == nil {
			err = g.Kernels.Put(on[i], unsafeslice.Bytes(values))
		}
		if err != nil {
			return on, err
		}
	}
	g.uploaded[p] = on
	return on, nil
}

func (g *gpu) Totals() (counts []int64, switched []uint32, err error) {
	if g.follower != nil {
		if err := g.follower.Finish(); err != nil {
			return nil, nil, err
		}
	}
	counts, switched = make([]int64, Overflow+1), make([]uint32, g.arguments.pixels)
	return counts, switched, g.Device.Do(func() error {
		if err := g.Kernels.Get(unsafeslice.Bytes(counts), g.arguments.counts); err != nil {
			return err
		}
		return g.Kernels.Get(unsafeslice.Bytes(switched), g.arguments.switched)
	})
}
