package energy

import (
	"cmp"
	"fmt"
	"maps"
	"math"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/pedestal"
)

// Limits of PhotonEnergy and Step, in keV. The upper one catches most values in eV.
const (
	leastPhotonEnergy = 0.01
	mostPhotonEnergy  = 500
	leastStep         = 1e-6
)

// defaultSteps, in keV, keep the whole range of a JUNGFRAU in an int32, and its noise in an int16.
var defaultSteps = map[frame.Type]float64{frame.Int16: 0.1, frame.Int32: 0.001}

// Options are the settings of Convert. The zero value gives keV.
type Options struct {
	// PhotonEnergy, in keV, turns each energy into the nearest whole number of
	// such photons. Ties go to the even number, and no count is below 0.
	PhotonEnergy float64
	// Values is frame.Float32 by default. In frame.Int16 and frame.Int32 the lowest
	// value marks an absent pixel, and the highest a saturated one.
	Values frame.Type
	// Step is the energy in keV for which a whole number of 1 stands, without a
	// PhotonEnergy. By default it is 0.1 for int16, and 0.001 for int32.
	Step float64
	// Threshold is pedestal.Auto by default: saturated values are marked, and a pedestal from
	// FromPedestal corrects itself as in package cluster. With Track and Fixed it stays fixed.
	Threshold pedestal.Threshold
	Mask      frame.Mask
	Compute   compute.Options
}

// Check returns an error if an option is out of range.
func (o Options) Check() error {
	within := func(keV, least float64) bool { return keV == 0 || keV >= least && keV <= mostPhotonEnergy }
	switch {
	case !within(o.PhotonEnergy, leastPhotonEnergy):
		return fmt.Errorf("the photon energy must be from %v to %v keV, not %v", leastPhotonEnergy, mostPhotonEnergy, o.PhotonEnergy)
	case o.values() != frame.Float32 && !o.IsWhole():
		return fmt.Errorf("%w must be float32, int16 or int32, not %q", option.Named("values"), o.Values)
	case !within(o.Step, leastStep):
		return fmt.Errorf("%w must be from %v to %v keV, not %v", option.Named("energy-step"), leastStep, mostPhotonEnergy, o.Step)
	case o.Step != 0 && (!o.IsWhole() || o.PhotonEnergy != 0):
		return fmt.Errorf("%w applies only to energies with %w or %w, not to floats or photons",
			option.Named("energy-step"), option.With("values", frame.Int16), option.With("values", frame.Int32))
	}
	return cmp.Or(o.Threshold.Check(), o.Compute.Check())
}

func (o Options) values() frame.Type { return cmp.Or(o.Values, frame.Float32) }

// IsWhole reports whether the frames are of a type of whole numbers.
func (o Options) IsWhole() bool { return o.Values == frame.Int16 || o.Values == frame.Int32 }

// Unit returns "keV" or "photons".
func (o Options) Unit() string {
	if o.PhotonEnergy != 0 {
		return "photons"
	}
	return "keV"
}

// Scale returns how many of the Unit a value of 1 stands for.
func (o Options) Scale() float64 {
	if !o.IsWhole() || o.PhotonEnergy != 0 {
		return 1
	}
	return cmp.Or(o.Step, defaultSteps[o.Values])
}

// Output describes the frames that Convert makes of a source's. They name no
// detector, so that nothing looks for gain bits in them.
func (o Options) Output(raw frame.Info) frame.Info {
	info := frame.Info{Name: raw.Name, Shape: raw.Shape, Type: o.values(), Frames: raw.Frames, Geometry: raw.Geometry, Fields: raw.Fields,
		Starts: raw.Starts, Inputs: raw.AllInputs(), Layout: raw.Layout, Experiment: raw.Experiment, Converted: o.IsWhole(), Details: map[string]any{}}
	maps.Copy(info.Details, raw.Details)
	info.Details["unit"] = o.Unit()
	if raw.Detector != "" {
		info.Details["raw_detector"] = string(raw.Detector)
	}
	if o.PhotonEnergy != 0 {
		info.Details["photon_energy"] = o.PhotonEnergy
	} else if o.IsWhole() {
		info.Details["scale"] = o.Scale()
	}
	if mark := math.Ldexp(1, 8*info.Type.Size()-1); o.IsWhole() {
		info.Validity.Least, info.Validity.Most = new(1-mark), new(mark-2)
	}
	info.Validity.Flags = o.flags(raw)
	if raw.Layout.Shares() {
		shared := *raw.Layout
		shared.Unshared, info.Layout, info.Validity.Flags = false, &shared, raw.Layout.Shared(info.Validity.Flags)
	}
	return info
}

// flags joins the mask to those of the source.
func (o Options) flags(raw frame.Info) []frame.PixelFlags {
	if len(o.Mask.Bad) != raw.Shape.Pixels() {
		return raw.Validity.Flags
	}
	flags := make([]frame.PixelFlags, len(o.Mask.Bad))
	copy(flags, raw.Validity.Flags)
	for i, bad := range o.Mask.Bad {
		if bad && flags[i]&frame.GapPixel == 0 {
			flags[i] |= frame.MaskedPixel
		}
	}
	return flags
}
