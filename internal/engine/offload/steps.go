package offload

import (
	"cmp"
	"runtime"
	"time"

	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// Parts are what the steps are made of, so that each can be timed alone too.
// Each is called inside Device.Do.
type Parts struct {
	Upload, Launch, Download    Part // queue work
	AwaitKernels, AwaitDownload Part
	Retire                      Part // records the engines' times, when all have ended
}

// Parts returns the parts of Steps.
func (e *Engine) Parts(launch, download Part) Parts {
	return Parts{
		Upload: func(batch *pipeline.Slot) error {
			return between(e.Uploads, e.slots[batch.Index].upload, batch, e.upload)
		},
		Launch: func(batch *pipeline.Slot) error {
			s := &e.slots[batch.Index]
			if err := cmp.Or(e.Kernels.After(s.upload[1]), e.Kernels.Record(s.kernel[0])); err != nil {
				return err
			}
			if err := e.restore(batch); err != nil {
				return err
			}
			if err := launch(batch); err != nil {
				return err
			}
			return cmp.Or(e.LastKernels, e.Kernels).Record(s.kernel[1])
		},
		Download: func(batch *pipeline.Slot) error {
			return between(e.Downloads, e.slots[batch.Index].download, batch, download)
		},
		AwaitKernels:  func(batch *pipeline.Slot) error { return e.slots[batch.Index].kernel[1].Wait() },
		AwaitDownload: func(batch *pipeline.Slot) error { return e.slots[batch.Index].download[1].Wait() },
		Retire:        func(batch *pipeline.Slot) error { return e.retire(batch, download != nil) },
	}
}

// between queues work on a stream between two events, which time it.
func between(stream cuda.Stream, events [2]cuda.Event, batch *pipeline.Slot, queue Part) error {
	if err := stream.Record(events[0]); err != nil {
		return err
	}
	if err := queue(batch); err != nil {
		return err
	}
	return stream.Record(events[1])
}

// Steps returns the stage's steps. Launch queues a batch's kernels on Kernels.
// Download, which may be nil, is called when those have ended, and queues copies
// on Downloads. Each step waits for one engine at most, so that the others are
// never left without work.
func (e *Engine) Steps(launch, download Part) []pipeline.Step {
	// A step may first poll for the event that it would wait for.
	step := func(awaited func(*slot) cuda.Event, first, second Part) pipeline.Step {
		return pipeline.Step{Do: func(batch *pipeline.Slot) error {
			if awaited != nil && e.Eager {
				e.poll(awaited(&e.slots[batch.Index]))
			}
			return e.Device.Do(func() error {
				if err := first(batch); err != nil {
					return err
				}
				return second(batch)
			})
		}}
	}
	p := e.Parts(launch, download)
	computed, downloaded := func(s *slot) cuda.Event { return s.kernel[1] }, func(s *slot) cuda.Event { return s.download[1] }
	if download == nil {
		return []pipeline.Step{step(nil, p.Upload, p.Launch), step(computed, p.AwaitKernels, p.Retire)}
	}
	return []pipeline.Step{step(nil, p.Upload, p.Launch), step(computed, p.AwaitKernels, p.Download), step(downloaded, p.AwaitDownload, p.Retire)}
}

// poll returns when an event is reached, or after a millisecond. In between it
// leaves its core to the readers.
func (e *Engine) poll(event cuda.Event) {
	for start := time.Now(); time.Since(start) < time.Millisecond; runtime.Gosched() {
		pending := false // after an error too, which the wait then meets
		_ = e.Device.Do(func() error { pending = event.Pending(); return nil })
		if !pending {
			return
		}
		for range 64 {
			simd.Pause() // the driver has a lock, which launches need too
		}
	}
}

func (e *Engine) retire(batch *pipeline.Slot, downloaded bool) error {
	s := &e.slots[batch.Index]
	for _, engine := range [...]struct {
		name   string
		events [2]cuda.Event
		used   bool
	}{{pipeline.Upload, s.upload, batch.Resident == 0}, {pipeline.Kernel, s.kernel, true}, {pipeline.Download, s.download, downloaded}} {
		if !engine.used {
			continue
		}
		start, startErr := e.clock.Time(engine.events[0])
		end, endErr := e.clock.Time(engine.events[1])
		if err := cmp.Or(startErr, endErr); err != nil {
			return err
		}
		batch.Record(engine.name, start, end)
	}
	return e.clock.Advance(&s.upload[0])
}
