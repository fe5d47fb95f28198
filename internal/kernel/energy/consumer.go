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
	// OnGPU comes before Join, if a GPU is being set up whose Target holds the frames as the sink would get them. Of those,
	// the host then gets only the pixels that it asks for. Its part of the download is queued with them.
	OnGPU(*offload.Setup) (needed frame.Span, download offload.Part)
	// Join comes before the first frame. Masked may be nil, and so is noise unless the pedestal corrects
	// itself. The steps that it returns follow the sink's Write, and may change the frames and their Meta.
	Join(on compute.Device, masked []bool, noise []float64, frames func(*pipeline.Slot) frame.Batch) []pipeline.Step
	// Offset is told, in order and before the steps get the frame, how far a pedestal that corrects
	// itself lay above the darks in it. Unless that was measured in the frame, it is from earlier ones.
	Offset(adu float64, measured bool)
	// End follows the run, while the device is still there, and returns the run's error or its own.
	End(failure error) error
}
