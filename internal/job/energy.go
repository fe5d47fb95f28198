package job

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/summed"
)

// Energy turns raw frames into keV or photon counts.
type Energy struct {
	Common `set:"data=The raw frames; several files make one run." set:"output=The frames to write: .npy, .h5, .nxs or .tif."`
	Darks  `set:"dark=Dark frames; for a JUNGFRAU, one run with all gain stages (default: the pedestal is seen between the photons of the first frames)." set:"threshold=auto (the default) lets the pedestal correct itself, and marks saturated values; with track or fixed it stays fixed." set:"pedestal=In place of dark frames: a pedestal that sluice pedestal saved, or an array with a plane for each gain stage, in .npy, .npz, HDF5 or text."`

	Gain          []string   `json:"gain" required:"" sep:"none" placeholder:"FILE" help:"Gains in ADU per keV: such an array, or PSI's gain file. Repeat it for each module, in the run's order."`
	HG0           bool       `json:"hg0" name:"hg0" help:"Take the gains of high-gain mode, for frames whose headers do not say so."`
	PhotonEnergy  *float64   `json:"photon_energy" placeholder:"KEV" help:"Write whole numbers of photons of this energy, not keV."`
	Values        frame.Type `json:"values" enum:",float32,int16,int32" default:"" placeholder:"TYPE" help:"float32 (the default), or int16 or int32, whose lowest value marks an absent pixel and whose highest a saturated one."`
	EnergyStep    *float64   `json:"energy_step" placeholder:"KEV" help:"The energy that a whole number of 1 stands for (default: 0.1 for int16, and 0.001 for int32)."`
	Sum           int        `json:"sum" placeholder:"N" help:"Add each N calibrated frames into one."`
	Compress      *bool      `json:"compress" negatable:"" help:"Compress an HDF5 output with bitshuffle and LZ4 (default: if its values are int16 or int32)."`
	WriteSwitches string     `json:"write_switches" placeholder:"OUT.npy" help:"Write each pixel's number of frames in G1 or G2."`

	Experiment `group:"Describing the experiment"`
}

func (e *Energy) options() energy.Options {
	return energy.Options{PhotonEnergy: *cmp.Or(e.PhotonEnergy, new(0.0)), Values: e.Values, Step: *cmp.Or(e.EnergyStep, new(0.0)), Threshold: e.Threshold}
}

func (e *Energy) calibrating() *calibrating {
	return &calibrating{Darks: e.Darks, gain: e.Gain, hg0: e.HG0}
}

// compresses says whether an output of this name is compressed.
func (e *Energy) compresses(path string) bool {
	return *cmp.Or(e.Compress, new(e.options().IsWhole() && format.CanCompress(path)))
}

// Check implements Job.
func (e *Energy) Check() error {
	switch {
	case len(e.Gain) == 0:
		return Usagef("energy needs %w", named("gain"))
	case e.PhotonEnergy != nil && *e.PhotonEnergy == 0:
		return Usagef("%w cannot be 0", named("photon-energy"))
	case e.Sum < 0 || e.Sum > summed.MostInSink:
		return Usagef("%w must be from 1 to %d, not %d", named("sum"), summed.MostInSink, e.Sum)
	case e.EnergyStep != nil && *e.EnergyStep == 0:
		return Usagef("%w cannot be 0", named("energy-step"))
	}
	return cmp.Or(e.calibrating().check(), e.checkValues(), Usage(e.options().Check()), output.CheckName(e.WriteSwitches, "a map of switches", ".npy"), e.checkCommon(e.WriteSwitches))
}

// Traits implements Stage.
func (e *Energy) Traits() Traits {
	return Traits{Common: &e.Common, Darks: &e.Darks, NeedsPedestal: true, Outputs: []*string{&e.WriteSwitches}, Sources: e.Gain,
		Activity: "converting to " + e.options().Unit(), Extension: ".npy"}
}

