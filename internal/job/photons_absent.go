package job

import (
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/absence"
	kernel "github.com/sluice-xray/sluice/internal/kernel/energy"
)

// listOutcome is the summary in a list of photons.
type listOutcome struct {
	imagingOutcome
	Absences *absence.Record `json:"absences,omitempty"`
}

// recording is a cluster.Absences that keeps them for a list.
type recording struct{ absence.Record }

func (r *recording) Mask(pixels []frame.Span) { r.Masked = r.Masked.Or(pixels) }

func (r *recording) Lack(position int, pixels []frame.Span) { r.Add(position, pixels) }

// withoutGain returns the pixels whose photons are not placed.
func (m *imaging) withoutGain() absence.Spans {
	return absence.Where(len(m.options.Gain), func(pixel int) bool { return !kernel.IsGain(m.options.Gain[pixel]) })
}

// keepLacks passes on what the frames of its inputs lacked, if a list of photons is written.
func (m *imaging) keepLacks(lists []storedList) error {
	if m.Photons == "" {
		return nil
	}
	lacked, err := lacksOf(lists, m.options.Shape)
	if err == nil {
		m.absences = lacked.Record
	}
	return err
}

// storedList is what a file says of the frames of its clusters or photons.
type storedList struct {
	Path     string
	Frames   int
	Settings json.RawMessage
	Summary  json.RawMessage
}

func storedListOf(name string, frames int, d format.Description) storedList {
	settings, _ := d.Settings.(json.RawMessage)
	summary, _ := d.Summary.(json.RawMessage)
	return storedList{name, frames, settings, summary}
}

func storedClusterLists(sources []cluster.Source) (lists []storedList) {
	for _, src := range sources {
		var d format.Description
		if file, ok := src.(*format.ClusterReader); ok {
			d = file.Info().Description
		}
		lists = append(lists, storedListOf(src.Name(), src.Len(), d))
	}
	return lists
}

func storedPhotonLists(sources []photonList) (lists []storedList) {
	for _, src := range sources {
		lists = append(lists, storedListOf(src.info.Name, src.Len(), src.info.Description))
	}
	return lists
}

// lacks is what the frames of some lists lacked, one list after another.
type lacks struct {
	absence.Record
	sensor frame.Shape
	// tooBright counts the photons or values that were left out for it, and untold says what was lost in places that are not known.
	tooBright int64
	untold    []error
}

func lacksOf(lists []storedList, sensor frame.Shape) (*lacks, error) {
	all := &lacks{sensor: sensor}
	for _, list := range lists {
		if err := all.add(list, 0, list.Frames); err != nil {
			return nil, fmt.Errorf("%s: %w: %w", list.Path, frame.ErrCorrupt, err)
		}
	}
	return all, nil
}

// add takes the frames at the positions [first, end). It looks into the lists that this one was merged or converted from.
func (l *lacks) add(list storedList, first, end int) error {
	var made struct {
		Parts    []storedList    `json:"merged_from"`
		Range    string          `json:"frames"`
		Settings json.RawMessage `json:"source_settings"`
		Summary  json.RawMessage `json:"source_summary"`
	}
	_ = json.Unmarshal(list.Settings, &made) // another program may have written them
	var from, to int
	if _, err := fmt.Sscanf(made.Range, "%d:%d", &from, &to); err == nil && from >= 0 && made.Summary != nil {
		return l.add(storedList{Path: list.Path, Settings: made.Settings, Summary: made.Summary}, from+first, from+end)
	}
	for _, part := range made.Parts {
		if from, to := max(first, 0), min(end, part.Frames); from < to {
			if err := l.add(part, from, to); err != nil {
				return err
			}
			first = to
		}
		first, end = first-part.Frames, end-part.Frames
	}
	return l.addOwn(list, first, end)
}

func (l *lacks) addOwn(list storedList, first, end int) error {
	var s struct {
		cluster.Totals
		Saturated int64
		Absences  json.RawMessage
	}
	_ = json.Unmarshal(list.Summary, &s)
	l.tooBright += s.Saturated + s.SwitchedPixels
	var record *absence.Record
	if s.Absences != nil {
		if err := json.Unmarshal(s.Absences, &record); err != nil {
			return err
		}
	}
	untold := Counted([]Tally{{s.LostPackets, "lost packets"}, {s.AbsentPixels, "absent pixel values"}, {int64(s.MaskedPixels), "masked pixels"}})
	switch {
	case record == nil:
		record = &absence.Record{Unplaced: max(s.AbsentPixels, int64(s.MaskedPixels)*int64(s.Frames))}
	case list.Frames > 0 && list.Frames != record.Frames || !record.Fits(record.Frames, l.sensor):
		untold, record = Counted([]Tally{{record.Values, "absent pixel values"}, {int64(record.Masked.Pixels()), "masked pixels"}}), nil
	default:
		untold = Counted([]Tally{{record.Unplaced, "absent pixel values"}})
	}
	if untold != "" {
		l.untold = append(l.untold, fmt.Errorf("%s does not say where its frames lacked pixels (%s), so its counts are too low there; count the photons in the frames, with %w",
			list.Path, untold, named("count")))
	}
	l.Append(record, first, max(first, end))
	return nil
}

// warnOfTooBright is for the photons that a count lacks because their charge was not measured.
func (r *run) warnOfTooBright(name string, count int64) {
	if count > 0 {
		r.warnf("%s: photons were left out at %s, so the counts there are only lower bounds", name, words.CountOf(count, "saturated or switched place"))
	}
}
