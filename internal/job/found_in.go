package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/job/shard"
)

// foundIn names the frames in which the clusters or photons of a list were found. A list has only
// their numbers, so their scan and their headers are looked up there.
type foundIn struct {
	Data    []string           `json:"data"`
	Reading Reading            `json:"reading,omitzero"`
	Inputs  []shard.InputRange `json:"inputs"`
}

// tellsMore reports whether frames have anything to be grouped by that a list lacks.
func tellsMore(info frame.Info) bool {
	return info.Fields&^frame.HasTimestamp != 0 || slices.ContainsFunc(info.AllInputs(), func(in frame.Input) bool { return in.Scan != frame.Scan{} })
}

// readingToRecord returns the options with which the frames open again, if anyone will need to and they are not the defaults.
func (r *stageRun) readingToRecord() Reading {
	if r.streamed || !tellsMore(r.whole.Info()) || r.Reading == (Reading{Join: "number"}) {
		return Reading{}
	}
	return r.Reading
}

// foundIn returns what a list of photons is to say of the run's frames.
func (r *stageRun) foundIn(origin shard.Origin) []foundIn {
	if r.streamed || !tellsMore(r.whole.Info()) {
		return nil
	}
	return []foundIn{{r.Data, r.readingToRecord(), origin.Inputs}}
}

// foundInOf takes the settings of a list, and returns nil unless they tell of all its frames.
func foundInOf(settings any) (all []foundIn) {
	var s struct {
		foundIn
		Origin  shard.Origin
		FoundIn []foundIn                            `json:"found_in"`
		Source  json.RawMessage                      `json:"source_settings"`
		Parts   []struct{ Settings json.RawMessage } `json:"merged_from"`
	}
	text, _ := settings.(json.RawMessage)
	switch err := json.Unmarshal(text, &s); {
	case err != nil:
		return nil
	case s.Source != nil:
		return foundInOf(s.Source)
	case s.FoundIn != nil:
		return s.FoundIn
	case len(s.Origin.Inputs) > 0:
		return []foundIn{{s.Data, s.Reading, s.Origin.Inputs}}
	}
	for _, part := range s.Parts {
		found := foundInOf(part.Settings)
		if found == nil {
			return nil
		}
		all = append(all, found...)
	}
	return all
}

// foundInAll is foundInOf for lists that follow each other.
func foundInAll(lists []frameList) (all []foundIn) {
	for _, list := range lists {
		found := foundInOf(list.settings)
		if found == nil {
			return nil
		}
		all = append(all, found...)
	}
	return all
}

// stretch is frames of a list that come from one input.
type stretch struct {
	input      frame.Source
	scan       frame.Scan
	first, end int // positions in the input
}

// stretchesOf opens the frames behind a list, and knows them by their fingerprints.
func (r *run) stretchesOf(list frameList) (all []stretch, _ error) {
	for _, found := range foundInOf(list.settings) {
		inputs, err := r.inputsOf(found, list.name)
		if err != nil {
			return nil, err
		}
		for _, held := range found.Inputs {
			s, known := inputs[held.Input]
			if !known || held.First < 0 || held.End < held.First || held.End > s.end {
				return nil, fmt.Errorf("%s no longer has those frames", found.Data[0])
			}
			all = append(all, stretch{s.input, s.scan, held.First, held.End})
		}
	}
	return all, nil
}

func (r *run) inputsOf(found foundIn, namedBy string) (map[string]stretch, error) {
	paths := slices.Clone(found.Data)
	for i := range paths {
		var err error
		if paths[i], err = format.Locate(paths[i], namedBy); err != nil {
			return nil, err
		}
	}
	found.Reading.Join = cmp.Or(found.Reading.Join, "number")
	whole, err := found.Reading.Open(paths...)
	if err != nil {
		return nil, err
	}
	r.keep(whole)
	info, inputs, position := whole.Info(), map[string]stretch{}, 0
	r.protect(info.Files...)
	scans := map[int]frame.Scan{}
	for _, in := range info.AllInputs() {
		scans[in.First] = in.Scan
	}
	for _, held := range shard.RangesOf(whole, 0, info.Frames) {
		input, err := frame.Slice(whole, position, position+held.End)
		if err != nil {
			return nil, err
		}
		inputs[held.Input], position = stretch{input, scans[position], 0, held.End}, position+held.End
	}
	return inputs, nil
}
