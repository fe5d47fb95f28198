package calib

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
)

// Calibration says that a photon of E keV gives Offset + Gain·E ADU above the noise peak.
type Calibration struct {
	Shape       frame.Shape
	Gain        []float64
	GainErrors  []float64 // the statistical σ
	Offset      []float64 // nil unless the lines have several energies
	Noise       []float64 // σ in ADU
	NoiseSource NoiseSource
	Status      []Status
}

// noisyFactor is how many times the median noise makes a pixel Noisy.
const noisyFactor = 3

// Combine fits a straight line to each pixel's peaks. With one energy, that
// line goes through the noise peak. A pixel needs all its peaks.
func Combine(exposures ...*Peaks) (*Calibration, error) {
	if len(exposures) == 0 {
		return nil, errors.New("a calibration needs an exposure")
	}
	shape, forNoise := exposures[0].Shape, exposures[0]
	c := &Calibration{Shape: shape, Gain: unknown(shape.Pixels()), GainErrors: unknown(shape.Pixels()), Status: make([]Status, shape.Pixels())}
	var lines []Line
	for _, e := range exposures {
		if e.Shape != shape {
			return nil, fmt.Errorf("one exposure has %v pixels and another %v", shape, e.Shape)
		}
		lines = append(lines, e.Lines...)
		if forNoise.NoiseSource == PhotonWidth {
			forNoise = e
		}
		for pixel, status := range e.Status {
			c.Status[pixel] = cmp.Or(c.Status[pixel], status)
		}
	}
	if slices.ContainsFunc(lines, func(l Line) bool { return l.Energy != lines[0].Energy }) {
		c.Offset = unknown(shape.Pixels())
	}
	c.Noise, c.NoiseSource = slices.Clone(forNoise.Noise), forNoise.NoiseSource
	limit := noisyFactor * robust.Median(c.Noise)
	for pixel, status := range c.Status {
		if status == Good {
			c.regress(pixel, lines, limit)
		}
	}
	if !slices.Contains(c.Status, Good) {
		return nil, fmt.Errorf("%w: no pixel shows every line, in the order of their energies", ErrNoPeak)
	}
	return c, nil
}

func (c *Calibration) regress(pixel int, lines []Line, noiseLimit float64) {
	var weights, energy, position float64
	for _, l := range lines {
		w := 1 / (l.Errors[pixel] * l.Errors[pixel])
		weights, energy, position = weights+w, energy+w*l.Energy, position+w*l.Position[pixel]
	}
	energy, position = energy/weights, position/weights
	gain, offset, sigma := position/energy, 0.0, 1/math.Sqrt(weights)/energy
	if c.Offset != nil {
		var squares, products float64
		for _, l := range lines {
			w, d := 1/(l.Errors[pixel]*l.Errors[pixel]), l.Energy-energy
			squares, products = squares+w*d*d, products+w*d*l.Position[pixel]
		}
		gain, sigma = products/squares, 1/math.Sqrt(squares)
		offset = position - gain*energy
	}
	if !(gain > 0) {
		c.Status[pixel] = NoPhotonPeak
		return
	}
	c.Gain[pixel], c.GainErrors[pixel] = gain, sigma
	if c.Offset != nil {
		c.Offset[pixel] = offset
	}
	if c.Noise[pixel] > noiseLimit {
		c.Status[pixel] = Noisy
	}
}

// Mask returns the mask of all pixels that are not Good.
func (c *Calibration) Mask() frame.Mask {
	mask := frame.Mask{Name: "the calibration's mask", Shape: c.Shape, Bad: make([]bool, len(c.Status))}
	for pixel, status := range c.Status {
		mask.Bad[pixel] = status != Good
	}
	return mask
}
