package offload

import (
	"cmp"
	"runtime"
	"time"

	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// Part is something that the host does for a batch, inside Device.Do.
type Part = func(*pipeline.Slot) error

// Parts are what the steps are made of, so that each can be timed alone too.
type Parts struct {
	Upload, Launch, Download    Part // queue work
	AwaitKernels, AwaitDownload Part
	Retire                      Part // records the engines' times, when all have ended
}

// Parts returns the parts of Steps.
func (e *Engine) Parts(launch, download Part) Parts {
	return Parts{
		Upload: func(batch *pipeline.Slot) error {
			s := &e.slots[batch.Index]
			return cmp.Or(e.Uploads.Record(s.upload[0]), e.upload(batch), e.Uploads.Record(s.upload[1]))
		},
		Launch: func(batch *pipeline.Slot) error {
			s := &e.slots[batch.Index]
			return cmp.Or(e.Kernels.After(s.upload[1]), e.Kernels.Record(s.kernel[0]), e.restore(batch), launch(batch), e.Kernels.Record(s.kernel[1]))
		},
		Download: func(batch *pipeline.Slot) error {
			s := &e.slots[batch.Index]
			return cmp.Or(e.Downloads.Record(s.download[0]), download(batch), e.Downloads.Record(s.download[1]))
		},
		AwaitKernels:  func(batch *pipeline.Slot) error { return e.slots[batch.Index].kernel[1].Wait() },
		AwaitDownload: func(batch *pipeline.Slot) error { return e.slots[batch.Index].download[1].Wait() },
		Retire: func(batch *pipeline.Slot) error {
			s := &e.slots[batch.Index]
			var err error
			if batch.Resident == 0 {
				err = e.record(batch, pipeline.Upload, s.upload)
			}
			err = cmp.Or(err, e.record(batch, pipeline.Kernel, s.kernel))
			if download != nil {
				err = cmp.Or(err, e.record(batch, pipeline.Download, s.download))
			}
			return cmp.Or(err, e.clock.Advance(&s.upload[0]))
		},
	}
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
		if _ = e.Device.Do(func() error { pending = event.Pending(); return nil }); !pending {
			return
		}
		for range 64 {
			simd.Pause() // the driver has a lock, which launches need too
		}
	}
}

func (e *Engine) record(batch *pipeline.Slot, engine string, events [2]cuda.Event) error {
	start, startErr := e.clock.Time(events[0])
	end, endErr := e.clock.Time(events[1])
	batch.Record(engine, start, end)
	return cmp.Or(startErr, endErr)
}