// Split implements Stage.
func (e *Energy) Split(int) (int, error) {
	if e.WriteSwitches != "" {
		return 0, Usagef("all tasks would write the one file of %w", named("write-switches"))
	}
	return e.Sum, nil
}

// Run implements Job.
func (e *Energy) Run(ctx context.Context, env Env, in Inputs, out Outputs) (Report, error) {
	return runStage(ctx, e, env, in, out)
}

func (e *Energy) prepare(r *stageRun) (work, error) {
	o := e.options()
	o.Mask = r.mask
	r.protect(WithSidecars(e.Gain...)...)
	info, err := e.output(o, r.info)
	if err != nil {
		return nil, err
	}
	if r.rehearsal && !r.streamed && e.Sum > 1 && info.Experiment.Rotation.Increment != 0 {
		return nil, Usagef("tasks cannot keep the sums of a rotation scan at their angles; sum their merged frames with %w", option.With("sum", e.Sum).Of("convert"))
	}
	out, err := r.createFrames(info, r.in.Part == nil && e.compresses(e.Output))
	if err != nil {
		return nil, err
	}
	switches, err := r.createPlane(e.WriteSwitches)
	if err != nil {
		return nil, err
	}
	constants, err := e.calibrating().prepare(r, o)
	return func(ctx context.Context) (Report, error) {
		levels, gain, err := constants(ctx)
		if err != nil {
			return nil, err
		}
		if err := out.begin(info, o.Unit()); err != nil {
			return nil, err
		}
		o.Compute = r.processing("energies")
		s, err := e.convert(ctx, r, levels, gain, out, o)
		if err != nil {
			return nil, err
		}
		r.warn(s.Warnings...)
		r.carry(s.Pedestal, s.Corrections)
		if err := out.commit(); err != nil {
			return nil, err
		}
		if err := commitPlane(switches, r.info.Shape, s.Switched); err != nil {
			return nil, err
		}
		timing, err := r.finish(s.Timeline)
		return &energyReport{e.Output, e.WriteSwitches, r.info.Shape, info.Type, o.Unit(), o.Scale(), o.PhotonEnergy, e.Sum, s.Totals, s.Corrections, s.Backend, timing}, err
	}, err
}

// output describes the frames that are written.
func (e *Energy) output(o energy.Options, raw frame.Info) (info frame.Info, err error) {
	if info = o.Output(raw); e.Sum > 1 {
		if info, err = summed.Described(info, e.Sum); err != nil {
			return info, err
		}
		if info.Experiment.Rotation.Increment != 0 && !takesExperiment(e.Output) {
			info.Experiment = frame.Experiment{} // since nothing keeps these sums at their angles
		}
	}
	return e.describe(info, e.Output)
}

// sumsBytes is how many sums are written at a time, so that several cores can compress them.
const sumsBytes = 64 << 20

func (e *Energy) convert(ctx context.Context, r *stageRun, levels, gain energy.Constants, out *frameOutput, o energy.Options) (*energy.Summary, error) {
	if e.Sum <= 1 {
		return energy.Convert(ctx, r.data, levels, gain, out, o)
	}
	info, batch := o.Output(r.info), 1
	if out.Compresses() && !r.streamed {
		batch = max(1, min(sumsBytes/info.FrameBytes(), parallel.AllThreads(0)))
	}
	sums := summed.NewSink(info, e.Sum, batch, out)
	s, err := energy.Convert(ctx, r.data, levels, gain, sums, o)
	if err != nil {
		return nil, err
	}
	overflows, left, err := sums.Finish()
	if s.Overflows += overflows; overflows > 0 {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s: %s past the range of %s, and marked; give a smaller %w, or wider %w",
			info.Name, words.Count(overflows, "sum")+words.Pick(overflows, " is", " are"), info.Type, named("sum"), named("values")))
	}
	if left > 0 {
		s.Warnings = append(s.Warnings, summed.LeftOver(info.Name, left, e.Sum))
	}
	return s, err
}
