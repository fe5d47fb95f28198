package finder

import (
	"unsafe"

	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/commonmode"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// widenedBytes is how much of a result one reader widens at a time.
const widenedBytes = 512 << 10

// Steps implements Stage.
func (g *GPU) Steps() []pipeline.Step {
	launch, download := g.launch, g.download
	if g.tap != nil {
		launch, download = g.launchTapped, g.downloadTapped
	}
	steps := g.Engine.Steps(launch, download)
	last, widen := &steps[len(steps)-1], g.widen
	await := last.Do
	last.Do = func(slot *pipeline.Slot) error {
		err := await(slot)
		if s := g.slots[slot.Index]; err == nil && s.arguments.narrowFrames > 0 {
			slot.Share(pipeline.Widen, s.before[s.arguments.narrowFrames], widenedBytes/g.rule.recordBytes(), widen)
		}
		return err
	}
	return g.follower.Logging(steps)
}

func (g *GPU) launch(slot *pipeline.Slot) error {
	s, frames := g.slots[slot.Index], slot.Frames.Len()
	a := &s.arguments
	a.raw, a.now, a.spare = g.Frames(slot), g.shared.now, g.shared.spare
	a.frames, a.phase, a.outFirst, a.outEnd = int32(frames), int32(g.done%g.rule.Period), 0, uint64(g.outWords)
	a.narrowFrames, *s.tooWide() = a.frames*int32(flag(g.narrow)), 0
	if g.follower != nil {
		return g.launchFollowed(slot, s)
	}
	a.legFrames = int32(min(frames, widestHalo/g.rule.radius()))
	if a.groupRows != 0 {
		a.legFrames = 1 // a common mode needs all of a frame before any pixel is decided
	}
	a.halo = int32(even(int(a.legFrames) * g.rule.radius()))
	g.done += frames
	if legs(a)%2 == 1 {
		g.shared.now, g.shared.spare = a.spare, a.now
	}
	if g.replay {
		return g.launchGraph(s)
	}
	return g.launchKernels(g.Kernels, s)
}

func (g *GPU) launchFollowed(slot *pipeline.Slot, s *gpuSlot) error {
	a := &s.arguments
	if err := g.follower.Launch(slot, follow.Target{Values: a.values, Pitch: int32(even(int(a.cols))), Absent: commonmode.AbsentBits,
		Counts: a.counts + cuda.Pointer(unsafe.Offsetof(Counts{}.Missing)), CountWords: int32(unsafe.Sizeof(Counts{}) / 4)}); err != nil {
		return err
	}
	if err := g.Kernels.LaunchCooperative(g.find, min(rowBlocks(a), g.findBlocks), s.launch); err != nil || g.countsOnly {
		return err
	}
	return g.Kernels.Launch(g.gather, rowBlocks(a), s.launch)
}

// legs counts the pieces into which the find kernel cuts a batch.
func legs(a *gpuArguments) (count int) {
	for first := int32(0); first < a.frames; count++ {
		first += min(a.legFrames, a.period-(a.phase+first)%a.period)
	}
	return count
}

func (g *GPU) launchKernels(stream cuda.Stream, s *gpuSlot) error {
	a := &s.arguments
	inner := tileSide - 2*int(a.halo)
	blocks := ceilDiv(int(a.rows), inner) * ceilDiv(int(a.cols), inner)
	if a.groupRows != 0 {
		blocks = max(blocks, g.groups())
	}
	if err := stream.LaunchCooperative(g.find, min(blocks, g.findBlocks), s.launch); err != nil || g.countsOnly {
		return err
	}
	return stream.Launch(g.gather, rowBlocks(a), s.launch)
}

// rowBlocks is the grid that gives each row of the batch a warp.
func rowBlocks(a *gpuArguments) int { return ceilDiv(int(a.frames)*int(a.rows), gatherThreads/warp) }
