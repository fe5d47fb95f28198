// Package constants turns a measured pedestal into what package energy subtracts.
package constants

import (
	"fmt"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/pedestal"
)

// FromPedestal returns the means of each gain stage, sharing their storage.
func FromPedestal(p *pedestal.Pedestal) (_ energy.Constants, warnings []string, _ error) {
	if p.Step != 0 {
		return energy.Constants{}, nil, fmt.Errorf("%s was measured from calibrated frames; energies need the pedestal of raw darks", p.Name)
	}
	if p.CommonMode != "" {
		warnings = append(warnings, fmt.Sprintf("%s: its common mode (%s) is for finding photons, and is not subtracted from energies", p.Name, p.CommonMode))
	}
	c := energy.Constants{Name: p.Name, Shape: p.Shape, Planes: [][]float64{p.Mean}}
	if p.Stages != nil {
		c.Planes = p.Stages.Mean[:]
	}
	return c, warnings, nil
}
