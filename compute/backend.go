package compute

import "fmt"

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
	switch {
	case b.Device == GPU:
		return fmt.Sprintf("the GPU (%s)", b.GPU)
	case b.Threads == 1:
		return fmt.Sprintf("the CPU (%s, 1 thread)", b.Kernels)
	}
	return fmt.Sprintf("the CPU (%s, %d threads)", b.Kernels, b.Threads)
}
