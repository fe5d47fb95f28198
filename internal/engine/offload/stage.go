// Package offload is the contract between the pipeline and the kernels.
//
// Each package under internal/kernel that runs in the pipeline has a Stage for
// the CPU, which embeds a Host, and one for the GPU, which embeds an Engine. Its
// Start function gives both to Choose, and the public package runs the one that
// comes back as a Job.
package offload

import (
	"context"
	"sync"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/timeline"
)

// Stage is a kernel on one device. A Host or an Engine supplies all but its Steps.
type Stage interface {
	Backend() compute.Backend
	// Ring and Steps are for one run. A slot's results are valid from the end of
	// the steps until the slot is used again.
	Ring() pipeline.Ring
	Steps() []pipeline.Step
	Close() error
	setReason(string)
}

// Part is something that a stage does with a batch.
type Part = func(*pipeline.Slot) error

// Job returns the run of a source through a stage, and then through sink unless that is nil.
func Job(s Stage, src frame.Source, o compute.Options, sink Part) pipeline.Job {
	job := pipeline.Job{Source: src, Options: o, Ring: s.Ring(), Steps: s.Steps()}
	if sink != nil {
		job.Steps = append(job.Steps, pipeline.Step{Engine: pipeline.Write, Do: sink})
	}
	return job
}

// FrameStage is a Stage that makes a frame of each frame. Its Plan has OutBytes.
type FrameStage interface {
	Stage
	Output(*pipeline.Slot) []byte
}

// RunFrames passes a stage's frames to sink, with the Meta of the source's.
func RunFrames(ctx context.Context, s FrameStage, src frame.Source, o compute.Options, sink func(frame.Batch) error) (*timeline.Timeline, error) {
	return Job(s, src, o, func(slot *pipeline.Slot) error {
		return sink(frame.Batch{Pixels: s.Output(slot), Meta: slot.Frames.Meta})
	}).Run(ctx)
}

// Plan sizes a stage's ring.
type Plan struct {
	FrameBytes, Batch, Depth int
	OutBytes                 int // of each frame that a FrameStage makes
	Readers                  int // 0 for the pipeline's choice

	// The rest is for the GPU.

	// Baseline, if set, is what the pixels of uint16 frames mostly read. They are then packed.
	Baseline []uint16
	// Resident says that the frames are on the GPU, so that no ring is worth pinning.
	Resident bool
	// Eager has the steps poll before they sleep, for batches that take about as long as waking up.
	Eager bool
}

// NewPlan returns the plan for a source, with as many of depth slots as it can use.
func NewPlan(info frame.Info, batch, depth int) Plan {
	return Plan{FrameBytes: info.FrameBytes(), Batch: batch, Depth: max(1, min(depth, (info.Frames+batch-1)/batch))}
}

type description struct{ backend compute.Backend }

// Backend says what does the work, and why Auto chose it.
func (d *description) Backend() compute.Backend { return d.backend }
func (d *description) setReason(reason string)  { d.backend.Reason = reason }

// Work is roughly what a run would cost on the CPU.
type Work struct {
	frame.Info
	SIMD, Plain float64 // nanoseconds for a pixel, on one thread
	Resident    bool    // the frames are on the GPU, and the stage can use them there
	Light       bool    // the CPU would be done with a frame before the link has carried it
}

// usefulThreads is how far a whole job is taken to scale, since memory and the
// sink bind it beyond that. So find on 12 threads takes the GPU from 30,000 MOENCH
// frames on. An H100 overtakes them at 22,000 for an image, and later for a .clust.
const usefulThreads = 8

// repaysStart says whether the CPU would take longer than starting CUDA, loading
// kernels, pinning a ring and ending it all.
func (w Work) repaysStart(threads int, plain bool) bool {
	perPixel, start := w.SIMD, 600*time.Millisecond
	if plain || !simd.AVX2 {
		perPixel = w.Plain
	}
	if cuda.Started() {
		start = 150 * time.Millisecond
	}
	return float64(w.Frames)*float64(w.Shape.Pixels())*perPixel/float64(min(threads, usefulThreads)) > float64(start)
}

// Warm starts CUDA in the background if Choose is going to take the GPU, so that the
// caller can read its constants meanwhile. The function that it returns waits for that.
func Warm(o compute.Options, work Work) (wait func()) {
	var starting sync.WaitGroup
	if o.Device == compute.GPU || o.Device != compute.CPU && work.repaysStart(parallel.PipelineThreads(o.Threads), o.Plain) {
		starting.Go(func() { _, _ = cuda.Open() }) // Choose meets any error again
	}
	return starting.Wait
}

// Choose starts a stage with the batch and on the device that the options name. Auto
// chooses once, from the work, and takes the CPU if the GPU does not start.
func Choose[S Stage](o compute.Options, work Work, onCPU func(batch, threads int) (S, error), onGPU func(batch int) (S, error)) (stage S, err error) {
	batch, err := pipeline.BatchFrames(work.Info, o)
	if err != nil {
		return stage, err
	}
	threads, useGPU, reason := parallel.PipelineThreads(o.Threads), true, ""
	switch {
	case o.Device == compute.CPU:
		return onCPU(batch, threads)
	case o.Device == compute.GPU:
		return onGPU(batch)
	case work.Resident:
		reason = "the frames are there"
	case work.Light:
		useGPU, reason = false, "the work takes less time than sending the frames to a GPU"
	case work.repaysStart(threads, o.Plain):
		reason = "the run is long enough to repay starting it"
	default:
		useGPU, reason = false, "the run is too short to repay starting a GPU"
	}
	if useGPU {
		if stage, err = onGPU(batch); err != nil {
			useGPU, reason = false, err.Error()
		}
	}
	if !useGPU {
		if stage, err = onCPU(batch, threads); err != nil {
			return stage, err
		}
	}
	stage.setReason(reason)
	return stage, nil
}
