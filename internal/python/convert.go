package python

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/filter"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/job/inputs"
)

// These operations turn frames into other frames.
func init() {
	register("energy", convertToEnergy)
	register("filter", applyFilter)
}

// stack is a sink that gathers frames in a block.
type stack struct {
	call  *call
	block *block
	bytes int
}

func newStack(c *call, info frame.Info) (stack, error) {
	s := stack{c, c.newBlock("the result"), info.Frames * info.FrameBytes()}
	if s.bytes > checkedBytes {
		return s, hostmem.Check("the result", s.bytes)
	}
	return s, nil
}

func (s stack) Write(b frame.Batch) error { return s.block.add(s.call, b.Pixels, s.bytes) }

// planes is an argument: paths, or an array of one plane or several.
type planes struct {
	paths []string
	energy.Constants
}

func (p *planes) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return json.Unmarshal(text, &p.paths)
	}
	var a array[float64]
	if err := a.UnmarshalJSON(text); err != nil {
		return err
	}
	p.Constants = energy.Constants{Name: "the array", Shape: a.plane()}
	if len(a.values) == 0 {
		return errors.New("an array of pedestals or gains is empty")
	}
	p.Planes = slices.Collect(slices.Chunk(a.values, p.Shape.Pixels()))
	return nil
}

func convertToEnergy(c *call, args struct {
	Frames frames
	running
	Measured       pedestalValue
	Pedestal, Gain planes
	HG0            bool
	PhotonEnergy   float64
	Mask           mask
}) (_ any, err error) {
	info, pedestal, gain := args.Frames.Info(), args.Pedestal.Constants, args.Gain.Constants
	if args.Measured.Pedestal != nil {
		pedestal, err = energy.FromPedestal(args.Measured.Pedestal)
	} else if args.Pedestal.paths != nil {
		pedestal, err = format.ReadEnergyPedestal(args.Pedestal.paths[0])
	}
	if err == nil && args.Gain.paths != nil {
		gain, err = format.ReadGainFor(info, args.Gain.paths, format.GainOptions{HG0: args.HG0})
	}
	c.warn(inputs.MaskWarnings(args.Mask.Mask)...)
	o := energy.Options{PhotonEnergy: args.PhotonEnergy, Mask: args.Mask.Mask}
	if err == nil {
		o.Compute, err = args.over(c, "energies", info)
	}
	if err != nil {
		return nil, err
	}
	out, err := newStack(c, o.Output(info))
	if err != nil {
		return nil, err
	}
	s, err := energy.Convert(c, args.Frames.Source, pedestal, gain, out, o)
	if err != nil {
		return nil, err
	}
	c.warn(s.Warnings...)
	return out.block, nil
}

func applyFilter(c *call, args struct {
	Frames frames
	running
	Chain filter.Chain
	Scale [2]float64
}) (_ any, err error) {
	o := filter.Options{Chain: args.Chain, Scale: filter.Scale{Lo: args.Scale[0], Hi: args.Scale[1]}}
	if o.Compute, err = args.over(c, "filtering", args.Frames.Info()); err != nil {
		return nil, err
	}
	out, err := newStack(c, o.Output(args.Frames.Info()))
	if err != nil {
		return nil, err
	}
	s, err := filter.Apply(c, args.Frames.Source, out, o)
	if err != nil {
		return nil, err
	}
	c.warn(s.Warnings...)
	return out.block, nil
}
