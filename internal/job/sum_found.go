package job

import (
	"context"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/headers"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/sum"
)

// countsPhotons says whether frames are searched for photons, and not added up.
func (s *Sum) countsPhotons() bool { return s.Count || s.Lone || s.Windows != nil }

// finder is find with its defaults.
func (s *Sum) finder() *Find {
	return &Find{Common: s.Common, Darks: s.Darks, Placing: Placing{Lone: s.Lone}, allRuns: s.allRuns}
}

// prepareSearch is the prepare of a sum that counts the photons in frames.
func (s *Sum) prepareSearch(r *stageRun, out *sumOutputs) (work, error) {
	f := s.finder()
	if len(s.Gain) == 1 && !s.HG0 {
		f.Gain = s.Gain[0]
	} else if len(s.Gain) > 0 && r.sensor != (frame.Shape{}) {
		gain, err := (&calibrating{gain: s.Gain, hg0: s.HG0}).readGain(r)
		if err != nil {
			return nil, err
		}
		gain.Geometry = r.info.Geometry // so that they are not placed again
		f.Gain, r.in.Gain = strings.Join(s.Gain, ", "), &gain
	}
	search, err := f.newSearch(r)
	if err == nil {
		err = search.prepareImaging()
	}
	if err != nil {
		return nil, err
	}
	if r.rehearsal { // whose frames are not known yet, or whose task may run on another machine
		sorter, err := r.sorter(s.Grouping)
		if err == nil && r.whole == Awaited {
			err = r.checkFits(s.Output, 8*r.info.Shape.Pixels()*groupsSoFar(sorter))
		}
		return nil, err
	}
	counters, err := out.newCounters(r.info.Shape, r.mask, r.sorter)
	return func(ctx context.Context) (Report, error) { return out.countFound(ctx, search, counters) }, err
}

func (out *sumOutputs) countFound(ctx context.Context, s *search, counters *windowCounters) (Report, error) {
	start, err := s.startFinding(ctx)
	if err != nil {
		return nil, err
	}
	var notes *headers.Notes
	s.imaging.sink = photon.SinkFunc(func(b *photon.Batch) error { return counters.write(b, notes.Take(b.Len())) })
	if err := s.learn(ctx, start); err != nil {
		return nil, err
	}
	frames := s.ofOneGain(s.data) // only now, since learning takes frames from a stream and puts them back
	if out.By != "" || out.wantsSeries() {
		frames, notes = headers.Note(frames)
	}
	settings := out.settings(s.first)
	settings["dark"], settings["pedestal"], settings["threshold"] = out.darkFile(), out.Pedestal, out.Measuring.rule()
	if gain := s.imaging.options.Gain; gain != nil {
		settings["gain"], settings["gain_fingerprint"] = out.Gain, shard.Fingerprint(frame.Bytes(gain))
	}
	if err := out.begin(sum.Photons, "photons", settings, s.info.Frames); err != nil {
		return nil, err
	}
	stopCheckpoints := out.keepCheckpoints(ctx, s.stageRun, counters.sorter, counters.snapshot, counters.frames.Load)
	counters.Mask(s.imaging.withoutGain())
	s.absences = counters
	summary, err := s.process(ctx, frames, start)
	stopCheckpoints()
	if err != nil {
		return nil, err
	}
	s.warn(summary.Warnings...)
	s.carry(summary.Pedestal, summary.Corrections)
	if err := s.imaging.conclude(); err != nil {
		return nil, err
	}
	if err := s.concludeGroups(counters.sorter, summary.Losses); err != nil {
		return nil, err
	}
	s.warnOfTooBright(s.info.Name, s.imaging.report.Saturated+summary.SwitchedPixels)
	results, outcome := counters.results()
	outcome.Losses, outcome.Corrections, outcome.SwitchedValues = summary.Losses, summary.Corrections, summary.SwitchedPixels
	report := out.report(results, outcome)
	report.Backend, report.Imaging = summary.Backend, &s.imaging.report
	return report, out.finish(ctx, s.stageRun, report, settings, summary.Timeline)
}
