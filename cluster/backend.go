package cluster

import (
	"fmt"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/finder"
	"github.com/sluice-xray/sluice/internal/pipeline"
	"github.com/sluice-xray/sluice/internal/simd"
)

// Backend says what did the work.
type Backend struct {
	Device  compute.Device `json:"device"`
	Kernels string         `json:"backend"`                 // "go", "avx2" or "cuda"
	GPU     string         `json:"gpu,omitempty"`           // the card's name
	Threads int            `json:"threads,omitempty"`       // on the CPU
	Batch   int            `json:"batch"`                   // frames
	Reason  string         `json:"device_reason,omitempty"` // why compute.Auto chose the device
}

func (b Backend) String() string {
	switch {
	case b.Device == compute.GPU:
		return fmt.Sprintf("the GPU (%s)", b.GPU)
	case b.Threads == 1:
		return fmt.Sprintf("the CPU (%s, 1 thread)", b.Kernels)
	}
	return fmt.Sprintf("the CPU (%s, %d threads)", b.Kernels, b.Threads)
}

// Rough costs, by which compute.Auto chooses.
const (
	gpuStart      = time.Second
	simdPerPixel  = time.Nanosecond
	plainPerPixel = 20 * time.Nanosecond
)

func chooseStage(rule finder.Rule, start finder.State, info frame.Info, o compute.Options) (finder.Stage, Backend, error) {
	batch, err := pipeline.BatchFrames(info, o)
	if err != nil {
		return nil, Backend{}, err
	}
	backend, perPixel := Backend{Device: compute.CPU, Kernels: "go", Batch: batch}, plainPerPixel
	if simd.AVX2 && !o.Plain {
		backend.Kernels, perPixel = "avx2", simdPerPixel
	}
	useGPU := o.Device == compute.GPU
	if o.Device == "" || o.Device == compute.Auto {
		useGPU = time.Duration(info.Frames*info.Shape.Pixels()/o.ThreadCount())*perPixel > gpuStart
		backend.Reason = "the run is too short to repay starting a GPU"
		if useGPU {
			backend.Reason = "the run is long enough to repay starting it"
		}
	}
	if useGPU {
		gpu, err := finder.NewGPU(rule, start, info.Frames, batch)
		if err == nil {
			backend.Device, backend.Kernels, backend.GPU = compute.GPU, "cuda", gpu.Card().Name
			return gpu, backend, nil
		}
		if o.Device == compute.GPU {
			return nil, Backend{}, err
		}
		backend.Reason = err.Error()
	}
	cpu := finder.NewCPU(rule, start, o.ThreadCount(), o.Plain)
	backend.Threads = cpu.Threads()
	return cpu, backend, nil
}
