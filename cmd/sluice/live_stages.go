package main

import (
	"cmp"
	"context"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/filter"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/format/sls"
	"github.com/sluice-xray/sluice/internal/live"
	"github.com/sluice-xray/sluice/internal/live/monitor"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/timeline"
)

// Each stage checks its flags and its kind of output, and then runs as its own
// command does. Without -o its results go only to the page.

func (s *liveSession) findCommand(paths livePaths) *findCommand {
	l := s.Find
	f := &findCommand{From: s.From, Output: paths.output, Image: paths.image, Force: s.Force, WriteMask: paths.mask,
		Size: l.Size, Sigma: l.Sigma, Threshold: l.Threshold, Values: l.Values, Pedestal: s.Pedestal, Recover: l.Recover, RecoverAfter: l.RecoverAfter,
		Imaging: imagingFlags{Flat: l.Flat, Tables: l.Tables, Energy: l.Energy, Zoom: l.Zoom, Gain: cmp.Or(s.Others.Gain...), Photons: paths.photons},
		Input:   s.inputFor(l.Flat), Pipeline: s.Pipeline}
	f.Pipeline.Trace = paths.trace
	return f
}

func (s *liveSession) findStage() (liveStage, error) {
	if s.From == (darkFlags{}) {
		s.Darks = cmp.Or(s.Darks, *cmp.Or(s.Pedestal.Samples, new(pedestal.DefaultSamples)))
	}
	// sluice find needs a file of darks and an output, where a stream does not.
	asFile := s.findCommand(s.paths())
	asFile.From, asFile.Output = darkFlags{Dark: "stream"}, cmp.Or(s.Output, "page")
	o, err := asFile.options()
	placing, placingErr := asFile.Imaging.options(asFile.Image, o.Compute)
	if err := cmp.Or(err, placingErr); err != nil {
		return nil, err
	}
	if len(s.Others.Gain) > 1 {
		return nil, usagef("%w find takes one %w", option.Named("stage"), option.Named("gain"))
	}
	layout := o.Output(frame.Info{}) // a detector sends raw frames
	open := func(paths livePaths, sensor statedShape) (*flatField, findOutputs, error) {
		f := s.findCommand(paths)
		flat, err := f.openFlat()
		if err != nil {
			return flat, findOutputs{}, err
		}
		out, err := f.createOutputs(layout, placing, []statedShape{sensor, flat.statedShape}, append(flat.files, s.policy.Inputs...))
		return flat, out, err
	}
	// The image is tried apart, since the sensor's shape is not known yet.
	trial := s.paths()
	trial.image = ""
	flat, out, err := open(trial, statedShape{})
	flat.close()
	out.discard()
	if err == nil && s.Find.Image != "" {
		_, err = asFile.Imaging.open(placing)
	}
	if err == nil && s.Find.Image != "" {
		var image *format.ImageWriter
		if image, err = format.CreateImages(s.Find.Image, frame.Shape{Rows: 1, Cols: 1}, frame.Uint32, max(1, len(placing.Windows)), format.CreateOptions(s.policy)); err == nil {
			_ = image.Close()
		}
	}

	return func(ctx context.Context, a *live.Acquisition, paths livePaths) (report, []error, error) {
		flat, out, err := open(paths, statedShape{a.Info().Name, a.Info().Shape})
		defer flat.close()
		defer out.discard()
		if err != nil {
			return nil, nil, err
		}
		o := o
		if out.imaging != nil {
			src, err := flat.source(ctx, s.console, s.start, o, cmp.Or(paths.image, paths.photons))
			if err == nil {
				err = out.imaging.learn(ctx, s.console, src, layout)
			}
			if err != nil {
				return nil, nil, err
			}
		}
		s.showRaw(monitor.Scene{Activity: "finding clusters", Pedestal: s.start.Mean, Clusters: true})
		o.Compute.Progress = s.progress()
		summary, err := cluster.Find(ctx, a, s.start, cluster.SinkFunc(func(b *cluster.Batch) error {
			s.view.Count(b)
			return out.Write(b)
		}), o)
		if err != nil {
			return nil, nil, err
		}
		r := newFindReport(paths.output, layout, o, summary)
		r.Warnings = append(r.Warnings, flat.warnings...)
		if paths.mask == "" {
			adviseMask(r.Warnings)
		}
		r.Settings.Data, r.Settings.Dark, r.Settings.Pedestal, r.Settings.Mask = s.Addresses, s.From.Dark, s.From.Saved, s.Pedestal.Mask
		r.Settings.FirstPosition = s.Pipeline.Frames.first
		if err := out.commit(ctx, &r, summary); err != nil {
			return nil, nil, err
		}
		return r, r.Warnings, nil
	}, err
}

