package calib

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// ErrNoPeak marks errors about an exposure that cannot give a gain.
var ErrNoPeak = errors.New("no photon peak")

// Options describe an exposure.
type Options struct {
	Energies []float64 // of its lines, in keV; see KAlpha
	// Near, unless 0, is roughly where the first line lies, in ADU above the
	// noise peak. Without it the strongest peak counts as one of the lines.
	Near float64
	// Shape is the sensor's, for FromClusters. If it is zero, the clusters' centres tell it.
	Shape   frame.Shape
	Threads int // all cores by default
}

// Check returns an error if an option is out of range.
func (o Options) Check() error {
	if len(o.Energies) == 0 {
		return errors.New("a calibration needs the energy of a line")
	}
	for i, energy := range o.Energies {
		if !(energy > 0) || math.IsInf(energy, 0) {
			return fmt.Errorf("an energy is a number of keV above 0, not %v", energy)
		} else if slices.Contains(o.Energies[:i], energy) {
			return fmt.Errorf("the line of %v keV is named twice", energy)
		}
	}
	if !(o.Near >= 0) || math.IsInf(o.Near, 0) {
		return fmt.Errorf("a peak lies above 0 ADU, not at %v", o.Near)
	}
	return nil
}

// Status says whether a pixel is good, and if not, why.
type Status uint8

// The statuses. A Noisy pixel has a gain, and the other bad ones have none.
const (
	Good        Status = iota
	Empty              // nothing was counted
	NoNoisePeak        // so raw values have no zero
	NoPhotonPeak
	Noisy
)

func (s Status) String() string {
	if s > Noisy {
		return fmt.Sprintf("status %d", uint8(s))
	}
	return [...]string{"good", "empty", "no_noise_peak", "no_photon_peak", "noisy"}[s]
}

// Line is where each pixel sees one energy.
type Line struct {
	Energy           float64   // in keV
	Position, Errors []float64 // in ADU above the noise peak
	Width            float64   // the median σ of the peak, in ADU
	KBeta            float64   // the photons of Kβ that were allowed for, for each one of the line
	Samples          []Sample  // the fits of the pixels with the lowest, the median and the highest position
}

// Sample is a pixel's spectrum around a peak: equal bins over [Lo, Hi).
type Sample struct {
	X, Y   int
	Lo, Hi float64
	Counts []float64
	Model  []float64 // NaN outside the fitted bins
}

// NoiseSource says how the noise was measured.
type NoiseSource string

// The sources of a noise map.
const (
	NoisePeak   NoiseSource = "noise_peak"
	EmptyCells  NoiseSource = "cluster_corners"
	PhotonWidth NoiseSource = "photon_peak" // which is more than the noise
)

// Peaks is what one exposure shows.
type Peaks struct {
	Shape       frame.Shape
	Lines       []Line
	Noise       []float64 // σ in ADU
	NoiseSource NoiseSource
	Status      []Status
	// Cloud is the σ of the charge cloud, in pixels, that explains the plateau
	// below the peak in single pixels. Lift is the share by which that sharing
	// had lowered the fitted positions, and by which they were raised.
	Cloud, Lift float64
	Passes      int // over a file of clusters
	Warnings    []error
}

func (p *Peaks) warnf(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Errorf(format, args...))
}

func unknown(pixels int) []float64 { return slices.Repeat([]float64{math.NaN()}, pixels) }
