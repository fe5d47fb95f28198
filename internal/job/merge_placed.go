package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/job/convert"
	"github.com/sluice-xray/sluice/internal/job/shard"
)

// add takes the next of the images or lists of photons that are merged, which have the same energy windows.
func (r *imagingReport) add(s imagingSettings, next imagingOutcome) {
	if r.Windows == nil {
		r.imagingSettings, r.imagingOutcome = s, next
		r.Windows, r.Checkpoint = slices.Clone(next.Windows), 0
		return
	}
	if s.Origin.Task == nil { // whole runs have each learnt for themselves
		r.Tables, r.Light = eta.Description{Method: r.Tables.Method, Gain: r.Tables.Gain}, nil
	}
	for i := range min(len(r.Windows), len(next.Windows)) {
		w, more := &r.Windows[i], next.Windows[i]
		if w.Photons += more.Photons; w.Correction != nil && more.Correction != nil {
			w.Correction.BlindPhotons += more.Correction.BlindPhotons
		}
	}
	r.PulseStep, r.PileUp = min(r.PulseStep, s.PulseStep), r.PileUp.Joined(int(r.Frames), next.PileUp, int(next.Frames))
	r.take(addedTotals(r.Totals, next.Totals))
}

func addedTotals(a, b eta.Totals) eta.Totals {
	return eta.Totals{Frames: a.Frames + b.Frames, Clusters: a.Clusters + b.Clusters, Photons: a.Photons + b.Photons, Overlapped: a.Overlapped + b.Overlapped,
		Placed: a.Placed + b.Placed, OutsideEnergy: a.OutsideEnergy + b.OutsideEnergy, NoGain: a.NoGain + b.NoGain, NotFinite: a.NotFinite + b.NotFinite,
		OffSensor: a.OffSensor + b.OffSensor, Saturated: a.Saturated + b.Saturated, NotLone: a.NotLone + b.NotLone, Unresolved: a.Unresolved + b.Unresolved,
		BeyondWindows: a.BeyondWindows + b.BeyondWindows, OffLine: a.OffLine + b.OffLine, CrowdedFrames: a.CrowdedFrames + b.CrowdedFrames}
}

func (s *imagingSettings) takeOrigin(set *shard.Set) { s.Data, s.Origin = set.Data(), set.Origin() }

// mergePhotonParts writes the list that one command would have written.
func (r *run) mergePhotonParts(ctx context.Context, set *shard.Set, path string) (Report, error) {
	lists, err := r.openAllPhotons(set.Paths(), format.PhotonOptions{}, stated(Shape{}))
	if err != nil {
		return nil, err
	}
	whole := lists.joined(len(lists.all))
	out, err := format.CreatePhotons(path, whole.PhotonFacts, r.createOptions())
	if err != nil {
		return nil, err
	}
	r.keep(out)
	var all imagingReport
	var copied photonsOutcome
	lacked, err := lacksOf(storedPhotonLists(lists.all), whole.sensor)
	if err != nil {
		return nil, err
	}
	advance := r.env.Progress("merging", whole.frames)
	for _, list := range lists.all {
		var part imagingReport
		settings, _ := list.info.Settings.(json.RawMessage)
		summary, _ := list.info.Summary.(json.RawMessage)
		if errors.Join(json.Unmarshal(settings, &part), json.Unmarshal(summary, &part)) != nil || len(part.Windows) == 0 || part.Placed != list.info.Photons {
			return nil, fmt.Errorf("%s: %w: it does not hold the photons that its summary counts; delete it and make it again", list.Name(), frame.ErrCorrupt)
		}
		t, err := convert.Photons(ctx, list, out, func(done int) { advance(copied.Frames + done) })
		if err != nil {
			return nil, err
		}
		all.add(part.imagingSettings, part.imagingOutcome)
		copied.add(t, nil)
	}
	all.takeOrigin(set)
	copied.PileUp = &all.PileUp
	return mergedPhotons{mergeReport{path, format.Photons, set.Paths()}, copied},
		out.Commit(format.Description{Shape: whole.sensor, Settings: all.imagingSettings, Summary: listOutcome{all.imagingOutcome, lacked.IfAny()}})
}
