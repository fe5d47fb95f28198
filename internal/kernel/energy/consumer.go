package energy

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// Consumer is a sink of energy.Convert that goes on with the calibrated frames in the same pipeline.
// It adds them up, so its pedestal is followed as with follow.Rule.Dense.
type Consumer interface {
	// Join comes before the first frame. Masked may be nil, and so is noise unless the pedestal corrects
	// itself. The steps that it returns follow the sink's Write, and may change the frames and their Meta.
	Join(masked []bool, noise []float64, frames func(*pipeline.Slot) frame.Batch) []pipeline.Step
	// Offset is told, in order and before the steps get the frame, how far a pedestal that corrects
	// itself lay above the darks in it. Unless that was measured in the frame, it is from earlier ones.
	Offset(adu float64, measured bool)
}
