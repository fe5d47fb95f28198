package finder

import (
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

// Start chooses the device for a source's frames, and prepares it. Defer Close.
func Start(src frame.Source, rule Rule, start State, o compute.Options) (Stage, error) {
	info, resident := src.Info(), pipeline.IsResident(src)
	return offload.Choose(o, offload.Work{Info: info, SIMD: 1, Plain: 20, Resident: resident}, func(batch, threads int) (Stage, error) {
		batch = min(batch, pipeline.CachedBatch(info, o, bandsFor(rule, threads)))
		return newCPU(rule, start, batch, threads, kernelsFor(rule, o.Plain)), nil
	}, func(batch int) (Stage, error) {
		return startGPU(rule, start, info, max(1, min(batch*gpuBatches(rule, src, o), info.Frames)), resident)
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
