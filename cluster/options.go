package cluster

import (
	"cmp"
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/pedestal"
)

// Threshold says how the pedestal is followed, and which σ sets a pixel's threshold.
type Threshold = pedestal.Threshold

// The thresholds, as in package pedestal.
const (
	Auto  = pedestal.Auto
	Track = pedestal.Track
	Fixed = pedestal.Fixed
)

// UsualRecoverAfter is a period in which, at a usual flux, even a pixel in
// 9×9 windows is sure to be updated.
const UsualRecoverAfter = 256

// Options are the settings of Find. The zero value is the default. Masks, the
// pedestal's memory and the common mode come with the pedestal.
type Options struct {
	Size      int        // of the window: 3 (the default), 5, 7 or 9
	Type      frame.Type // of the values: int32 or float32, the default for raw frames and for calibrated ones
	Sigma     float64    // the threshold in units of a pixel's noise; 5 by default
	Threshold Threshold  // Auto by default
	// RecoverAfter, unless 0, cuts the run into periods of so many frames. A
	// pixel that a whole period did not update takes its last value as its mean.
	// Auto has no need of it.
	RecoverAfter int
	Compute      compute.Options
	Absences     Absences // or nil
}

// Absences is told where Find cannot look. The spans are in order, and valid until a call returns.
type Absences interface {
	// Mask comes before the first frame, and after the last one with the pixels that turned out to be hot.
	Mask(pixels []frame.Span)
	// Lack comes for each frame that lacks others, before its clusters. It may name masked pixels too.
	Lack(position int, pixels []frame.Span)
}

// Output returns the layout of the clusters that Find gives for a source.
func (o Options) Output(in frame.Info) Layout {
	if adc.IsCalibrated(in) {
		o.Type = cmp.Or(o.Type, frame.Float32)
	}
	return o.layout()
}

func (o Options) layout() Layout { return Layout{cmp.Or(o.Size, 3), cmp.Or(o.Type, frame.Int32)} }

func (o Options) sigma() float64 { return cmp.Or(o.Sigma, 5) }

// Check returns an error if an option is out of range.
func (o Options) Check() error {
	const leastSigma, largestSigma, longestPeriod = 1e-3, 1e6, 1 << 30
	switch layout := o.layout(); {
	case layout.Size < 3 || layout.Size > 9 || layout.Size%2 == 0:
		return fmt.Errorf("the window's size is 3, 5, 7 or 9, not %d", layout.Size)
	case layout.Type != frame.Int32 && layout.Type != frame.Float32:
		return fmt.Errorf("the finder gives int32 or float32 values, not %q", layout.Type)
	case !(o.sigma() >= leastSigma && o.sigma() <= largestSigma):
		return fmt.Errorf("sigma must be from %v to %.0f, not %v", leastSigma, largestSigma, o.Sigma)
	case o.RecoverAfter < 0 || o.RecoverAfter > longestPeriod:
		return fmt.Errorf("the period of recovery must be from 1 to %d frames, not %d", longestPeriod, o.RecoverAfter)
	}
	return cmp.Or(o.Threshold.Check(), o.Compute.Check())
}
