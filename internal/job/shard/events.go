package shard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/events"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/rows"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/pedestal"
)

// EventOutcome is the summary in a file of events.
type EventOutcome struct {
	events.Totals
	Corrections *pedestal.Corrections `json:"corrections,omitempty"`
}

// describeEvents accepts only what a batch job wrote, since other events do not say what they were made from.
func (p *part) describeEvents() error {
	var described struct {
		sidecar.Header
		frame.Shape
		Settings json.RawMessage
		Summary  EventOutcome
	}
	_, text, err := sidecar.Read(p.path)
	if err != nil || json.Unmarshal(text, &described) != nil || described.Kind != "events" {
		return p.errKind()
	}
	p.frames.Shape, p.events, p.layout = described.Shape, described.Summary, fmt.Sprintf("events from frames of %v", described.Shape)
	if err := p.parseSettings(described.Settings, p.events.Frames); err != nil || p.origin.Job == "" {
		return p.errKind()
	}
	pixels := format.EventPixelsPath(p.path)
	if err := cmp.Or(checkRows(p.path, p.events.Events), checkRows(pixels, p.events.EventPixels)); err != nil {
		return err
	}
	return rows.Verify(p.path, pixels)
}

func checkRows(path string, count int64) error {
	table, err := npy.OpenTable(path)
	if err != nil {
		return err
	}
	defer table.Close()
	if table.Rows() != count {
		return fmt.Errorf("%s: %w: it has %d rows, but the JSON of its events counts %d", path, frame.ErrCorrupt, table.Rows(), count)
	}
	return nil
}

// MergeEvents writes the parts' events one after another.
func (s *Set) MergeEvents(ctx context.Context, path string, o format.CreateOptions, progress func(parts int) func(done int)) error {
	out, err := format.CreateEvents(path, o)
	if err != nil {
		return err
	}
	defer out.Close()
	var all EventOutcome
	advance := progress(len(s.parts))
	for i, p := range s.parts {
		if err := out.Append(ctx, p.path); err != nil {
			return err
		}
		t := p.events
		if p.origin.Task != nil {
			t.MissingFrames += p.origin.Task.Missing
		}
		if i == 0 {
			all.Corrections = t.Corrections
		} else {
			all.Corrections = all.Corrections.Then(t.Corrections)
		}
		all.Totals = events.Totals{Frames: all.Frames + t.Frames, Events: all.Events + t.Events, EventPixels: all.EventPixels + t.EventPixels,
			Largest: max(all.Largest, t.Largest), MaskedPixels: t.MaskedPixels - t.Corrections.MaskedHot() + all.Corrections.MaskedHot(), AdriftPixels: max(all.AdriftPixels, t.AdriftPixels),
			AbsentPixels: all.AbsentPixels + t.AbsentPixels, SwitchedPixels: all.SwitchedPixels + t.SwitchedPixels,
			Losses: frame.Losses{MissingFrames: all.MissingFrames + t.MissingFrames, SkippedFrames: all.SkippedFrames + t.SkippedFrames,
				IncompleteFrames: all.IncompleteFrames + t.IncompleteFrames, LostPackets: all.LostPackets + t.LostPackets, PulseStep: t.PulseStep}}
		advance(i + 1)
	}
	return out.Commit(format.Description{Shape: s.parts[0].frames.Shape, Settings: s.Settings(), Summary: all})
}