func (s *liveSession) histStage() (liveStage, error) {
	h := &histCommand{Data: s.Addresses, Bins: s.Others.Bins, Range: s.Others.Range, Gate: s.Others.Gate, From: s.From, Pedestal: s.Pedestal, Pipeline: s.Pipeline}
	create := func(path string, shape frame.Shape) (*format.HistogramWriter, error) {
		return format.CreateHistogram(path, shape, h.Bins, format.CreateOptions(s.policy))
	}
	if err := h.check(); err != nil {
		return nil, err
	}
	if s.Output == "" {
		return nil, usagef("%w hist needs %w with the histogram to write", option.Named("stage"), option.Named("output"))
	}
	trial, err := create(s.Output, frame.Shape{Rows: 1, Cols: 1})
	if err != nil {
		return nil, err
	}
	_ = trial.Close()
	mask, err := s.Pedestal.readMask(s.console)

	return func(ctx context.Context, a *live.Acquisition, paths livePaths) (report, []error, error) {
		out, err := create(paths.output, a.Info().Shape)
		if err != nil {
			return nil, nil, err
		}
		defer out.Close()
		scene, r := monitor.Scene{Activity: "counting spectra"}, histReport{Output: paths.output}
		if s.start != nil {
			scene.Pedestal = s.start.Mean
		}
		s.showRaw(scene)
		o := hist.Options{Axis: h.axis(), Gate: &h.Gate, Pedestal: s.start, Mask: mask, Compute: s.Pipeline.options(s.progress())}
		r.timingReport, err = s.timed(paths, func() (*timeline.Timeline, error) {
			filler, summary, err := fillLive(ctx, a, o, !h.Range.given)
			if filler != nil {
				defer filler.Close()
			}
			if err != nil {
				return nil, err
			}
			r.Backend, r.Warnings = summary.Backend, summary.Warnings
			if r.Description, err = filler.ReadOut(out.Write); err != nil {
				return nil, err
			}
			return summary.Timeline, out.Commit(r.Description, h.settings(s.start))
		})
		r.InRangeShare = float64(r.InRange) / float64(max(1, r.InRange+r.Below+r.Above))
		return r, r.Warnings, err
	}, err
}

// fillLive guesses the axis, if asked to, from as many frames as sluice hist does.
func fillLive(ctx context.Context, a *live.Acquisition, o hist.Options, guess bool) (filler *hist.Filler, summary *hist.Summary, err error) {
	const guessFrames, guessBytes = 100, 64 << 20
	sources := []frame.Source{a}
	if guess {
		first, err := a.Collect(ctx, min(guessFrames, guessBytes/a.Info().FrameBytes()+1))
		if err == nil {
			o.Axis, err = hist.GuessAxis(first, o)
		}
		if err != nil {
			return nil, nil, err
		}
		sources = []frame.Source{first, a}
	}
	filler, err = hist.NewFiller(a, o)
	if err != nil {
		return nil, nil, err
	}
	for _, src := range sources {
		part, err := filler.Fill(ctx, src)
		if err != nil {
			return filler, nil, err
		}
		if summary != nil {
			part.Warnings = nil // they count one part's losses, and the acquisition's count all
			if part.Frames == 0 {
				part.Timeline = summary.Timeline
			}
		}
		summary = part
	}
	return filler, summary, nil
}

