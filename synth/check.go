package synth

import (
	"cmp"
	"fmt"
	"math"
)

// Limits of a run.
const (
	maxPhotonsPerPixel = 16
	maxCloud           = 4
	maxADU             = 1e9
)

func (r *Run) check(frames int) error {
	switch err := r.Shape.Check(); {
	case err != nil:
		return err
	case frames < 0:
		return fmt.Errorf("a run cannot have %d frames", frames)
	}
	return cmp.Or(r.checkLight(), r.checkPattern(), r.checkExperiment(), r.checkPedestal(), r.checkPixels())
}

// between also refuses NaN.
func between[T int | float64](what string, value, lo, hi T) error {
	if value >= lo && value <= hi {
		return nil
	}
	return fmt.Errorf("%s must be from %v to %v, not %v", what, lo, hi, value)
}

func checkPosition(what string, position int) error {
	if position < 0 {
		return fmt.Errorf("%s cannot be at frame %d: frames count from 0", what, position)
	}
	return nil
}

func (r *Run) checkLight() error {
	most := maxPhotonsPerPixel * r.Shape.Pixels()
	switch {
	case r.Photons < 0 || r.Photons > most:
		return fmt.Errorf("a frame of %v takes from 0 to %d photons, not %d", r.Shape, most, r.Photons)
	case !(r.Cloud > 0 && r.Cloud <= maxCloud):
		return fmt.Errorf("the charge cloud must be above 0 and at most %d pixels, not %v", maxCloud, r.Cloud)
	case r.Absorption != 0 && !(r.mainEnergy() > 0):
		return fmt.Errorf("a depth of absorption needs an energy above 0, not %v", r.mainEnergy())
	}
	for _, line := range r.Lines {
		if line != (Line{}) && !(line.Energy > 0 && line.Energy <= maxADU && line.Share > 0 && !math.IsInf(line.Share, 0)) {
			return fmt.Errorf("a line needs an energy and a share that are finite and above 0, not %v and %v", line.Energy, line.Share)
		}
	}
	return cmp.Or(between("the photons in a dark frame", r.DarkPhotons, 0, most),
		between("the absorption length", r.Absorption, 0, 1000),
		checkPosition("the shutter", r.Shutter))
}

func (r *Run) checkPattern() error {
	switch {
	case r.Pattern == "" || r.Pattern == Flat || r.Pattern == Chart:
		return nil
	case !r.Pattern.Focused() && r.Pattern != Edge:
		return fmt.Errorf("the pattern is flat, chart, spot, line or edge, not %q", r.Pattern)
	}
	if x, y := r.focusCentre(); !r.onSensor(x, y) {
		return fmt.Errorf("the focus at x = %v, y = %v is outside a frame of %v", x, y, r.Shape)
	}
	side := float64(max(r.Shape.Rows, r.Shape.Cols))
	for _, loss := range r.Focus.Losses {
		if err := cmp.Or(between("the offset of a loss", loss.Offset, -side, side), between("its share", loss.Share, 0, 1000), between("its width", loss.Width, 0, side)); err != nil {
			return err
		}
	}
	return cmp.Or(between("the tilt", r.Focus.Tilt, -80, 80), between("the curvature", r.Focus.Curvature, -1, 1),
		between("the width of the focus", r.Focus.Width, 0, side),
		between("the share of the background", r.Focus.Background, 0, 1))
}

func (r *Run) checkPedestal() error {
	for _, step := range r.Steps {
		if err := cmp.Or(checkPosition("a step", step.Position), between("a step", step.Height, -maxADU, maxADU)); err != nil {
			return err
		}
	}
	return cmp.Or(between("the drift", r.Drift, -maxADU, maxADU),
		between("the spread of the drift", r.DriftSpread, 0, 100),
		between("the offset", r.Offset, -maxADU, maxADU),
		between("the spread of the offset", r.OffsetSpread, 0, maxADU))
}

func (r *Run) checkPixels() error {
	return cmp.Or(between("the number of hot pixels", r.Hot.Pixels, 0, r.Shape.Pixels()),
		between("the number of noisy pixels", r.Noisy.Pixels, 0, r.Shape.Pixels()-r.Hot.Pixels),
		between("the share of the frames in which a hot pixel fires", r.Hot.Share, 0, 1),
		between("the signal of a hot pixel", r.Hot.Signal, -maxADU, maxADU),
		checkPosition("the start of the hot pixels", r.Hot.From),
		between("the factor on the noise of a noisy pixel", cmp.Or(r.Noisy.Factor, 1), 1, 1000),
		between("the bits of the ADC", cmp.Or(r.ADCBits, 16), 1, 16))
}
