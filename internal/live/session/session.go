package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/live"
	"github.com/sluice-xray/sluice/internal/live/monitor"
)

// session is also the Env of its stage, whose warnings it keeps for the reports.
type session struct {
	Console
	Options
	stage    job.Stage // nil if there is none
	traits   job.Traits
	inputs   job.Inputs // that every acquisition shares, the pedestal among them
	given    []string   // the outputs' names
	named    int        // the number in the last ones
	warnings []string   // since they were last taken
	receiver *live.Receiver
	view     *monitor.View // nil without a page

	acquisition *live.Acquisition
	showsRaw    bool // the page shows frames as they come, and not a stage's
}

func (s *session) Warn(warnings ...error) {
	s.warnings = append(s.warnings, s.Spelling().Texts(warnings)...)
	s.Console.Warn(warnings...)
}

func (s *session) takeWarnings() (taken []string) {
	taken, s.warnings = append([]string{}, s.warnings...), nil
	return taken
}

// prepare does all that can be done, and can fail, before the first frame.
func (s *session) prepare(ctx context.Context) (err error) {
	for _, path := range s.outputs() {
		s.given = append(s.given, *path)
	}
	s.inputs.Frames, s.inputs.Files = job.Awaited, []string{s.traits.PixelMap}
	if s.stage != nil {
		if s.inputs, err = job.Rehearse(s.stage, s, s.inputs, s.toPage()); err != nil {
			return err
		}
	}
	trial, err := s.createRecord(frame.Info{Shape: frame.Shape{Rows: 1, Cols: 1}, Type: frame.Uint8})
	if err != nil {
		return err
	} else if trial != nil {
		_ = trial.Close()
	}
	s.inputs.Darks = nil
	if s.Darks == 0 && s.traits.Darks != nil && s.traits.Darks.Dark != "" {
		s.inputs.Pedestal, err = job.Measure(ctx, s.stage, s, s.inputs)
	}
	return err
}

// keptAcquisitions bounds the report of a session that runs for weeks.
const keptAcquisitions = 1000

func (s *session) run(ctx context.Context) (job.Report, error) {
	r := liveReport{Acquisitions: []acquisitionReport{}, Warnings: s.takeWarnings()}
	var failure error
	succeeded := false
	for a := range s.receiver.Acquisitions() {
		done, err := s.process(ctx, a)
		r.Acquisitions = append(r.Acquisitions[max(0, len(r.Acquisitions)+1-keptAcquisitions):], done)
		s.Show(done)
		failure, succeeded = cmp.Or(failure, err), succeeded || err == nil
		if s.Once {
			break
		}
	}
	s.receiver.Close()
	if failure != nil && !succeeded {
		return nil, failure
	}
	r.complete(s.receiver.Status())
	return r, nil
}

// process goes on recording if the stage fails, and the other way round.
func (s *session) process(ctx context.Context, a *live.Acquisition) (r acquisitionReport, failure error) {
	// The one failure of a session that ends with it is told by the command's error.
	goesOn := !s.Once || s.Record != "" && s.stage != nil
	fail := func(err error) {
		if err != nil && goesOn {
			s.receiver.Report(live.Failed, "%s failed: %w", a.Info().Name, err)
		}
		failure = errors.Join(failure, err)
	}
	s.Warn(a.Advice()...)
	s.nameNext()
	record, err := s.createRecord(a.Info())
	fail(err)
	a.Tap = func(b frame.Batch) {
		if s.showsRaw {
			s.view.Show(b)
		}
		if record == nil {
			return
		}
		start := time.Now()
		err := record.Write(b)
		s.receiver.Charge(live.Record, time.Since(start))
		if err != nil {
			fail(err)
			_ = record.Close()
			record = nil
		}
	}

	s.acquisition = a
	if s.stage != nil {
		if r.Result, err = s.runStage(ctx, a); err != nil {
			r.Result = nil
		}
		fail(err)
		a.Resume()
	}
	if s.stage == nil || err != nil && record != nil {
		s.showRaw(monitor.Scene{Activity: map[bool]string{true: "recording", false: "watching"}[record != nil]})
		fail(a.Drain(ctx, s.Progress(a.Info().Name, -1)))
	}
	if record != nil {
		if err = record.Commit(); err == nil {
			r.Record = s.Record
		}
		fail(err)
		_ = record.Close()
	}
	_ = a.Close()
	if !s.Once {
		a.AwaitEnd()
	}
	r.Summary = a.Summary()
	for _, warning := range r.Warnings {
		s.Console.Warn(errors.New(warning))
	}
	r.Warnings = append(r.Warnings, s.takeWarnings()...)
	if failure != nil {
		r.Error = s.Spelling().Text(failure)
	}
	return r, failure
}

// runStage first takes the darks that are due. Its report is nil if that ends the acquisition.
func (s *session) runStage(ctx context.Context, a *live.Acquisition) (job.Report, error) {
	ownPedestal := s.Darks > 0 || s.traits.NeedsPedestal && !s.traits.Darks.Given()
	if ownPedestal && s.inputs.Pedestal != nil && s.inputs.Pedestal.CheckFor(a.Info()) != nil {
		s.inputs.Pedestal = nil
	}
	if s.Darks > 0 && s.inputs.Pedestal == nil {
		if more, err := s.takeDarks(ctx, a); !more {
			return nil, err
		}
	}
	s.showRaw(s.scene())
	s.inputs.Frames = a
	report, err := s.stage.Run(ctx, s, s.inputs, s.toPage())
	if errors.Is(err, job.ErrTooShort) && !s.Once {
		s.Warn(err)
		return nil, nil
	}
	return report, err
}

// takeDarks reports whether the acquisition has frames left for the stage.
func (s *session) takeDarks(ctx context.Context, a *live.Acquisition) (more bool, err error) {
	s.showRaw(monitor.Scene{Activity: "taking " + words.Count(s.Darks, "dark")})
	in, name := s.inputs, a.Info().Name
	if in.Darks, err = a.Collect(ctx, s.Darks); err != nil {
		return false, err
	}
	darks, more := in.Darks.Info().Frames, a.HasMore()
	switch {
	case !more && s.Once:
		return false, fmt.Errorf("all %d frames of %s were taken as darks; give %w, %w or fewer %w",
			darks, name, option.Named("dark"), option.Named("pedestal"), option.Named("darks"))
	case darks < min(s.Darks, job.LeastKeptFrames):
		s.Warn(fmt.Errorf("%s: its %s too few for darks, so the next acquisition's will be taken", name, words.Count(darks, "frame")+words.Pick(darks, " is", " are")))
		return false, nil
	}
	if s.inputs.Pedestal, err = job.Measure(ctx, s.stage, s, in); err == nil && !more {
		s.Warn(fmt.Errorf("%s: its %s the darks of the acquisitions to come", name, words.Count(darks, "frame")+words.Pick(darks, " is", " are")))
	}
	return more && err == nil, err
}
