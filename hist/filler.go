package hist

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	"github.com/sluice-xray/sluice/timeline"
)

// batchBytes is larger than the pipeline's usual batch: a pixel's busy bins are
// fetched into the cache once for each batch.
const batchBytes = 40 << 20

// stage is a back end.
type stage interface {
	ring() pipeline.Ring
	// steps passes each batch to count, which calls add to count it or queue that.
	steps(count func(slot *pipeline.Slot, add func(*pipeline.Slot) error) error) []pipeline.Step
	// readOut visits the counts in order, in pieces that it may then change back.
	readOut(visit func(counts []uint32) error) (outside, error)
	close() error
}

// Filler fills a histogram from frames. ReadOut and Histogram may be called at
// any time, from another goroutine during Fill too, and see whole batches.
type Filler struct {
	options     Options
	job         job
	description Description
	backend     compute.Backend
	stage       stage

	mutex  sync.Mutex
	closed bool
	source frame.Info
	losses survey.Tally // of the last Fill
	// Raw integers have no value to spare for "absent". So a lost pixel is
	// counted as all ones, and taken back out on reading.
	lost []uint32
}

// NewFiller returns a Filler for frames like those of src, whose length chooses
// the device where the options leave that open. On a GPU it may read the first
// three frames, to learn how to pack them. Close it when done.
func NewFiller(src frame.Source, o Options) (*Filler, error) {
	prepared := o.prepared(src)
	info := prepared.Info()
	d := Description{Shape: info.Shape, Axis: o.Axis, Quantity: Raw, Whole: !adc.IsCalibrated(src.Info())}
	if o.Pedestal != nil {
		d.Quantity, d.Whole = Subtracted, false
	}
	if err := d.check(); err != nil {
		return nil, err
	}
	if err := o.checkFor(info); err != nil {
		return nil, err
	}
	if o.Compute.Batch == 0 {
		o.Compute.Batch = min(max(1, batchBytes/info.FrameBytes()), 1024)
	}
	batch, err := pipeline.BatchFrames(info, o.Compute)
	if err != nil {
		return nil, err
	}

	f := &Filler{options: o, job: newJob(info, o), description: d}
	work := offload.Work{Pixels: info.Frames * info.Shape.Pixels(), SIMD: 3 * time.Nanosecond, Plain: 8 * time.Nanosecond, Resident: pipeline.IsResident(prepared)}
	f.backend, err = offload.Choose(o.Compute, batch, work, func() (*offload.Engine, error) {
		gpu, err := newGPU(f.job, prepared, batch)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", hostmem.NameHistogram(d.Shape.Rows, d.Shape.Cols, d.Bins), err)
		}
		f.stage = gpu
		return gpu.Engine, nil
	})
	if err == nil && f.stage == nil {
		f.stage, err = newCPU(f.job, batch, f.backend.Threads, o.Compute.Plain)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Backend says what does the work.
func (f *Filler) Backend() compute.Backend { return f.backend }

// Summary is what one call of Fill met.
type Summary struct {
	Frames int
	frame.Losses
	Warnings []error // the source's, and whatever in Losses needs a look
	Backend  compute.Backend
	Timeline *timeline.Timeline
}

// Fill counts the frames of src, which may be a frame.Stream. The pedestal goes
// on from where the last call left it. After an error, the histogram's Totals say
// how many frames were counted.
func (f *Filler) Fill(ctx context.Context, src frame.Source) (*Summary, error) {
	src = f.options.prepared(src)
	info, first := src.Info(), f.job.info
	if info.Shape != first.Shape || info.Type != first.Type || info.Detector.LargestValue() != first.Detector.LargestValue() {
		return nil, fmt.Errorf("%s holds %v %s frames, but the histogram is of %v %s frames from %s", info.Name, info.Shape, info.Type, first.Shape, first.Type, first.Name)
	}
	if info.Frames != frame.Endless {
		if err := f.checkRoom(info.Name, info.Frames); err != nil {
			return nil, err
		}
	}
	f.mutex.Lock()
	closed := f.closed
	f.losses, f.source = survey.NewTally(info), info
	f.mutex.Unlock()
	if closed {
		return nil, errClosed
	}
	line, err := pipeline.Job{Source: src, Options: f.options.Compute, Ring: f.stage.ring(), Steps: f.stage.steps(f.count)}.Run(ctx)
	if err != nil {
		return nil, err
	}
	losses := f.losses.Losses()
	return &Summary{Frames: line.Frames, Losses: losses.Totals(info), Warnings: losses.Warnings(info), Backend: f.backend, Timeline: line}, nil
}

func (f *Filler) checkRoom(name string, frames int) error {
	if f.description.Frames+int64(frames) > math.MaxUint32 {
		return fmt.Errorf("%s: a histogram counts at most %d frames", name, uint32(math.MaxUint32))
	}
	return nil
}

func (f *Filler) count(slot *pipeline.Slot, add func(*pipeline.Slot) error) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if err := f.checkRoom(f.source.Name, slot.Frames.Len()); err != nil {
		return err
	}
	f.description.Frames += int64(slot.Frames.Len())
	f.losses.Add(slot.Frames.Meta)
	if f.job.base != nil || adc.IsCalibrated(f.job.info) {
		return add(slot)
	}
	for _, meta := range slot.Frames.Meta {
		if f.lost == nil && len(meta.Lost) > 0 {
			f.lost = make([]uint32, len(f.job.masked))
		}
		for _, span := range meta.Lost {
			for pixel := span.Start; pixel < span.End; pixel++ {
				f.lost[pixel]++
			}
		}
	}
	return add(slot)
}

var errClosed = errors.New("the histogram's Filler is closed, and its counts are gone")

// Close frees the counts. It must not be called during Fill.
func (f *Filler) Close() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.closed {
		return nil
	}
	f.closed = true
	return f.stage.close()
}
