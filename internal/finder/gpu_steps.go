package finder

import (
	"cmp"

	"github.com/sluice-xray/sluice/internal/cuda"
	"github.com/sluice-xray/sluice/internal/pipeline"
)

// Steps implements Stage. Each step waits for at most one engine, so that the
// others are never left without work.
func (g *GPU) Steps() []pipeline.Step {
	step := func(do func(*pipeline.Slot, *gpuSlot) error) pipeline.Step {
		return pipeline.Step{Do: func(slot *pipeline.Slot) error {
			return g.device.Do(func() error { return do(slot, g.slots[slot.Index]) })
		}}
	}
	return []pipeline.Step{step(g.submit), step(g.download), step(g.finish)}
}

// submit queues the upload and the kernels.
func (g *GPU) submit(slot *pipeline.Slot, s *gpuSlot) error {
	a := &s.arguments
	a.frames, a.outFirst, a.outEnd = int32(slot.Frames.Len()), 0, uint64(g.outWords)
	a.recoverPhase = int32(g.done % max(1, g.rule.RecoverEvery))
	g.done += slot.Frames.Len()
	return cmp.Or(
		g.uploads.Record(s.upload[0]),
		g.uploads.Upload(a.raw, slot.Frames.Pixels),
		g.uploads.Record(s.upload[1]),
		g.kernels.After(s.upload[1]),
		g.kernels.Record(s.kernel[0]),
		g.kernels.LaunchCooperative(g.find, g.findBlocks, s.launch),
		g.kernels.Launch(g.count, rowBlocks(a), s.launch),
		g.kernels.Launch(g.scan, 1, s.launch),
		g.kernels.Launch(g.gather, rowBlocks(a), s.launch),
		g.kernels.Record(s.kernel[1]),
	)
}

// rowBlocks is the grid that gives each row of the batch a warp.
func rowBlocks(a *gpuArguments) int { return ceilDiv(int(a.frames)*int(a.rows), rowThreads/warp) }

// download waits for the counts, and queues the copy of exactly the batch's bytes.
func (g *GPU) download(slot *pipeline.Slot, s *gpuSlot) error {
	if err := s.kernel[1].Wait(); err != nil {
		return err
	}
	size, counts := 0, s.counts[:slot.Frames.Len()]
	for _, c := range counts {
		size += HeaderBytes + int(c.Clusters)*g.rule.recordBytes()
	}
	if size > len(s.host) {
		err := g.device.FreePinned(s.host)
		if err == nil {
			s.host, err = g.device.AllocPinned(size + size/4)
		}
		if err != nil {
			return err
		}
	}
	s.result = Result{s.host[:size], counts}

	err, a := g.downloads.Record(s.download[0]), &s.arguments
	for first := 0; first < size && err == nil; first += 4 * g.outWords {
		if first > 0 {
			// The records outgrew the GPU's buffer, so gather the next part of them.
			a.outFirst, a.outEnd = uint64(first/4), uint64(first/4+g.outWords)
			err = g.downloads.Launch(g.gather, rowBlocks(a), s.launch)
		}
		err = cmp.Or(err, g.downloads.Download(s.host[first:min(first+4*g.outWords, size)], a.out))
	}
	return cmp.Or(err, g.downloads.Record(s.download[1]))
}

// finish waits for the download, and records when each engine worked.
func (g *GPU) finish(slot *pipeline.Slot, s *gpuSlot) error {
	if err := s.download[1].Wait(); err != nil {
		return err
	}
	record := func(engine string, events [2]cuda.Event) error {
		start, startErr := g.clock.Time(events[0])
		end, endErr := g.clock.Time(events[1])
		slot.Record(engine, start, end)
		return cmp.Or(startErr, endErr)
	}
	return cmp.Or(record(pipeline.Upload, s.upload), record(pipeline.Kernel, s.kernel), record(pipeline.Download, s.download),
		g.clock.Advance(&s.upload[0]))
}
