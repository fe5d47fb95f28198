package hist

import (
	"cmp"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	kernel "github.com/sluice-xray/sluice/internal/kernel/hist"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/region"
)

// defaultGate lets a pedestal follow a drift. aare's 1σ lags far behind one.
const defaultGate = 3.0

// Options are the settings of a Filler.
type Options struct {
	Axis Axis
	// Pedestal, if set, is subtracted from each value and tracked.
	Pedestal *pedestal.Pedestal
	// Threshold is pedestal.Auto by default, which gives the values of package cluster.
	// With Track or Fixed, or with a Gate, each pixel only follows a moving average.
	Threshold pedestal.Threshold
	// Gate is how close to that average a value must be to update it, in units
	// of the pixel's noise at the start. 0 keeps the pedestal fixed, and nil means 3.
	Gate *float64
	Mask frame.Mask
	// Regions, if set, have a spectrum each in place of the pixels, and Wide counts.
	Regions *region.Set
	// Groups, if set, gives each group of frames its own spectra. Its positions go on from one Fill to the next.
	Groups  *group.Sorter
	Compute compute.Options
}

// Check returns an error if an option is out of range.
func (o Options) Check() error { return cmp.Or(o.Axis.Check(), o.checkGate(), o.Compute.Check()) }

// Describe returns the Description that a Filler gives such frames, before it has counted any.
func (o Options) Describe(info frame.Info) Description {
	d := Description{Shape: info.Shape, Axis: o.Axis, Quantity: Raw, Whole: !info.Type.IsFloat(), Unit: unitOf(info)}
	if o.Pedestal != nil {
		d.Quantity, d.Whole = Subtracted, false
	}
	if o.Regions != nil {
		d.Shape, d.Regions, d.Wide = shapeOf(o.Regions.Regions), o.Regions.Regions, true
	}
	d.List, _ = o.Groups.List()
	return d
}

// unitOf returns what a value of 1 stands for in calibrated frames, such as "keV" or "0.1 keV".
func unitOf(info frame.Info) string {
	unit, _ := info.Details["unit"].(string)
	if unit != KeV && unit != "photons" {
		return ""
	} else if scale, scaled := info.Details["scale"].(float64); scaled && scale != 1 {
		return fmt.Sprint(scale, " ", unit)
	}
	return unit
}

// follows says whether the pedestal corrects itself.
func (o Options) follows() bool { return o.Pedestal != nil && o.Gate == nil && !o.Threshold.IsPlain() }

func (o Options) gate() float64 { return *cmp.Or(o.Gate, new(defaultGate)) }

func (o Options) checkGate() error {
	if !(o.gate() >= 0) {
		return fmt.Errorf("%w cannot be %v", option.Named("gate"), o.gate())
	}
	return o.Threshold.Check()
}

// prepared returns a source in a type that the kernels take. Its flagged pixels are left to the mask.
func (o Options) prepared(src frame.Source) frame.Source {
	if o.Pedestal != nil {
		return o.Pedestal.Levelled(adc.NativeUnflagged(src))
	}
	return adc.Exact(src)
}

func (o Options) checkFor(info frame.Info) error {
	if o.Regions != nil && o.Regions.Shape != info.Shape {
		return fmt.Errorf("the regions are of %v pixels, but %s has %v", o.Regions.Shape, info.Name, info.Shape)
	}
	if err := cmp.Or(o.checkGate(), o.Compute.Check(), o.Mask.CheckFor(info)); err != nil || o.Pedestal == nil {
		return err
	}
	if o.Pedestal.CommonMode != "" && !o.follows() {
		return fmt.Errorf("%s was measured with a common mode, which histograms correct only with %w", o.Pedestal.Name, option.With("threshold", pedestal.Auto))
	}
	return cmp.Or(o.Pedestal.CheckFor(info), o.Pedestal.CheckNoise())
}

func (o Options) config(shape frame.Shape) kernel.Config {
	c := kernel.Config{Axis: kernel.Axis(o.Axis), Masked: make([]bool, shape.Pixels()), Regions: o.Regions}
	copy(c.Masked, o.Mask.Bad)
	if p, gate := o.Pedestal, o.gate(); p != nil {
		c.Weight = float32(1 / float64(p.Samples))
		for i, mean := range p.Mean {
			base := float32(mean)
			c.Base, c.Offset = append(c.Base, base), append(c.Offset, float32(mean-float64(base)))
			c.Gate = append(c.Gate, float32(gate*p.Noise[i]))
			c.Masked[i] = c.Masked[i] || math.IsNaN(mean)
		}
	}
	return c
}
