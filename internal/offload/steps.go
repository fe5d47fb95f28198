package offload

import (
	"cmp"

	"github.com/sluice-xray/sluice/internal/cuda"
	"github.com/sluice-xray/sluice/internal/pipeline"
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
			return cmp.Or(e.Uploads.Record(s.upload[0]), e.Uploads.Upload(s.input, batch.Frames.Pixels), e.Uploads.Record(s.upload[1]))
		},
		Launch: func(batch *pipeline.Slot) error {
			s := &e.slots[batch.Index]
			return cmp.Or(e.Kernels.After(s.upload[1]), e.Kernels.Record(s.kernel[0]), launch(batch), e.Kernels.Record(s.kernel[1]))
		},
		Download: func(batch *pipeline.Slot) error {
			s := &e.slots[batch.Index]
			return cmp.Or(e.Downloads.Record(s.download[0]), download(batch), e.Downloads.Record(s.download[1]))
		},
		AwaitKernels:  func(batch *pipeline.Slot) error { return e.slots[batch.Index].kernel[1].Wait() },
		AwaitDownload: func(batch *pipeline.Slot) error { return e.slots[batch.Index].download[1].Wait() },
		Retire: func(batch *pipeline.Slot) error {
			s := &e.slots[batch.Index]
			err := cmp.Or(e.record(batch, pipeline.Upload, s.upload), e.record(batch, pipeline.Kernel, s.kernel))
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
	step := func(first, second Part) pipeline.Step {
		return pipeline.Step{Do: func(batch *pipeline.Slot) error {
			return e.Device.Do(func() error {
				if err := first(batch); err != nil {
					return err
				}
				return second(batch)
			})
		}}
	}
	p := e.Parts(launch, download)
	if download == nil {
		return []pipeline.Step{step(p.Upload, p.Launch), step(p.AwaitKernels, p.Retire)}
	}
	return []pipeline.Step{step(p.Upload, p.Launch), step(p.AwaitKernels, p.Download), step(p.AwaitDownload, p.Retire)}
}

func (e *Engine) record(batch *pipeline.Slot, engine string, events [2]cuda.Event) error {
	start, startErr := e.clock.Time(events[0])
	end, endErr := e.clock.Time(events[1])
	batch.Record(engine, start, end)
	return cmp.Or(startErr, endErr)
}
