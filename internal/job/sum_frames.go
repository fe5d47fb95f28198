package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/format/counts"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/sum"
	"github.com/sluice-xray/sluice/timeline"
)

func (s *Sum) prepare(r *stageRun) (work, error) {
	if s.ClusterReading != (ClusterReading{}) {
		return nil, fmt.Errorf("%s holds frames, so %w and %w do not apply", s.Data[0], named("size"), named("salvage"))
	} else if s.PhotonEnergy != nil && len(s.Gain) == 0 && r.whole != Awaited && !adc.IsCalibrated(r.info) {
		return nil, fmt.Errorf("%s holds raw values, so %w needs %w", r.info.Name, named("photon-energy"), named("gain"))
	}
	r.protect(WithSidecars(s.Gain...)...)
	sensor := r.info
	sensor.Shape = r.sensor
	out, err := s.createOutputs(r.run, sensor)
	if err != nil {
		return nil, err
	} else if s.countsPhotons() {
		return s.prepareSearch(r, out)
	}
	o := sum.Options{Wanted: out.wanted(r.mask), Threshold: s.Threshold, Compute: r.compute()}
	if o.Groups, err = r.sorter(s.Grouping); err != nil {
		return nil, err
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
	unit := unitOf(r.info, o)
	if s.PhotonEnergy != nil {
		o.Gain, unit = gainPerPhoton(o.Gain, r.info, *s.PhotonEnergy), "photons"
	}
	if err := out.begin(o.Quantity(), unit, settings, r.info.Frames); err != nil {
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
	stopCheckpoints := out.keepCheckpoints(ctx, r, o.Groups, func() ([]*sum.Result, error) {
		copied, err := summer.Snapshot()
		return []*sum.Result{copied}, err
	}, added.Load)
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
	return report, out.finish(ctx, r, report, settings, summary.Timeline)
}

// finish is commit for a run of frames.
func (out *sumOutputs) finish(ctx context.Context, r *stageRun, report *SumReport, settings map[string]any, line *timeline.Timeline) (err error) {
	if out.Output+out.Series != "" && !r.streamed {
		r.sign()
		if settings["origin"], err = r.origin(); err != nil {
			return err
		}
	}
	if err := out.commit(ctx, report, settings); err != nil {
		return err
	}
	report.Timing, err = r.finish(line)
	return err
}

// gainPerPhoton turns gains for a keV into those for a photon. Frames without gains hold keV, or multiples of their scale.
// No value is rounded, since that would lose the photons whose charge is shared.
func gainPerPhoton(gain energy.Constants, frames frame.Info, keV float64) energy.Constants {
	if gain.Planes == nil {
		scale, _ := frames.Details["scale"].(float64)
		return energy.Constants{Name: frames.Name, Shape: frames.Shape, Planes: [][]float64{slices.Repeat([]float64{keV / cmp.Or(scale, 1)}, frames.Shape.Pixels())}}
	}
	scaled := func(planes [][]float64) (all [][]float64) {
		for _, plane := range planes {
			plane = slices.Clone(plane)
			for i := range plane {
				plane[i] *= keV
			}
			all = append(all, plane)
		}
		return all
	}
	gain.Planes, gain.HighGain, gain.Cells = scaled(gain.Planes), scaled(gain.HighGain), maps.Clone(gain.Cells)
	for number, cell := range gain.Cells {
		if cell.Planes != nil {
			gain.Cells[number] = gainPerPhoton(cell, frames, keV)
		}
	}
	return gain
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
func (out *sumOutputs) keepCheckpoints(ctx context.Context, r *stageRun, groups *group.Sorter, snapshot func() ([]*sum.Result, error), added func() int64) (stop func()) {
	const rowBytes = 128
	keep := func(path, series string, bytes int) func() {
		if path+series == "" {
			return func() {}
		}
		facts := out.facts
		return r.keepGroupCheckpoints(ctx, checkpointed{path: path + series, bytes: bytes, frames: added,
			copy: func() (int64, func(context.Context, format.CreateOptions) error, error) {
				copied, err := snapshot()
				if errors.Is(err, sum.ErrEnded) { // and the checkpoints are about to
					<-ctx.Done()
				}
				if err != nil {
					return 0, nil, err
				}
				frames := copied[0].Frames + copied[0].LeftOut()
				facts.Summary = marshalled(map[string]any{"checkpoint": true, "frames_read": frames})
				return frames, func(ctx context.Context, o format.CreateOptions) error {
					files, err := sumfile.CreateOutputs(path, series, output.Policy{Group: (*output.Group)(o.Group)})
					if err != nil {
						return err
					}
					defer files.Close()
					return files.Commit(ctx, facts, copied...)
				}, nil
			}}, groups)
	}
	ctx, cancel := context.WithCancel(ctx)
	stopSums, stopSeries := keep(out.Output, "", 8*r.info.Shape.Pixels()), func() {}
	if groups != nil && out.regions != nil {
		stopSeries = keep("", out.Series, rowBytes*len(out.regions.Regions)*max(1, len(out.Windows)))
	}
	return func() {
		cancel()
		stopSums()
		stopSeries()
	}
}
