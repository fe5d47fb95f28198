package energy

import (
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// Consumer is a sink of energy.Convert that goes on with the calibrated frames in the same pipeline.
// It adds them up, so its pedestal is followed as with follow.Rule.Dense.
type Consumer interface {
	// Begin comes first. Masked may be nil, and so is noise unless the pedestal corrects itself.
	Begin(masked []bool, noise []float64) error
	// OnGPU is called if a GPU is being set up whose Target holds the frames as the sink would get them.
	// They then stay there, and the part that it returns is queued in place of their download.
	OnGPU(*offload.Setup) offload.Part
	// Join comes before the first frame. The steps that it returns follow the sink's Write, and may change the frames and their Meta.
	Join(on compute.Device, frames func(*pipeline.Slot) frame.Batch) []pipeline.Step
	// Offset is told, in order and before the steps get the frame, how far a pedestal that corrects
	// itself lay above the darks in it. Unless that was measured in the frame, it is from earlier ones.
	Offset(adu float64, measured bool)
	// End follows the run, while the device is still there, and returns the run's error or its own.
	End(failure error) error
}
