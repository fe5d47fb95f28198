package finder

import (
	"errors"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// Stage is the finder on one device. It serves one run.
type Stage interface {
	offload.Stage
	Result(*pipeline.Slot) Result
	// State returns the state after the run.
	State() (State, error)
}

// Start chooses the device for a source's frames, and prepares it. The tap may be nil. Defer Close.
func Start(src frame.Source, rule Rule, start State, tap Tap, o compute.Options) (Stage, error) {
	info, resident := src.Info(), pipeline.IsResident(src)
	work, batches := offload.Work{Info: info, SIMD: 1, Plain: 20, Resident: resident}, gpuBatches(rule, src, o)
	if tap != nil {
		work.SIMD, work.Plain = 3*work.SIMD, 2*work.Plain
		if batches > 1 {
			batches = tap.Batches()
		}
	}
	return offload.Choose(o, work, func(batch, threads int) (Stage, error) {
		batch = min(batch, pipeline.CachedBatch(info, o, bandsFor(rule, threads)))
		c := newCPU(rule, start, batch, threads, kernelsFor(rule, o.Plain))
		if tap != nil {
			c.startTap(tap, start)
		}
		return c, nil
	}, func(batch int) (Stage, error) {
		g, err := startGPU(rule, start, tap, info, max(1, min(batch*batches, info.Frames)), resident)
		if tap != nil && batches > 1 && errors.Is(err, compute.ErrGPUMemory) {
			return startGPU(rule, start, tap, info, batch, resident)
		}
		return g, err
	})
}

// gpuBatches returns how many of the pipeline's batches make one for the GPU. With
// small windows, or with nothing to upload, one would take hardly longer than its hand-overs.
func gpuBatches(rule Rule, src frame.Source, o compute.Options) int {
	const largestFrame = 16 << 20 // past which the ring would be slow to pin
	switch {
	case o.Batch != 0 || rule.Size > 5 || pipeline.StreamOf(src) != nil || src.Info().FrameBytes() > largestFrame:
		return 1
	case pipeline.IsResident(src):
		return 4
	}
	return 2
}
