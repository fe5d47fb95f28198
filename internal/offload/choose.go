package offload

import (
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/simd"
	"github.com/sluice-xray/sluice/internal/threads"
)

// gpuStart is roughly what starting CUDA, loading kernels and pinning a ring take.
const gpuStart = time.Second

// Work is roughly what a run would cost on the CPU.
type Work struct {
	Pixels      int           // in all frames
	SIMD, Plain time.Duration // for a pixel, on one thread
}

// Choose picks the device. It calls startGPU if the GPU is asked for or worth
// it. If the result names the CPU, the caller starts its own back end there.
func Choose(o compute.Options, batch int, work Work, startGPU func() (*Engine, error)) (compute.Backend, error) {
	backend, perPixel := compute.Backend{Device: compute.CPU, Kernels: "go", Threads: threads.InPipeline(o.Threads), Batch: batch}, work.Plain
	if simd.AVX2 && !o.Plain {
		backend.Kernels, perPixel = "avx2", work.SIMD
	}
	useGPU := o.Device == compute.GPU
	if o.Device == "" || o.Device == compute.Auto {
		useGPU = time.Duration(work.Pixels/backend.Threads)*perPixel > gpuStart
		backend.Reason = "the run is too short to repay starting a GPU"
		if useGPU {
			backend.Reason = "the run is long enough to repay starting it"
		}
	}
	if !useGPU {
		return backend, nil
	}
	engine, err := startGPU()
	switch {
	case err == nil:
		backend.Device, backend.Kernels, backend.Threads, backend.GPU = compute.GPU, "cuda", 0, engine.Device.Name
	case o.Device == compute.GPU:
		return compute.Backend{}, err
	default:
		backend.Reason = err.Error()
	}
	return backend, nil
}
