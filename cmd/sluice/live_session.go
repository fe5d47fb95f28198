package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sls"
	"github.com/sluice-xray/sluice/internal/live"
	"github.com/sluice-xray/sluice/internal/live/monitor"
	"github.com/sluice-xray/sluice/pedestal"
)

// liveSession takes one acquisition after another through a stage.
type liveSession struct {
	*liveCommand
	console  *console
	receiver *live.Receiver
	view     *monitor.View // nil without a page
	policy   output.Policy
	stage    liveStage          // nil without --stage
	start    *pedestal.Pedestal // of every acquisition
	named    int                // the number in the last outputs' names

	acquisition *live.Acquisition
	showsRaw    bool // the page shows frames as they come, and not a stage's
}

// liveStage runs on an acquisition, and returns what its own command would report.
type liveStage func(ctx context.Context, a *live.Acquisition, paths livePaths) (r report, warnings []error, err error)

// prepare does all that can be done, and can fail, before the first frame.
func (s *liveSession) prepare(ctx context.Context) (err error) {
	s.policy = output.Policy{Force: s.Force,
		Inputs: withSidecars(append([]string{s.From.Saved, s.Pedestal.Mask, s.Find.Tables, s.Find.Flat, s.Input.PixelMap}, s.Others.Gain...)...)}
	in := frameInputs{saved: s.From.Saved}
	if s.From.Dark != "" {
		if in.darks, err = s.inputFor(s.From.Dark).openAll([]string{s.From.Dark}); err != nil {
			return err
		}
		defer in.darks.Close()
		s.policy.Inputs = append(s.policy.Inputs, in.darks.Info().Files...)
	}
	stages := map[string]func() (liveStage, error){"find": s.findStage, "hist": s.histStage, "energy": s.energyStage, "filter": s.filterStage}
	if s.Stage != "" {
		if s.stage, err = stages[s.Stage](); err != nil {
			return err
		}
	}
	if err := checkStack(s.Record, s.policy); err != nil {
		return err
	}
	for _, path := range s.paths().all() {
		file, err := s.policy.Create(path)
		if err != nil {
			return err
		}
		file.Discard()
	}
	if s.Stage != "energy" {
		s.start, err = in.pedestal(ctx, s.console, s.Pedestal, s.Pipeline.options(nil))
	}
	return err
}

// inputFor spares a file that is already assembled the flags that are meant for the stream.
func (s *liveSession) inputFor(path string) inputFlags {
	f := s.Input
	if !sls.IsRunFile(path) {
		f.PixelMap, f.GapPixels = "", false
	}
	return f
}

// keptAcquisitions bounds the report of a session that runs for weeks.
const keptAcquisitions = 1000

func (s *liveSession) run(ctx context.Context) error {
	r := liveReport{Acquisitions: []acquisitionReport{}}
	var failure error
	succeeded := false
	for a := range s.receiver.Acquisitions() {
		done, err := s.process(ctx, a)
		r.Acquisitions = append(r.Acquisitions[max(0, len(r.Acquisitions)+1-keptAcquisitions):], done)
		s.console.warnTexts(done.Warnings...)
		if !s.console.json {
			done.WriteText(s.console.stdout)
		}
		failure, succeeded = cmp.Or(failure, err), succeeded || err == nil
		if s.Once {
			break
		}
	}
	s.receiver.Close()
	if failure != nil && !succeeded {
		return failure
	}
	r.complete(s.receiver.Status())
	return s.console.print(r)
}

// process goes on recording if the stage fails, and the other way round.
func (s *liveSession) process(ctx context.Context, a *live.Acquisition) (r acquisitionReport, failure error) {
	// The one failure of a session that ends with it is told by the command's error.
	goesOn := !s.Once || s.Record != "" && s.stage != nil
	fail := func(err error) {
		if err != nil && goesOn {
			s.receiver.Report(live.Failed, "%s failed: %w", a.Info().Name, err)
		}
		failure = errors.Join(failure, err)
	}
	s.console.warn(a.Advice()...)
	paths := s.nextPaths()
	record, err := createStack(paths.record, a.Info(), s.policy)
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
		if s.receiver.Charge(live.Record, time.Since(start)); err != nil {
			fail(err)
			_ = record.Close()
			record = nil
		}
	}
	s.acquisition = a
	var warnings []error
	if s.stage != nil {
		if r.Result, warnings, err = s.runStage(ctx, a, paths); err != nil {
			r.Result = nil
		}
		fail(err)
		a.Resume()
	}
	if s.stage == nil || err != nil && record != nil {
		s.showRaw(monitor.Scene{Activity: map[bool]string{true: "recording", false: "watching"}[record != nil]})
		fail(a.Drain(ctx, s.progress()))
	}
	if record != nil {
		if err = record.Commit(); err == nil {
			r.Record = paths.record
		}
		fail(err)
		_ = record.Close()
	}
	if _ = a.Close(); !s.Once {
		a.AwaitEnd()
	}
	r.Summary = a.Summary()
	r.Warnings = append(r.Warnings, option.Flags.Texts(warnings)...)
	if failure != nil {
		r.Error = option.Flags.Text(failure)
	}
	return r, failure
}

// runStage first takes the darks that are due. Its report is nil if that ends the acquisition.
func (s *liveSession) runStage(ctx context.Context, a *live.Acquisition, paths livePaths) (report, []error, error) {
	if info := a.Info(); s.Darks > 0 && (s.start == nil || s.start.CheckFor(info) != nil) {
		s.showRaw(monitor.Scene{Activity: fmt.Sprintf("taking %s", words.Count(s.Darks, "dark"))})
		darks, err := a.Collect(ctx, s.Darks)
		if err != nil {
			return nil, nil, err
		}
		if s.start, _, err = s.Pedestal.measure(ctx, s.console, darks, s.Pipeline.options(nil)); err != nil {
			return nil, nil, err
		}
		switch more := a.HasMore(); {
		case !more && s.Once:
			return nil, nil, fmt.Errorf("all %d frames of %s were taken as darks; give %w, %w or fewer %w",
				s.start.Darks, info.Name, option.Named("dark"), option.Named("pedestal"), option.Named("darks"))
		case !more:
			return nil, []error{fmt.Errorf("%s: its %s %s the darks of the acquisitions to come",
				info.Name, words.Count(s.start.Darks, "frame"), words.Pick(s.start.Darks, "is", "are"))}, nil
		}
	}
	return s.stage(ctx, a, paths)
}

// showRaw has the page show the current acquisition's own frames.
func (s *liveSession) showRaw(scene monitor.Scene) {
	scene.Info, scene.Unit = s.acquisition.Info(), "ADU"
	s.show(scene)
	s.showsRaw = true
}

func (s *liveSession) show(scene monitor.Scene) {
	scene.FileName, s.showsRaw = s.acquisition.FileName, false
	s.view.Begin(scene)
}

func (s *liveSession) progress() func(done int) {
	return s.console.progress(s.acquisition.Info().Name, -1)
}
