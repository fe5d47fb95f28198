package pipeline

import "github.com/sluice-xray/sluice/frame"

// IsResident says whether a source starts with frames on the GPU.
func IsResident(src frame.Source) bool {
	r, ok := src.(frame.Resident)
	return ok && src.Info().Frames > 0 && r.Resident(0, make([]frame.Meta, 1)) != 0
}
