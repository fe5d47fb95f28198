// Package offload is what every stage on the GPU shares: the choice of device,
// a pinned ring, a stream each for uploads, kernels and downloads, and their
// times in the pipeline's timeline.
package offload

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/cuda"
	"github.com/sluice-xray/sluice/internal/hostmem"
	"github.com/sluice-xray/sluice/internal/pipeline"
)

// Depth gives a slot each to reading, the three engines and writing, and one spare.
const Depth = 6

// Plan sizes an engine's ring.
type Plan struct {
	FrameBytes, Batch int
	Depth             int
}

// Slots returns the depth that a run of so many frames can use.
func Slots(frames, batch, depth int) int { return max(1, min(depth, (frames+batch-1)/batch)) }

// Engine is a stage's share of the GPU. It serves any number of runs, one at a time.
type Engine struct {
	Plan
	Device                      *cuda.Device
	Uploads, Kernels, Downloads cuda.Stream

	clock *cuda.Clock
	slots []slot
	ring  [][]byte
}

type slot struct {
	input                    cuda.Pointer
	upload, kernel, download [2]cuda.Event // start and end
}

// Start opens the GPU, and has prepare load the stage's kernels and memory.
func Start(plan Plan, prepare func(*Setup)) (*Engine, error) {
	device, err := cuda.Open()
	if err != nil {
		return nil, err
	}
	e := &Engine{Plan: plan, Device: device, slots: make([]slot, plan.Depth)}
	s := &Setup{Engine: e}
	err = device.Do(func() error {
		stream := func() cuda.Stream { return attempt(s, device.NewStream) }
		events := func() [2]cuda.Event { return [2]cuda.Event{attempt(s, device.NewEvent), attempt(s, device.NewEvent)} }
		e.Uploads, e.Kernels, e.Downloads = stream(), stream(), stream()
		for i := range e.slots {
			e.slots[i] = slot{s.Memory(plan.Batch * plan.FrameBytes), events(), events(), events()}
		}
		prepare(s)
		for range e.slots {
			e.ring = append(e.ring, s.Pinned(plan.Batch*plan.FrameBytes))
		}
		e.clock = attempt(s, func() (*cuda.Clock, error) { return device.NewClock(e.Uploads) })
		return s.err
	})
	if errors.Is(err, compute.ErrGPUMemory) {
		err = fmt.Errorf("%w; the job needs %s of it with batches of %d frames, so free the GPU, or give a smaller --batch or --device cpu",
			err, hostmem.Size(s.bytes), plan.Batch)
	}
	if err != nil {
		_ = device.Close()
		return nil, err
	}
	return e, nil
}

// Input returns where the GPU holds the frames of a slot.
func (e *Engine) Input(slot int) cuda.Pointer { return e.slots[slot].input }

// Ring returns the pinned ring, for one run.
func (e *Engine) Ring() pipeline.Ring {
	unused := e.ring
	return pipeline.Ring{Batch: e.Batch, Depth: e.Depth, InPlace: cuda.IsPinned, Allocate: func(int) (memory []byte, _ error) {
		memory, unused = unused[0], unused[1:]
		return memory, nil
	}}
}

// Steps returns the stage's steps. Launch queues a batch's kernels on Kernels.
// Download, which may be nil, is called when those have ended, and queues copies
// on Downloads. Each step waits for one engine at most, so that the others are
// never left without work.
func (e *Engine) Steps(launch, download func(*pipeline.Slot) error) []pipeline.Step {
	step := func(do func(*pipeline.Slot, *slot) error) pipeline.Step {
		return pipeline.Step{Do: func(batch *pipeline.Slot) error {
			return e.Device.Do(func() error { return do(batch, &e.slots[batch.Index]) })
		}}
	}
	submit := step(func(batch *pipeline.Slot, s *slot) error {
		if err := cmp.Or(e.Uploads.Record(s.upload[0]), e.Uploads.Upload(s.input, batch.Frames.Pixels), e.Uploads.Record(s.upload[1]),
			e.Kernels.After(s.upload[1]), e.Kernels.Record(s.kernel[0])); err != nil {
			return err
		}
		return cmp.Or(launch(batch), e.Kernels.Record(s.kernel[1]))
	})
	if download == nil {
		return []pipeline.Step{submit, step(func(batch *pipeline.Slot, s *slot) error { return e.finish(batch, s, s.kernel[1]) })}
	}
	return []pipeline.Step{submit, step(func(batch *pipeline.Slot, s *slot) error {
		if err := cmp.Or(s.kernel[1].Wait(), e.Downloads.Record(s.download[0])); err != nil {
			return err
		}
		return cmp.Or(download(batch), e.Downloads.Record(s.download[1]))
	}), step(func(batch *pipeline.Slot, s *slot) error {
		return cmp.Or(e.finish(batch, s, s.download[1]), e.record(batch, pipeline.Download, s.download))
	})}
}

func (e *Engine) finish(batch *pipeline.Slot, s *slot, last cuda.Event) error {
	return cmp.Or(last.Wait(), e.record(batch, pipeline.Upload, s.upload), e.record(batch, pipeline.Kernel, s.kernel), e.clock.Advance(&s.upload[0]))
}

func (e *Engine) record(batch *pipeline.Slot, engine string, events [2]cuda.Event) error {
	start, startErr := e.clock.Time(events[0])
	end, endErr := e.clock.Time(events[1])
	batch.Record(engine, start, end)
	return cmp.Or(startErr, endErr)
}

// Close waits for the GPU, and frees all that the engine and its Setup made.
func (e *Engine) Close() error { return e.Device.Close() }
