package events

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/pedestal"
)

// Level is a threshold: what a pixel's value has to exceed. The zero Level
// stands for the default.
type Level struct {
	level           float64
	relative, given bool
}

// Sigma returns a threshold of so many times each pixel's own noise.
func Sigma(factor float64) Level { return Level{factor, true, true} }

// Value returns a threshold that is the same for every pixel.
func Value(value float64) Level { return Level{value, false, true} }

func (t Level) String() string {
	if t.relative {
		return fmt.Sprintf("%v sigma", t.level)
	}
	return fmt.Sprint(t.level)
}

func (t Level) at(noise float64) float64 {
	if t.relative {
		return t.level * noise
	}
	return t.level
}

// Options are the settings of Find. The zero value is the default.
type Options struct {
	Seed         Level // Sigma(5) by default
	Neighbour    Level // the same as Seed by default
	Connectivity int   // the pixels that touch a pixel: 4, or 8 (the default) with the corners
	// Threshold says how a pedestal is followed, and which σ counts: cluster.Auto by default.
	Threshold cluster.Threshold
	// Noise is σ for frames without a pedestal, if a threshold needs it.
	Noise   *cluster.NoiseMap
	Mask    frame.Mask // pixels to leave out, besides those that a pedestal masks
	Compute compute.Options
}

// Thresholds returns Seed and Neighbour, or their defaults.
func (o Options) Thresholds() (seed, neighbour Level) {
	seed = cmp.Or(o.Seed, Sigma(5))
	return seed, cmp.Or(o.Neighbour, seed)
}

// Check returns an error if an option is out of range.
func (o Options) Check() error {
	seed, neighbour := o.Thresholds()
	for _, t := range []Level{seed, neighbour} {
		if !(t.level >= 0 && t.level <= math.MaxFloat32) {
			return fmt.Errorf("a threshold is finite and not negative, not %v", t)
		}
	}
	switch {
	case seed.relative == neighbour.relative && neighbour.level > seed.level:
		return fmt.Errorf("the neighbour threshold (%v) is above the seed threshold (%v)", neighbour, seed)
	case o.Connectivity != 0 && o.Connectivity != 4 && o.Connectivity != 8:
		return fmt.Errorf("a pixel has 4 or 8 neighbours, not %d", o.Connectivity)
	case o.Compute.Device == compute.GPU:
		return fmt.Errorf("the variable-size finder runs on the CPU only; leave out %w", option.With("device", "gpu"))
	}
	return cluster.Options{Threshold: o.Threshold, Compute: o.Compute}.Check()
}

// checkFor returns an error unless the options and the pedestal, which may be
// nil, fit the frames.
func (o Options) checkFor(info frame.Info, start *pedestal.Pedestal) error {
	fits := func(what string, shape frame.Shape, values int) error {
		if shape != info.Shape || values != shape.Pixels() {
			return fmt.Errorf("%s is %v, but the frames of %s are %v (rows x columns)", what, shape, info.Name, info.Shape)
		}
		return nil
	}
	err := o.Check()
	if o.Mask.Bad != nil {
		err = cmp.Or(err, fits("the mask "+o.Mask.Name, o.Mask.Shape, len(o.Mask.Bad)))
	}
	switch seed, neighbour := o.Thresholds(); {
	case err != nil:
		return err
	case start != nil && o.Noise != nil:
		return errors.New("a pedestal brings its own noise, so a noise map does not apply")
	case start != nil:
		return cmp.Or(start.Check(), fits("the pedestal from "+start.Name, start.Shape, len(start.Mean)))
	case o.Noise == nil && (seed.relative || neighbour.relative):
		return errors.New("a threshold in sigma needs a pedestal or a noise map")
	case o.Noise == nil:
		return nil
	case slices.ContainsFunc(o.Noise.Values, func(noise float64) bool { return !(noise >= 0) }):
		return errors.New("the noise map holds values that are negative or NaN")
	}
	return fits("the noise map", o.Noise.Shape, len(o.Noise.Values))
}
