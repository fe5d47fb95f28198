package hist

import (
	_ "embed"
	"fmt"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/wire"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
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
	around    func(*pipeline.Slot, offload.Part) error
	follower  *follow.GPU // or nil
	values    follow.Target
	bytes     int
	pieces    [2][]byte // pinned: one is visited while the other is downloaded
}

func newGPU(src frame.Source, c Config, batch int) (_ *gpu, err error) {
	info, pixels := src.Info(), len(c.Masked)
	g, plan := &gpu{bytes: 4 * pixels * c.Bins, around: c.Around}, offload.NewPlan(info, batch, gpuDepth)
	plan.Resident, plan.Eager = pipeline.IsResident(src), true
	switch {
	case info.Type != frame.Uint16 || plan.Resident:
	case c.Base != nil:
		plan.Baseline = wire.Baseline(c.Base)
	case info.Frames >= 3 && pipeline.StreamOf(src) == nil:
		if plan.Baseline, err = wire.Learn(src); err != nil {
			return nil, err
		}
	}
	_, err = offload.Start(plan, func(s *offload.Setup) {
		g.Engine = s.Engine
		g.arguments = gpuArguments{
			counts: s.Memory(g.bytes), outside: s.Memory(int(unsafe.Sizeof(Outside{}))),
			masked: s.Copy(unsafe.Slice((*byte)(unsafe.Pointer(&c.Masked[0])), pixels)),
			lo:     c.Lo, hi: c.Hi, bins: int32(c.Bins), pixels: int32(pixels), largest: uint32(info.Detector.LargestValue()), weight: c.Weight,
		}
		kind := "raw_" + info.Type
		if a := &g.arguments; c.Followed != nil {
			kind, g.follower = "raw_"+frame.Float32, follow.NewGPU(s, *c.Followed)
			g.values = follow.Target{Values: s.Memory(4 * batch * pixels), Pitch: int32(info.Shape.Cols), Absent: follow.NaNBits}
		} else if c.Base != nil {
			kind = "track_" + info.Type
			a.base, a.gate, a.offset = s.Copy(unsafeslice.Bytes(c.Base)), s.Copy(unsafeslice.Bytes(c.Gate)), s.Copy(unsafeslice.Bytes(c.Offset))
		}
		g.kernel, g.launch = s.Kernel(ptx, string(kind), gpuThreads), cuda.ArgumentsAt(&g.arguments)
		for i := range g.pieces {
			g.pieces[i] = s.Pinned(min(g.bytes, 4*pieceCounts))
		}
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", hostmem.NameHistogram(info.Shape.Rows, info.Shape.Cols, c.Bins), err)
	}
	return g, nil
}

func (g *gpu) Ring() pipeline.Ring {
	// A Fill that was stopped leaves batches queued, which count and still need their slots.
	_ = g.Device.Do(g.Kernels.Wait) // the next batch meets any error again
	return g.Engine.Ring()
}

func (g *gpu) Steps() []pipeline.Step {
	blocks := min(blocksPerMultiprocessor*g.Device.Multiprocessors, (int(g.arguments.pixels)+gpuThreads-1)/gpuThreads)
	add := func(slot *pipeline.Slot) error {
		g.arguments.frames, g.arguments.frameCount = g.Frames(slot), int32(slot.Frames.Len())
		if g.follower != nil {
			g.arguments.frames = g.values.Values
			if err := g.follower.Launch(slot, g.values); err != nil {
				return err
			}
		}
		return g.Kernels.Launch(g.kernel, blocks, g.launch)
	}
	return g.follower.Logging(g.Engine.Steps(func(slot *pipeline.Slot) error { return g.around(slot, add) }, nil))
}

func (g *gpu) Finish() error { return g.follower.Finish() }

func (g *gpu) ReadOut(visit func([]uint32) error) (total Outside, err error) {
	err = g.Device.Do(func() error {
		// This also waits for the batches that are queued.
		if err := g.Kernels.Get(unsafe.Slice((*byte)(unsafe.Pointer(&total)), unsafe.Sizeof(total)), g.arguments.outside); err != nil {
			return err
		}
		defer func() { _ = g.Downloads.Wait() }() // a failed visit leaves a download under way
		var arrived []byte
		for first, turn := 0, 0; first < g.bytes; turn++ {
			next := g.pieces[turn%2][:min(len(g.pieces[0]), g.bytes-first)]
			if err := g.Downloads.Download(next, g.arguments.counts+cuda.Pointer(first)); err != nil {
				return err
			}
			if arrived != nil {
				if err := visit(unsafeslice.As[uint32](arrived)); err != nil {
					return err
				}
			}
			if err := g.Downloads.Wait(); err != nil {
				return err
			}
			arrived, first = next, first+len(next)
		}
		return visit(unsafeslice.As[uint32](arrived))
	})
	return total, err
}
