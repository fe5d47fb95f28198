package job

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/format/assembly"
	"github.com/sluice-xray/sluice/internal/format/sls"
	kernel "github.com/sluice-xray/sluice/internal/kernel/energy"
	"github.com/sluice-xray/sluice/pedestal"
)

// calibrating is the options of a stage that turns raw frames into keV or, without gains, only subtracts their pedestal.
type calibrating struct {
	Darks
	gain []string
	hg0  bool
}

// calibrator is a stage that can do so.
type calibrator interface {
	// calibrating returns nil if it takes the values as they are.
	calibrating() *calibrating
}

// calibrating returns nil unless the stage calibrates its frames.
func (r *stageRun) calibrating() *calibrating {
	if c, ok := r.stage.(calibrator); ok {
		return c.calibrating()
	}
	return nil
}

func (c *calibrating) check() error {
	switch {
	case c.Threshold.IsPlain() && c.CommonMode != "" && c.CommonMode != pedestal.NoCommonMode:
		return Usagef("energies are corrected for the common mode only with %w", option.With("threshold", pedestal.Auto))
	case c.Threshold.IsPlain() && c.Samples != nil && c.Dark == nil:
		return Usagef("with %w the pedestal stays fixed, so %w applies only to dark frames", option.With("threshold", c.Threshold), named("samples"))
	}
	return c.checkOne()
}

// constantsReader returns the pedestal and the gains for the first chosen frame.
type constantsReader func(context.Context) (levels, gain energy.Constants, err error)

// prepare does all that can fail before the first frame.
func (c *calibrating) prepare(r *stageRun, o energy.Options) (_ constantsReader, err error) {
	gains := sync.OnceValues(func() (energy.Constants, error) { return c.readGain(r) })
	if !r.rehearsal && !r.streamed {
		// For a large detector, each of these takes as long as hundreds of its frames.
		var reading parallel.Group
		reading.Go(func() { _, _ = gains() })
		r.opened = append(r.opened, reading.Wait, offload.Warm(r.compute(), kernel.WorkOf(r.info, !c.Threshold.IsPlain())))
	}
	if err = c.loadLevels(r); err == nil && r.rehearsal {
		err = c.tryConstants(r, o)
	}
	return func(ctx context.Context) (levels, gain energy.Constants, err error) {
		if levels, err = c.levels(ctx, r); err == nil {
			gain, err = gains()
		}
		return levels, gain, err
	}, err
}

// loadLevels reads a pedestal that has its noise, or bare planes.
func (c *calibrating) loadLevels(r *stageRun) error {
	if r.in.Levels == nil && r.in.Pedestal == nil && !c.Threshold.IsPlain() && !isNpy(c.Pedestal) && r.hasForeignPedestal() {
		if p, err := format.ReadPedestalFor(r.firstHeader(), c.Pedestal); err == nil && p.Noise != nil { // an error is met again below
			r.in.Pedestal = p
		}
	}
	if kind, _ := format.KindOf(c.Pedestal); r.in.Levels == nil && (kind == format.Pedestal || r.in.Pedestal != nil) {
		return r.loadPedestal()
	}
	levels, err := load(&r.in.Levels, c.Pedestal, format.ReadEnergyPedestal)
	if levels != nil && c.CommonMode != "" && c.CommonMode != pedestal.NoCommonMode {
		return fmt.Errorf("%s has no noise, so the common mode cannot be corrected; give %w, or a pedestal that sluice pedestal saved", levels.Name, named("dark"))
	}
	return err
}

// rescales says whether the frames are calibrated already, and the stage takes such with a fixed pedestal.
func rescales(r *stageRun) bool {
	_, isSum := r.stage.(*Sum)
	return isSum && adc.IsCalibrated(r.info)
}

// tryConstants checks the gains, and any saved pedestal, without measuring the darks.
func (c *calibrating) tryConstants(r *stageRun, o energy.Options) error {
	gain, err := c.readGain(r)
	if err != nil {
		return err
	} else if gain.Planes == nil {
		gain = energy.Constants{Shape: r.sensor, Planes: [][]float64{slices.Repeat([]float64{1}, r.sensor.Pixels())}}
	}
	levels := energy.Constants{Shape: r.sensor, Planes: [][]float64{make([]float64, r.sensor.Pixels())}}
	if r.in.Levels != nil {
		levels = format.FollowConstants(r.info, *r.in.Levels)
		err = r.expectStored(levels.Name, levels.Shape)
	}
	if err == nil && gain.Shape != sls.ModuleShape { // a module's are placed when the detector is known
		err = r.expectStored(gain.Name, gain.Shape)
	}
	if err != nil || rescales(r) {
		return err
	}
	return r.tryEmpty(func(_ context.Context, none frame.Source, _ compute.Options) error {
		_, err := energy.NewSource(none, levels, gain, o)
		return err
	})
}

// levels returns the pedestal of each gain stage.
func (c *calibrating) levels(ctx context.Context, r *stageRun) (energy.Constants, error) {
	if r.in.Levels == nil && r.hasForeignPedestal() {
		follows, err := r.bearsOutForeign(ctx)
		if err == nil && !follows {
			_, err = load(&r.in.Levels, c.Pedestal, format.ReadEnergyPedestal)
		}
		if err != nil {
			return energy.Constants{}, err
		}
	}
	if r.in.Levels != nil {
		levels := format.FollowConstants(r.info, *r.in.Levels)
		if c.hg0 && r.info.Fields&frame.HasGainMode == 0 {
			levels = forHighGain(levels)
		}
		if err := assembly.CheckMadeFrom(levels.Name, r.in.Levels.Geometry, r.info); err != nil {
			return levels, err
		}
		return levels, r.checkOneForAllCells(ctx, levels)
	}
	p, err := r.start(ctx)
	if err != nil {
		return energy.Constants{}, err
	}
	if rescales(r) {
		return energy.Constants{Name: p.Name, Shape: p.Shape, Planes: [][]float64{p.Mean}}, nil
	}
	levels, err := energy.FromPedestal(p)
	if err != nil || c.Threshold.IsPlain() || !r.darks.Given() || resumes(p) {
		return levels, err
	}
	lit, err := r.isEvenlyLit(ctx, p)
	if lit { // bare planes stay fixed
		levels = energy.Constants{Kind: levels.Kind, Name: levels.Name, Shape: levels.Shape, Geometry: levels.Geometry, Planes: levels.Planes, Cells: levels.Cells}
	}
	return levels, err
}

// forHighGain has the planes of high-gain mode, if there are any, serve frames that do not say their mode.
func forHighGain(c energy.Constants) energy.Constants {
	if c.HighGain != nil {
		c.Planes, c.Cells = c.HighGain, maps.Clone(c.Cells)
		for number, cell := range c.Cells {
			c.Cells[number] = forHighGain(cell)
		}
	}
	return c
}

func (c *calibrating) readGain(r *stageRun) (gain energy.Constants, err error) {
	o := format.GainOptions{HG0: c.hg0}
	switch {
	case len(c.gain) == 0:
		return gain, nil
	case r.in.Gain != nil:
		return format.FollowConstants(r.info, *r.in.Gain), nil
	case r.sensor != frame.Shape{}:
		return format.ReadGainFor(r.info, c.gain, o)
	}
	// As one module's, each file can be tried before the detector is known.
	for i := 0; i < len(c.gain) && err == nil; i++ {
		gain, err = format.ReadGainFor(frame.Info{Shape: sls.ModuleShape}, c.gain[i:i+1], o)
	}
	return gain, err
}
