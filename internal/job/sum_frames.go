package job

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/format/counts"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/sum"
)

func (s *Sum) prepare(r *stageRun) (work, error) {
	if s.Lone {
		return nil, errNotPhotons(s.Data[0])
	} else if s.Windows != nil || s.ClusterReading != (ClusterReading{}) {
		return nil, fmt.Errorf("%s holds frames, so %w, %w and %w do not apply; sluice find makes a list of their photons",
			s.Data[0], named("energy"), named("size"), named("salvage"))
	}
	r.protect(WithSidecars(s.Gain...)...)
	sensor := r.info
	sensor.Shape = r.sensor
	out, err := s.createOutputs(r.run, sensor)
	if err != nil {
		return nil, err
	}
	o := s.options()
	o.Wanted, o.Compute = out.wanted(r.mask), r.compute()
	if o.Groups, err = r.sorter(s.Grouping); err != nil {
		return nil, err
	}
	if r.in.Kept != nil {
		o.Copies++ // for a checkpoint
	}
	constants, err := s.prepareConstants(r)
	if err == nil {
		err = s.try(r, o)
	}
	return func(ctx context.Context) (_ Report, err error) {
		if o.Pedestal, o.Gain, err = constants(ctx); err != nil {
			return nil, err
		}
		return s.addFrames(ctx, r, out, o)
	}, err
}

// needsPedestal is false for the gains alone of frames that have had their pedestal subtracted.
func (s *Sum) needsPedestal(frames frame.Info) bool {
	return s.subtracts() || len(s.Gain) > 0 && !adc.IsCalibrated(frames)
}

func (s *Sum) prepareConstants(r *stageRun) (constantsReader, error) {
	c := s.calibrating()
	if s.needsPedestal(r.info) {
		return c.prepare(r, energy.Options{Threshold: s.Threshold, Mask: r.mask})
	}
	var gain energy.Constants
	var err error
	if c != nil {
		gain, err = c.readGain(r)
	}
	return func(context.Context) (_, _ energy.Constants, _ error) { return energy.Constants{}, gain, nil }, err
}

// try has the library refuse what it cannot do or hold, before the darks are read.
func (s *Sum) try(r *stageRun, o sum.Options) error {
	if s.needsPedestal(r.info) {
		o.Pedestal.Planes = [][]float64{}
	}
	if len(s.Gain) > 0 {
		o.Gain.Planes = [][]float64{}
	}
	if r.whole == Awaited {
		o.Wanted = sum.Wanted{Groups: o.Groups, Copies: o.Copies}
		if s.Output == "" {
			o.Groups = nil
		}
	} else if r.rehearsal && !r.streamed { // its task may run on another machine
		o.Groups = nil
	}
	if _, err := sum.NewSummer(frame.Wrap(r.data, r.info, frame.Changes{}), o); err != nil || r.whole != Awaited {
		return err
	}
	return r.checkFits(s.Output, 8*r.info.Shape.Pixels()*groupsSoFar(o.Groups))
}

func (s *Sum) addFrames(ctx context.Context, r *stageRun, out *sumOutputs, o sum.Options) (Report, error) {
	settings := s.frameSettings(r, out, o)
	if err := out.begin(o.Quantity(), unitOf(r.info, o), settings, r.info.Frames); err != nil {
		return nil, err
	}
	var added atomic.Int64
	o.Compute = r.processing("adding")
	advance := o.Compute.Progress
	o.Compute.Progress = func(done int) {
		added.Store(int64(done))
		advance(done)
	}
	summer, err := sum.NewSummer(r.data, o)
	if err != nil {
		return nil, err
	}
	stopCheckpoints := out.keepCheckpoints(ctx, r, summer, o, added.Load)
	result, summary, err := summer.Run(ctx)
	stopCheckpoints()
	if err != nil {
		return nil, err
	}
	r.warn(summary.Warnings...)
	r.carry(summary.Pedestal, summary.Corrections)
	if err := r.concludeGroups(o.Groups, summary.Losses); err != nil {
		return nil, err
	}
	report := out.report([]*sum.Result{result}, SumOutcome{FramesRead: summary.Frames, Losses: summary.Losses, PulsedFrames: summary.PulsedFrames, Corrections: summary.Corrections})
	if report.Backend = summary.Backend; summary.Calibration != nil {
		report.Absent, report.SwitchedValues = &summary.Calibration.NaN, summary.Calibration.SwitchedPixels
	}
	if s.Output+s.Series != "" && !r.streamed {
		r.sign()
		if settings["origin"], err = r.origin(); err != nil {
			return nil, err
		}
	}
	if err := out.commit(ctx, report, settings); err != nil {
		return nil, err
	}
	report.Timing, err = r.finish(summary.Timeline)
	return report, err
}

func (s *Sum) frameSettings(r *stageRun, out *sumOutputs, o sum.Options) map[string]any {
	settings := out.settings(r.first)
	if o.Pedestal.Planes != nil {
		settings["dark"], settings["pedestal"], settings["threshold"] = s.darkFile(), s.Pedestal, s.Measuring.rule()
	}
	if o.Gain.Planes != nil {
		settings["gain"], settings["gain_fingerprint"] = s.Gain, shard.Fingerprint(frame.Bytes(o.Gain.Planes[0]))
	}
	return settings
}

// unitOf is empty where the frames do not tell.
func unitOf(frames frame.Info, o sum.Options) string {
	unit, _ := frames.Details["unit"].(string)
	scale, isScaled := frames.Details["scale"].(float64)
	switch q := o.Quantity(); {
	case q == sum.Counts:
		return "photons"
	case q == sum.Energy:
		return "keV"
	case isScaled:
		return fmt.Sprint(scale, " ", unit)
	case unit != "" || frames.Type.IsFloat():
		return unit
	case frames.Converted || counts.AreDeclared(frames):
		return "counts"
	case q == sum.Subtracted || frames.Detector != "":
		return "ADU"
	}
	return ""
}

// keepCheckpoints is for the outputs that are written only at the end: the sums, and a series of groups.
func (out *sumOutputs) keepCheckpoints(ctx context.Context, r *stageRun, summer *sum.Summer, o sum.Options, added func() int64) (stop func()) {
	const rowBytes = 128
	keep := func(path, series string, bytes int) func() {
		if path+series == "" {
			return func() {}
		}
		facts := out.facts
		return r.keepGroupCheckpoints(ctx, checkpointed{path: path + series, bytes: bytes, frames: added,
			copy: func() (int64, func(context.Context, format.CreateOptions) error, error) {
				copied, err := summer.Snapshot()
				if errors.Is(err, sum.ErrEnded) { // and the checkpoints are about to
					<-ctx.Done()
				}
				if err != nil {
					return 0, nil, err
				}
				frames := copied.Frames + copied.LeftOut()
				facts.Summary = marshalled(map[string]any{"checkpoint": true, "frames_read": frames})
				return frames, func(ctx context.Context, o format.CreateOptions) error {
					files, err := sumfile.CreateOutputs(path, series, output.Policy{Group: (*output.Group)(o.Group)})
					if err != nil {
						return err
					}
					defer files.Close()
					return files.Commit(ctx, facts, copied)
				}, nil
			}}, o.Groups)
	}
	ctx, cancel := context.WithCancel(ctx)
	stopSums, stopSeries := keep(out.Output, "", 8*r.info.Shape.Pixels()), func() {}
	if o.Groups != nil && o.Regions != nil {
		stopSeries = keep("", out.Series, rowBytes*len(o.Regions.Regions))
	}
	return func() {
		cancel()
		stopSums()
		stopSeries()
	}
}
