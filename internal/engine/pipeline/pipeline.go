// Package pipeline is the one pipeline: frames are read in parallel into a
// ring of slots, and each slot then passes through a job's steps in order.
//
// It owns the buffers, back-pressure, order, cancellation, progress and
// timing, and allocates nothing once it runs. A step keeps its results in
// storage of its own for each slot, so the ring of batches is also the ring of
// results.
//
// A file and a frame.Stream differ only in who ends a batch: a stream may send
// one off before it is full.
package pipeline

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/timeline"
)

// The engines of a timeline.
const (
	Read     = "read"
	Upload   = "upload"
	Compute  = "compute"
	Kernel   = "kernel"
	Download = "download"
	Widen    = "widen"
	Write    = "write"
)

// Step is one thing done to every batch, in frame order. Steps run beside each
// other, on different slots.
type Step struct {
	// Engine is charged with the time that Do takes. It is empty for a step
	// that only waits for other hardware, and records that hardware's times.
	Engine string
	Do     func(*Slot) error
}

// Job is a run of the pipeline.
type Job struct {
	Source  frame.Source
	Options compute.Options
	Ring    Ring
	// Keep is how many of a stream's last frames stay readable after the run.
	Keep int
	// Steps ends with the sink, which runs on the goroutine that called Run.
	Steps []Step
}

// Run takes every frame through every step. When it returns, none of its
// goroutines is left.
func (j Job) Run(parent context.Context) (*timeline.Timeline, error) {
	if err := j.Options.Check(); err != nil {
		return nil, err
	}
	ring, err := j.Ring.filled(j.Source.Info(), j.Options, len(j.Steps))
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(parent)
	r := &run{ctx: ctx, fail: fail, source: j.Source, stream: StreamOf(j.Source), info: j.Source.Info(), ring: ring}
	r.pieces = make(chan piece, ring.Depth*max(ring.Batch/r.pieceFrames()+1, 4*ring.Readers))
	var readers sync.WaitGroup
	for range ring.Readers {
		readers.Go(r.reader)
	}
	defer func() {
		fail(nil)
		r.steps.Wait()
		close(r.pieces)
		readers.Wait()
	}()

	free := make(chan *Slot, ring.Depth)
	for i := range ring.Depth {
		slot, err := ring.newSlot(i, r.info)
		if err != nil {
			return nil, err
		}
		slot.pieces = r.pieces
		free <- slot
	}

	line := &timeline.Timeline{}
	log := busy.Of(line)
	log.KeepSpans = j.Options.Trace
	faults, start := hostmem.PageFaults(), time.Now()
	slots := r.dispatch(free)
	for _, step := range j.Steps[:len(j.Steps)-1] {
		in, out := slots, make(chan *Slot, ring.Depth)
		slots = out
		r.steps.Go(func() {
			defer close(out)
			r.work(step, in, func(s *Slot) { out <- s })
		})
	}

	watcher, _ := r.stream.(frame.Watcher)
	times := busyTimes(line)
	r.work(j.Steps[len(j.Steps)-1], slots, func(s *Slot) {
		for _, span := range s.spans {
			log.Add(span.engine, log.Batches, span.start.Sub(start), span.end.Sub(start))
		}
		log.Batches++
		line.Frames, line.Wall = line.Frames+s.Frames.Len(), time.Since(start)
		if watcher != nil {
			watcher.Watch(line.Frames, times)
		}
		if r.stream != nil {
			r.stream.Release(max(0, line.Frames-j.Keep))
		}
		free <- s
		if j.Options.Progress != nil {
			j.Options.Progress(line.Frames)
		}
	})
	line.Wall, log.PageFaults = time.Since(start), hostmem.PageFaults()-faults
	if err := context.Cause(ctx); err != nil {
		if parent.Err() != nil && r.info.Frames == frame.Endless {
			return nil, fmt.Errorf("stopped after %s of %s: %w", words.Count(line.Frames, "frame"), r.info.Name, err)
		}
		if parent.Err() != nil {
			return nil, fmt.Errorf("stopped after %d of the %s of %s: %w", line.Frames, words.Count(r.info.Frames, "frame"), r.info.Name, err)
		}
		return nil, err
	}
	return line, nil
}

type run struct {
	ctx    context.Context
	fail   context.CancelCauseFunc
	steps  sync.WaitGroup // the goroutines that hand out pieces
	pieces chan piece
	source frame.Source
	stream frame.Stream // nil unless the source is one
	info   frame.Info
	ring   Ring
}

// work does a step until its input ends or the run fails. Every channel holds
// the whole ring, so passing a slot on never blocks.
func (r *run) work(step Step, in <-chan *Slot, pass func(*Slot)) {
	for slot := range in {
		slot.shared.Wait()
		if r.ctx.Err() != nil {
			return
		}
		start := time.Now()
		if err := step.Do(slot); err != nil {
			r.fail(err)
			return
		}
		if step.Engine != "" {
			slot.Record(step.Engine, start, time.Now())
		}
		pass(slot)
	}
}
