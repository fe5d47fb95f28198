package hist

import (
	"cmp"
	_ "embed"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/wire"
)

//go:embed fill.ptx
var ptx []byte

const (
	gpuThreads              = 128
	blocksPerMultiprocessor = 3
	gpuDepth                = 4 // reading, uploading, counting and a spare
)

// gpuArguments mirrors Arguments in fill.cu.
type gpuArguments struct {
	frames, counts, outside, masked cuda.Pointer
	base, gate, offset              cuda.Pointer
	lo, hi                          float64
	bins, pixels, frameCount        int32
	largest                         uint32
	weight                          float32
}

// gpu is the CUDA back end. The histogram stays on the GPU until it is read out.
type gpu struct {
	*offload.Engine
	kernel    cuda.Kernel
	arguments gpuArguments
	launch    cuda.Arguments
	bytes     int
	pieces    [2][]byte // pinned: one is visited while the other is downloaded
}

func newGPU(j job, src frame.Source, batch int) (_ *gpu, err error) {
	pixels := j.info.Shape.Pixels()
	g := &gpu{bytes: 4 * pixels * j.Bins}
	plan := offload.Plan{FrameBytes: j.info.FrameBytes(), Batch: batch, Depth: offload.Slots(j.info.Frames, batch, gpuDepth), Resident: pipeline.IsResident(src), Eager: true}
	switch {
	case j.info.Type != frame.Uint16 || plan.Resident:
	case j.base != nil:
		plan.Baseline = wire.Baseline(j.base)
	case j.info.Frames >= 3 && pipeline.StreamOf(src) == nil:
		if plan.Baseline, err = wire.Learn(src); err != nil {
			return nil, err
		}
	}
	_, err = offload.Start(plan, func(s *offload.Setup) {
		g.Engine = s.Engine
		g.arguments = gpuArguments{
			counts: s.Memory(g.bytes), outside: s.Memory(int(unsafe.Sizeof(outside{}))),
			masked: s.Copy(unsafe.Slice((*byte)(unsafe.Pointer(&j.masked[0])), pixels)),
			lo:     j.Lo, hi: j.Hi, bins: int32(j.Bins), pixels: int32(pixels), largest: uint32(j.info.Detector.LargestValue()), weight: j.weight,
		}
		kind := "raw_"
		if a := &g.arguments; j.base != nil {
			kind = "track_"
			a.base, a.gate, a.offset = s.Copy(unsafeslice.Bytes(j.base)), s.Copy(unsafeslice.Bytes(j.gate)), s.Copy(unsafeslice.Bytes(j.offset))
		}
		g.kernel, g.launch = s.Kernel(ptx, kind+string(j.info.Type), gpuThreads), cuda.ArgumentsAt(&g.arguments)
		for i := range g.pieces {
			g.pieces[i] = s.Pinned(min(g.bytes, 4*pieceCounts))
		}
	})
	return g, err
}

func (g *gpu) ring() pipeline.Ring {
	// A Fill that was stopped leaves batches queued, which count and still need their slots.
	_ = g.Device.Do(g.Kernels.Wait) // the next batch meets any error again
	return g.Ring()
}

func (g *gpu) steps(count func(*pipeline.Slot, func(*pipeline.Slot) error) error) []pipeline.Step {
	blocks := min(blocksPerMultiprocessor*g.Device.Multiprocessors, (int(g.arguments.pixels)+gpuThreads-1)/gpuThreads)
	add := func(slot *pipeline.Slot) error {
		g.arguments.frames, g.arguments.frameCount = g.Frames(slot), int32(slot.Frames.Len())
		return g.Kernels.Launch(g.kernel, blocks, g.launch)
	}
	return g.Steps(func(slot *pipeline.Slot) error { return count(slot, add) }, nil)
}

func (g *gpu) readOut(visit func([]uint32) error) (total outside, err error) {
	err = g.Device.Do(func() error {
		// This also waits for the batches that are queued.
		if err := g.Kernels.Get(unsafe.Slice((*byte)(unsafe.Pointer(&total)), unsafe.Sizeof(total)), g.arguments.outside); err != nil {
			return err
		}
		var arrived []byte
		for first, turn := 0, 0; first < g.bytes || arrived != nil; turn++ {
			var next []byte
			var err error
			if first < g.bytes {
				next = g.pieces[turn%2][:min(len(g.pieces[0]), g.bytes-first)]
				err = g.Downloads.Download(next, g.arguments.counts+cuda.Pointer(first))
			}
			if arrived != nil && err == nil {
				err = visit(unsafeslice.As[uint32](arrived))
			}
			if err = cmp.Or(err, g.Downloads.Wait()); err != nil {
				return err
			}
			arrived, first = next, first+len(next)
		}
		return nil
	})
	return total, err
}

func (g *gpu) close() error { return g.Close() }
