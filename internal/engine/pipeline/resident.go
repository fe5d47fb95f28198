package pipeline

import "github.com/sluice-xray/sluice/frame"

// Resident is a source whose frames may be in the GPU's memory already.
type Resident interface {
	// Resident is as frame.Viewer's View, but returns an address on the GPU, or 0.
	Resident(first int, meta []frame.Meta) uintptr
}

// IsResident says whether a source starts with frames on the GPU.
func IsResident(src frame.Source) bool {
	r, ok := src.(Resident)
	return ok && src.Info().Frames > 0 && r.Resident(0, make([]frame.Meta, 1)) != 0
}
