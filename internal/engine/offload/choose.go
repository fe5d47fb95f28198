package offload

import (
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
)

const tooShort = "the run is too short to repay starting a GPU"

// startTime is roughly what starting CUDA, loading kernels, pinning a ring and ending it all would take.
func startTime() time.Duration {
	if cuda.Started() {
		return 150 * time.Millisecond
	}
	return 600 * time.Millisecond
}

// Work is roughly what a run would cost on the CPU.
type Work struct {
	Pixels      int           // in all frames
	SIMD, Plain time.Duration // for a pixel, on one thread
	Resident    bool          // the frames are on the GPU
}

// IsAuto says whether the options leave the device open.
func IsAuto(o compute.Options) bool { return o.Device == "" || o.Device == compute.Auto }

// Choose picks the device. It calls startGPU if the GPU is asked for or worth
// it. If the result names the CPU, the caller starts its own back end there.
func Choose(o compute.Options, batch int, work Work, startGPU func() (*Engine, error)) (compute.Backend, error) {
	backend, perPixel := compute.Backend{Device: compute.CPU, Kernels: "go", Threads: parallel.PipelineThreads(o.Threads), Batch: batch}, work.Plain
	if simd.AVX2 && !o.Plain {
		backend.Kernels, perPixel = "avx2", work.SIMD
	}
	useGPU := o.Device == compute.GPU
	switch {
	case !IsAuto(o):
	case work.Resident:
		useGPU, backend.Reason = true, "the frames are there"
	case time.Duration(work.Pixels/backend.Threads)*perPixel > startTime():
		useGPU, backend.Reason = true, "the run is long enough to repay starting it"
	default:
		backend.Reason = tooShort
	}
	if !useGPU {
		return backend, nil
	}
	engine, err := startGPU()
	switch {
	case err == nil:
		return engine.Backend(backend.Reason), nil
	case o.Device == compute.GPU:
		return compute.Backend{}, err
	}
	backend.Reason = err.Error()
	return backend, nil
}

// Backend describes the engine, with the reason why Auto chose it.
func (e *Engine) Backend(reason string) compute.Backend {
	return compute.Backend{Device: compute.GPU, Kernels: "cuda", GPU: e.Device.Name, Batch: e.Batch, Reason: reason}
}
