package hist

import (
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/survey"
)

// EnergySink is a frame.Sink that counts, on the CPU, the keV that energy.Convert writes. Its Filler gives the counts.
type EnergySink struct{ *Filler }

// described is a source that is never read.
type described struct {
	frame.Source
	info frame.Info
}

func (d described) Info() frame.Info { return d.info }

// NewEnergySink takes what energy.Options.Output says of the frames. The values of the
// pixels that noGain marks, which may be nil, are counted as such. Close it when done.
func NewEnergySink(energies frame.Info, noGain []bool, o Options) (EnergySink, error) {
	if energies.Type != frame.Float32 || o.Pedestal != nil || noGain != nil && len(noGain) != energies.Shape.Pixels() {
		return EnergySink{}, fmt.Errorf("%s: energies are counted as float32, without another pedestal, and with a mark of the gain for each pixel or none", energies.Name)
	}
	o.Compute.Device = compute.CPU
	f, err := newFiller(described{info: energies}, o, noGain)
	if err != nil {
		return EnergySink{}, err
	}
	f.description.Quantity, f.description.GainApplied, f.losses = Subtracted, true, survey.NewTally(energies)
	return EnergySink{f}, nil
}

// Write counts a batch.
func (s EnergySink) Write(b frame.Batch) error {
	if s.closed {
		return errClosed
	}
	return s.stage.Steps()[0].Do(&pipeline.Slot{Frames: b})
}
