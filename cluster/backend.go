package cluster

import (
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/finder"
	"github.com/sluice-xray/sluice/internal/offload"
	"github.com/sluice-xray/sluice/internal/pipeline"
)

func chooseStage(rule finder.Rule, start finder.State, info frame.Info, o compute.Options) (finder.Stage, compute.Backend, error) {
	batch, err := pipeline.BatchFrames(info, o)
	if err != nil {
		return nil, compute.Backend{}, err
	}
	var gpu *finder.GPU
	work := offload.Work{Pixels: info.Frames * info.Shape.Pixels(), SIMD: time.Nanosecond, Plain: 20 * time.Nanosecond}
	backend, err := offload.Choose(o, batch, work, func() (*offload.Engine, error) {
		if gpu, err = finder.NewGPU(rule, start, info.Frames, batch); err != nil {
			return nil, err
		}
		return gpu.Engine, nil
	})
	if err != nil || backend.Device == compute.GPU {
		return gpu, backend, err
	}
	cpu := finder.NewCPU(rule, start, backend.Threads, o.Plain)
	backend.Kernels, backend.Threads = cpu.Kernels(), cpu.Threads()
	backend.Batch = min(batch, pipeline.CachedBatch(info, o, backend.Threads))
	return cpu, backend, nil
}
