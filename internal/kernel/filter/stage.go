package filter

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/timeline"
)

// Config describes a Stage.
type Config struct {
	Chain   Chain
	Compute compute.Options
	Launch  Launch // empty for DefaultLaunch
	Depth   int    // of the ring; 0 suits the device
}

type backend interface {
	Ring() pipeline.Ring
	Close() error
	steps() []pipeline.Step
	// result returns a slot's frames, once it has passed the steps.
	result(*pipeline.Slot) []byte
	filterNow(pixels []byte) ([]byte, error)
}

// Stage filters 8-bit frames of one shape. It serves any number of runs, one at a time.
type Stage struct {
	Backend compute.Backend
	backend
	options compute.Options
}

// Start chooses the device for a source's frames, and prepares it. Defer Close.
func Start(info frame.Info, c Config) (*Stage, error) {
	batch, err := pipeline.BatchFrames(info, c.Compute)
	if err != nil {
		return nil, err
	}
	depth := func(usual int) int { return offload.Slots(info.Frames, batch, cmp.Or(c.Depth, usual)) }
	s := &Stage{options: c.Compute}
	// A step takes a pixel far less than a nanosecond, so the work is counted in sixteens.
	work := offload.Work{Pixels: min(info.Frames*info.Shape.Pixels()/16, 1<<50) * len(c.Chain), SIMD: time.Nanosecond, Plain: 20 * time.Nanosecond}
	s.Backend, err = offload.Choose(c.Compute, batch, work, func() (*offload.Engine, error) {
		gpu, err := newGPUStage(c.Chain, info.Shape, batch, depth(gpuDepth), cmp.Or(c.Launch, DefaultLaunch))
		s.backend = gpu
		return gpu.Engine, err
	})
	if err == nil && s.Backend.Device == compute.CPU {
		s.backend, err = newCPUStage(c.Chain, info.Shape, batch, depth(cpuDepth), s.Backend.Threads, c.Compute.Plain)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Run takes the frames of src through the pipeline. It calls sink in order, on
// the caller's goroutine, with batches that are valid during the call.
func (s *Stage) Run(ctx context.Context, src frame.Source, sink func(frame.Batch) error) (*timeline.Timeline, error) {
	write := pipeline.Step{Engine: pipeline.Write, Do: cuda.Marked("filter: write", func(slot *pipeline.Slot) error {
		return sink(frame.Batch{Pixels: s.result(slot), Meta: slot.Frames.Meta})
	})}
	return pipeline.Job{Source: src, Options: s.options, Ring: s.Ring(), Steps: append(s.steps(), write)}.Run(ctx)
}

// FilterNow filters up to a batch of frames with nothing overlapped, as a
// program without a pipeline would. On the GPU, pixels must be pinned. The
// result is valid until the stage is next used.
func (s *Stage) FilterNow(pixels []byte) ([]byte, error) { return s.filterNow(pixels) }

// RepeatKernels has a stage on the GPU filter so many batches of whatever its
// buffers hold, with no copies, and waits for them.
func (s *Stage) RepeatKernels(times int) error { return s.backend.(*gpuStage).repeatKernels(times) }
