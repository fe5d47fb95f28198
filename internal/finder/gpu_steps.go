package finder

import (
	"cmp"
	"unsafe"

	"github.com/sluice-xray/sluice/internal/cuda"
	"github.com/sluice-xray/sluice/internal/pipeline"
)

// Steps implements Stage.
func (g *GPU) Steps() []pipeline.Step { return g.Engine.Steps(g.launch, g.download) }

func (g *GPU) launch(slot *pipeline.Slot) error {
	s := g.slots[slot.Index]
	a := &s.arguments
	a.frames, a.outFirst, a.outEnd = int32(slot.Frames.Len()), 0, uint64(g.outWords)
	a.phase = int32(g.done % g.rule.Period)
	g.done += slot.Frames.Len()
	if g.replay {
		return g.launchGraph(s)
	}
	return g.launchKernels(g.Kernels, s)
}

func (g *GPU) launchKernels(stream cuda.Stream, s *gpuSlot) error {
	a := &s.arguments
	return cmp.Or(
		stream.LaunchCooperative(g.find, g.findBlocks, s.launch),
		stream.Launch(g.count, rowBlocks(a), s.launch),
		stream.Launch(g.scan, 1, s.launch),
		stream.Launch(g.gather, rowBlocks(a), s.launch),
	)
}

// rowBlocks is the grid that gives each row of the batch a warp.
func rowBlocks(a *gpuArguments) int { return ceilDiv(int(a.frames)*int(a.rows), rowThreads/warp) }

// download queues the copy of exactly the batch's bytes.
func (g *GPU) download(slot *pipeline.Slot) (err error) {
	s := g.slots[slot.Index]
	size, counts := 0, unsafe.Slice((*Counts)(unsafe.Pointer(&s.counts[0])), slot.Frames.Len())
	for _, c := range counts {
		size += HeaderBytes + int(c.Clusters)*g.rule.recordBytes()
	}
	if size > len(s.host) {
		if err = g.Device.FreePinned(s.host); err == nil {
			s.host, err = g.Device.AllocPinned(size + size/4)
		}
		if err != nil {
			return err
		}
	}
	s.result = Result{s.host[:size], counts}

	a := &s.arguments
	for first := 0; first < size && err == nil; first += 4 * g.outWords {
		if first > 0 {
			// The records outgrew the GPU's buffer, so gather the next part of them.
			a.outFirst, a.outEnd = uint64(first/4), uint64(first/4+g.outWords)
			err = g.Downloads.Launch(g.gather, rowBlocks(a), s.launch)
		}
		err = cmp.Or(err, g.Downloads.Download(s.host[first:min(first+4*g.outWords, size)], a.out))
	}
	return err
}
