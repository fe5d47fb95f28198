package finder

import (
	"unsafe"

	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// gpuTap is a Tap on the GPU.
type gpuTap struct {
	launch   func(*pipeline.Slot, FramesOnGPU) error
	download offload.Part
	// With larger windows, a launch of its own finds the peaks.
	findPeaks  cuda.Kernel
	peakBlocks int
	peakBits   []cuda.Pointer // by slot
	peaks      *gpuArguments
	peakLaunch cuda.Arguments
}

func (g *GPU) startTap(s *offload.Setup, tap Tap, start State) {
	t := new(gpuTap)
	t.launch, t.download = tap.OnGPU(s)
	g.findBlocks = leaveRoom(g.findBlocks)
	if g.tap = t; g.rule.Size == 3 {
		return
	}
	shape, countBytes := g.rule.Shape, g.Batch*int(unsafe.Sizeof(Counts{}))
	t.findPeaks = s.Kernel(ptx, "followed3", findThreads)
	t.peaks = &gpuArguments{rows: int32(shape.Rows), cols: int32(shape.Cols), factors: g.rule.forPeaks().factors(), gate: s.Copy(unsafeslice.Bytes(start.firstGate())),
		rowStarts: s.Memory(4 * g.Batch * shape.Rows), frameStarts: s.Memory(4 * g.Batch),
		hitMap: s.Memory(4 * shape.Pixels()), counts: s.Memory(countBytes), hostCounts: s.Memory(countBytes)}
	for range g.Depth {
		t.peakBits = append(t.peakBits, s.Memory(4*g.Batch*shape.Rows*ceilDiv(shape.Cols, warp)))
	}
	t.peakBlocks, t.peakLaunch = leaveRoom(s.ResidentBlocks(t.findPeaks)), cuda.ArgumentsAt(t.peaks)
}

// leaveRoom shrinks a cooperative launch, which would otherwise wait until the Tap's kernels had left the whole card.
func leaveRoom(blocks int) int { return ceilDiv(3*blocks, 4) }

// launchTapped is launch, and then the Tap's.
func (g *GPU) launchTapped(slot *pipeline.Slot) error {
	if err := g.launch(slot); err != nil {
		return err
	}
	t, a := g.tap, &g.slots[slot.Index].arguments
	if t.peaks != nil {
		t.peaks.values, t.peaks.frames, t.peaks.hitBits = a.values, a.frames, t.peakBits[slot.Index]
		a = t.peaks
		if err := g.Kernels.LaunchCooperative(t.findPeaks, min(rowBlocks(a), t.peakBlocks), t.peakLaunch); err != nil {
			return err
		}
	}
	return t.launch(slot, FramesOnGPU{a.values, a.hitBits, even(g.rule.Shape.Cols)})
}

func (g *GPU) downloadTapped(slot *pipeline.Slot) error {
	if s := g.slots[slot.Index]; g.countsOnly {
		s.result = Result{Counts: s.counts(slot.Frames.Len())}
	} else if err := g.download(slot); err != nil {
		return err
	}
	return g.tap.download(slot)
}
