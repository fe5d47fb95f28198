package cluster

import (
	"context"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/kernel/health"
	"github.com/sluice-xray/sluice/timeline"
)

// runner has the back end of a run, which Auto may change on the way.
type runner struct {
	rule    finder.Rule
	src     frame.Source
	options compute.Options
	batch   int // on the GPU, and the most on the CPU

	stage   finder.Stage
	backend compute.Backend
	relay   *offload.Relay // nil if the device is fixed
	gpu     *finder.GPU
}

func newRunner(rule finder.Rule, start finder.State, src frame.Source, o compute.Options) (_ *runner, err error) {
	r, info, resident := &runner{rule: rule, src: src, options: o}, src.Info(), pipeline.IsResident(src)
	if r.batch, err = pipeline.BatchFrames(info, o); err != nil {
		return nil, err
	}
	r.batch = max(1, min(r.batch*usualBatches(rule, src, o), info.Frames))
	startGPU := func() (err error) {
		r.gpu, err = finder.NewGPU(rule, start, info.Frames, r.batch, resident)
		return err
	}
	// A stream cannot wait while devices change.
	if offload.IsAuto(o) && !resident && pipeline.StreamOf(src) == nil {
		r.relay = offload.NewRelay(info, startGPU)
		r.useCPU(start)
		return r, nil
	}
	work := offload.Work{Pixels: info.Frames * info.Shape.Pixels(), SIMD: time.Nanosecond, Plain: 20 * time.Nanosecond, Resident: resident}
	r.backend, err = offload.Choose(o, r.batch, work, func() (*offload.Engine, error) {
		if err := startGPU(); err != nil {
			return nil, err
		}
		r.stage = r.gpu
		return r.gpu.Engine, nil
	})
	if err == nil && r.stage == nil {
		r.useCPU(start)
	}
	return r, err
}

// usualBatches returns how many of the pipeline's batches make one for the GPU. With
// small windows, or with nothing to upload, one would take hardly longer than its hand-overs.
func usualBatches(rule finder.Rule, src frame.Source, o compute.Options) int {
	const largestFrame = 16 << 20 // past which the ring would be slow to pin
	switch {
	case o.Batch != 0 || rule.Size > 5 || pipeline.StreamOf(src) != nil || src.Info().FrameBytes() > largestFrame:
		return 1
	case pipeline.IsResident(src):
		return 4
	}
	return 2
}

func (r *runner) useCPU(state finder.State) {
	cpu := finder.NewCPU(r.rule, state, parallel.PipelineThreads(r.options.Threads), r.options.Plain)
	r.stage, r.backend = cpu, compute.Backend{Device: compute.CPU, Kernels: cpu.Kernels(), Threads: cpu.Threads(),
		Batch: min(r.batch, pipeline.CachedBatch(r.src.Info(), r.options, cpu.Threads())), Reason: r.backend.Reason}
}

// run takes all frames through the finder, and passes each batch's result to write.
func (r *runner) run(ctx context.Context, write func(finder.Result, []frame.Meta) error) (line *timeline.Timeline, err error) {
	sink := pipeline.Step{Engine: pipeline.Write, Do: func(slot *pipeline.Slot) error { return write(r.stage.Result(slot), slot.Frames.Meta) }}
	for {
		job := pipeline.Job{Source: r.src, Options: r.options, Ring: r.stage.Ring(), Keep: health.LastFrames, Steps: append(r.stage.Steps(), sink), After: line}
		if job.Options.Batch = r.backend.Batch; r.relay == nil {
			return job.Run(ctx)
		}
		job.Until = r.relay.Until
		if line, err = job.Run(ctx); err != nil || line.Frames == r.src.Info().Frames {
			r.backend.Reason = r.relay.Reason()
			return line, err
		}
		began := time.Now()
		if err := r.changeDevice(); err != nil {
			return nil, err
		}
		line.Wall += time.Since(began)
		r.relay.Changed(r.backend.Device, line)
	}
}

func (r *runner) changeDevice() error {
	state, err := r.stage.State()
	if err != nil {
		return err
	}
	if r.backend.Device == compute.GPU {
		r.useCPU(state)
		return nil
	}
	_ = r.stage.Close()
	r.stage, r.backend = r.gpu, r.gpu.Backend("")
	return r.gpu.Load(state)
}

func (r *runner) close() {
	if r.relay != nil {
		r.relay.Close()
	}
	if r.backend.Device == compute.CPU {
		_ = r.stage.Close()
	}
	if r.gpu != nil {
		_ = r.gpu.Close()
	}
}
