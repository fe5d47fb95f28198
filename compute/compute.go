// Package compute says where and how frames are processed. None of its
// options changes a result: they decide only how soon it comes.
//
// Every package that processes frames takes these Options as its own Options'
// Compute, and reports the Backend that ran in its Summary. Progress may be
// called from any goroutine, but from one at a time.
package compute

import (
	"errors"
	"fmt"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// Device is the hardware that computes.
type Device string

// The devices. The empty Device means Auto.
const (
	Auto Device = "auto" // the GPU if there is one and it shortens the run
	CPU  Device = "cpu"
	GPU  Device = "gpu" // an error, never the CPU, where no GPU is usable
)

// Errors of the GPU device.
var (
	ErrNoGPU     = errors.New("no usable GPU")
	ErrGPUMemory = errors.New("the GPU is out of memory")
)

// Limits of the options.
const (
	maxThreads = 1024
	maxBatch   = 1 << 16
)

// Options are the settings of the pipeline. The zero value chooses well.
type Options struct {
	Device  Device
	Threads int  // compute threads on the CPU; by default a quarter of the cores is left for reading and writing
	Batch   int  // frames that move through the pipeline together
	Plain   bool // use plain Go on the CPU, not SIMD
	Trace   bool // keep every interval in the timeline, for a trace
	// Progress, if set, is told how many frames are done after each batch.
	Progress func(done int)
}

// Check returns an error if an option is out of range.
func (o Options) Check() error {
	switch {
	case o.Device != "" && o.Device != Auto && o.Device != CPU && o.Device != GPU:
		return fmt.Errorf("the device is auto, cpu or gpu, not %q", o.Device)
	case o.Threads < 0 || o.Threads > maxThreads:
		return fmt.Errorf("threads must be from 1 to %d, or 0 to choose, not %d", maxThreads, o.Threads)
	case o.Batch < 0 || o.Batch > maxBatch:
		return fmt.Errorf("a batch must be from 1 to %d frames, or 0 to choose, not %d", maxBatch, o.Batch)
	}
	return nil
}

// Backend says what did the work.
type Backend struct {
	Device  Device `json:"device"`
	Kernels string `json:"backend"`                 // "go", "avx2", "avx512" or "cuda"
	GPU     string `json:"gpu,omitempty"`           // the card's name
	Threads int    `json:"threads,omitempty"`       // on the CPU
	Batch   int    `json:"batch"`                   // frames
	Reason  string `json:"device_reason,omitempty"` // why Auto chose the device
}

func (b Backend) String() string {
	if b.Device == GPU {
		return fmt.Sprintf("the GPU (%s)", b.GPU)
	}
	return fmt.Sprintf("the CPU (%s, %s)", b.Kernels, words.Count(b.Threads, "thread"))
}
