package main

import (
	"context"
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
)

type energyCommand struct {
	Data     []string    `arg:"" sep:"none" help:"The raw frames; several files make one run."`
	Dark     string      `placeholder:"DARK" help:"Dark frames, in place of --pedestal; for a JUNGFRAU, one run with all gain stages."`
	Pedestal string      `placeholder:"FILE" help:"A pedestal that sluice pedestal saved, or a .npy of (rows, columns) or (3, rows, columns)."`
	Gain     []string    `required:"" sep:"none" placeholder:"FILE" help:"Gains in ADU per keV: such a .npy, or PSI's gain file. Repeat it for each module, in the run's order."`
	Out      outputFlags `embed:"" set:"output=The frames to write: .npy, .h5 or .tif."`

	HG0           bool     `name:"hg0" help:"Take HG0 in place of G0 from PSI's gain files."`
	PhotonEnergy  *float64 `placeholder:"KEV" help:"Write whole numbers of photons of this energy, not keV."`
	Mask          string   `placeholder:"FILE" help:"A .npy or TIFF of one frame, not 0 for each pixel to leave out."`
	WriteSwitches string   `placeholder:"OUT.npy" help:"Write each pixel's number of frames in G1 or G2."`

	Input    inputFlags    `embed:"" group:"Reading frames"`
	Pipeline pipelineFlags `embed:"" group:"Running"`
}

func (e *energyCommand) options() (energy.Options, error) {
	o := energy.Options{Compute: e.Pipeline.options(nil)}
	if e.PhotonEnergy != nil {
		if o.PhotonEnergy = *e.PhotonEnergy; o.PhotonEnergy == 0 {
			return o, usagef("%w cannot be 0", option.Named("photon-energy"))
		}
	}
	if err := o.Check(); err != nil {
		return o, usageError{err}
	}
	if err := output.CheckName(e.WriteSwitches, "a map of switches", ".npy"); err != nil {
		return o, err
	}
	return o, distinctOutputs(e.Out.Output, output.Sidecar(e.Out.Output), e.WriteSwitches, e.Pipeline.Trace)
}

func (e *energyCommand) Run(ctx context.Context, c *console) error {
	if (e.Dark == "") == (e.Pedestal == "") {
		return usagef("give either %w with dark frames, or %w with a saved pedestal", option.Named("dark"), option.Named("pedestal"))
	}
	o, err := e.options()
	if err != nil {
		return err
	}
	in, err := e.Input.openInputs(e.Data, e.Pipeline.Frames, darkFlags{Dark: e.Dark, Saved: e.Pedestal})
	if err != nil {
		return err
	}
	defer in.close()
	data, info := in.data, in.data.Info()

	policy := output.Policy{Force: e.Out.Force, Inputs: append(in.filesAnd(e.Mask), e.Gain...)}
	out, err := format.CreateFrames(e.Out.Output, o.Output(info), format.CreateOptions(policy))
	if err != nil {
		return err
	}
	defer out.Close()
	var switches *output.File
	if e.WriteSwitches != "" {
		if switches, err = policy.Create(e.WriteSwitches); err != nil {
			return err
		}
		defer switches.Discard()
	}
	timing, err := e.Pipeline.startTiming(policy)
	if err != nil {
		return err
	}
	defer timing.discard()

	pedestal, err := energyPedestal(ctx, c, in, o.Compute)
	if err != nil {
		return err
	}
	gain, err := e.readGain(info)
	if err != nil {
		return err
	}
	if o.Mask, err = (pedestalFlags{Mask: e.Mask}).readMask(c); err != nil {
		return err
	}
	o.Compute.Progress = c.progress("energies", info.Frames)
	s, err := energy.Convert(ctx, data, pedestal, gain, out, o)
	if err != nil {
		return err
	}
	if err := out.Commit(); err != nil {
		return err
	}
	if err := writeSwitches(switches, info.Shape, s.Switched); err != nil {
		return err
	}
	r := energyReport{Output: e.Out.Output, SwitchesFile: e.WriteSwitches, Shape: info.Shape, Unit: o.Unit(), PhotonEnergy: o.PhotonEnergy,
		Totals: s.Totals, Backend: s.Backend, Warnings: s.Warnings}
	if r.timingReport, err = timing.finish(s.Timeline); err != nil {
		return err
	}
	c.warn(r.Warnings...)
	return c.print(r)
}

func energyPedestal(ctx context.Context, c *console, in frameInputs, o compute.Options) (energy.Constants, error) {
	if in.darks == nil {
		return format.ReadEnergyPedestal(in.saved)
	}
	p, err := in.pedestal(ctx, c, pedestalFlags{}, o)
	if err != nil {
		return energy.Constants{}, err
	}
	return energy.FromPedestal(p)
}

// readGain places the gains by the geometry of the files, which their joint
// source no longer has.
func (e *energyCommand) readGain(info frame.Info) (energy.Constants, error) {
	for i := 0; len(e.Data) > 1 && i < len(e.Data); i++ {
		src, err := e.Input.open(e.Data[i])
		if err != nil {
			return energy.Constants{}, err
		}
		details := src.Info().Details
		_ = src.Close()
		if i == 0 {
			info.Details = details
		} else if fmt.Sprint(details["roi"]) != fmt.Sprint(info.Details["roi"]) {
			return energy.Constants{}, fmt.Errorf("%s and %s have different ROIs, so no one pedestal and gain fit both", e.Data[0], e.Data[i])
		}
	}
	return format.ReadGainFor(info, e.Gain, format.GainOptions{HG0: e.HG0})
}

// writeSwitches does nothing without a file.
func writeSwitches(file *output.File, shape frame.Shape, counts []uint32) error {
	if file == nil {
		return nil
	}
	if err := npy.WriteArray(file, npy.Array{Shape: []int{shape.Rows, shape.Cols}, Type: frame.Uint32, Data: unsafeslice.Bytes(counts)}); err != nil {
		return err
	}
	return output.Commit(file)
}
