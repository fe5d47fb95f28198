package compute

import (
	"fmt"

	"github.com/sluice-xray/sluice/internal/base/words"
)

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
