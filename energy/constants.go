package energy

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/pedestal"
)

// Stages is the number of a JUNGFRAU's gain stages.
const Stages = 3

// Constants are the pedestals (ADU) or the gains (ADU per keV) of a detector.
type Constants struct {
	Name  string // what messages call them
	Shape frame.Shape
	// Planes has a row-major plane for each of G0, G1 and G2, or a single one.
	// NaN marks a value that is not known.
	Planes [][]float64
	// Warnings say what is doubtful about them. Convert passes them on in its Summary.
	Warnings []error
}

// FromPedestal returns the means of each gain stage, sharing their storage.
func FromPedestal(p *pedestal.Pedestal) (Constants, error) {
	if p.Step != 0 {
		return Constants{}, fmt.Errorf("%s was measured from calibrated frames; energies need the pedestal of raw darks", p.Name)
	}
	c := Constants{Name: p.Name, Shape: p.Shape, Planes: [][]float64{p.Mean}}
	if p.Stages != nil {
		c.Planes = p.Stages.Mean[:]
	}
	if p.CommonMode != "" {
		c.Warnings = []error{fmt.Errorf("%s: its common mode (%s) is for finding photons, and is not subtracted from energies", p.Name, p.CommonMode)}
	}
	return c, nil
}

func (c Constants) check(what string, info frame.Info) error {
	if c.Shape != info.Shape {
		return fmt.Errorf("the %s %s is %v, but the frames of %s are %v (rows x columns)", what, c.Name, c.Shape, info.Name, info.Shape)
	}
	if len(c.Planes) != 1 && len(c.Planes) != Stages {
		return fmt.Errorf("the %s %s has %d planes, not 1 or %d", what, c.Name, len(c.Planes), Stages)
	}
	for _, plane := range c.Planes {
		if len(plane) != c.Shape.Pixels() {
			return fmt.Errorf("the planes of the %s %s do not hold %v pixels each", what, c.Name, c.Shape)
		}
	}
	if len(c.Planes) == Stages && info.Detector != "" && info.Detector != frame.Jungfrau {
		return fmt.Errorf("the %s %s has a JUNGFRAU's three gain stages, but %s is from a %s", what, c.Name, info.Name, info.Detector)
	}
	return nil
}