func (s *liveSession) energyStage() (liveStage, error) {
	l := s.Others
	if s.From.Saved == "" || len(l.Gain) == 0 {
		return nil, usagef("%w energy needs %w and %w", option.Named("stage"), option.Named("pedestal"), option.Named("gain"))
	}
	o, err := (&energyCommand{PhotonEnergy: l.PhotonEnergy, Pipeline: s.Pipeline}).options()
	if err != nil {
		return nil, err
	}
	pedestal, err := format.ReadEnergyPedestal(s.From.Saved)
	if err != nil {
		return nil, err
	}
	if o.Mask, err = s.Pedestal.readMask(s.console); err != nil {
		return nil, err
	}
	for _, path := range l.Gain {
		// As one module's, each file can be tried before the detector is known.
		if _, err := format.ReadGainFor(frame.Info{Shape: sls.ModuleShape}, []string{path}, format.GainOptions{HG0: l.HG0}); err != nil {
			return nil, err
		}
	}

	return func(ctx context.Context, a *live.Acquisition, paths livePaths) (report, []error, error) {
		gain, err := format.ReadGainFor(a.Info(), l.Gain, format.GainOptions{HG0: l.HG0})
		if err != nil {
			return nil, nil, err
		}
		r := energyReport{Output: paths.output, Shape: a.Info().Shape, Unit: o.Unit(), PhotonEnergy: o.PhotonEnergy}
		o.Compute.Progress = s.progress()
		r.timingReport, err = s.toFrames(paths, monitor.Scene{Info: o.Output(a.Info()), Unit: o.Unit(), Activity: "converting to " + o.Unit()},
			func(sink liveFrames) (*timeline.Timeline, error) {
				summary, err := energy.Convert(ctx, a, pedestal, gain, sink, o)
				if err != nil {
					return nil, err
				}
				r.Totals, r.Backend, r.Warnings = summary.Totals, summary.Backend, summary.Warnings
				return summary.Timeline, nil
			})
		return r, r.Warnings, err
	}, checkStack(s.Output, s.policy)
}

func (s *liveSession) filterStage() (liveStage, error) {
	o := filter.Options{Chain: s.Others.Chain, Scale: s.Others.Scale, Compute: s.Pipeline.options(nil)}
	if err := o.Check(); err != nil {
		return nil, usageError{err}
	}
	return func(ctx context.Context, a *live.Acquisition, paths livePaths) (_ report, _ []error, err error) {
		r := filterReport{Output: paths.output, Shape: a.Info().Shape, Chain: o.Chain, Scale: o.Scale}
		o.Compute.Progress = s.progress()
		r.timingReport, err = s.toFrames(paths, monitor.Scene{Info: o.Output(a.Info()), Unit: "levels", Activity: "filtering with " + o.Chain.String()},
			func(sink liveFrames) (*timeline.Timeline, error) {
				summary, err := filter.Apply(ctx, a, sink, o)
				if err != nil {
					return nil, err
				}
				r.Totals, r.Backend, r.Warnings = summary.Totals, summary.Backend, summary.Warnings
				return summary.Timeline, nil
			})
		return r, r.Warnings, err
	}, checkStack(s.Output, s.policy)
}

// timed delivers what --explain and --trace ask for.
func (s *liveSession) timed(paths livePaths, run func() (*timeline.Timeline, error)) (timingReport, error) {
	timing, err := pipelineFlags{Explain: s.Pipeline.Explain, Trace: paths.trace}.startTiming(s.policy)
	if err != nil {
		return timingReport{}, err
	}
	defer timing.discard()
	line, err := run()
	if err != nil {
		return timingReport{}, err
	}
	return timing.finish(line)
}

// liveFrames is the sink of a stage that makes frames.
type liveFrames struct {
	view *monitor.View
	file *format.FrameWriter // nil without -o
}

func (f liveFrames) Write(b frame.Batch) error {
	if f.view.Show(b); f.file == nil {
		return nil
	}
	return f.file.Write(b)
}

// toFrames runs a stage that makes the frames of a scene.
func (s *liveSession) toFrames(paths livePaths, scene monitor.Scene, run func(liveFrames) (*timeline.Timeline, error)) (timingReport, error) {
	file, err := createStack(paths.output, scene.Info, s.policy)
	if err != nil {
		return timingReport{}, err
	} else if file != nil {
		defer file.Close()
	}
	s.show(scene)
	return s.timed(paths, func() (*timeline.Timeline, error) {
		line, err := run(liveFrames{s.view, file})
		if err == nil && file != nil {
			err = file.Commit()
		}
		return line, err
	})
}
