package group

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/frame"
)

// numbered returns a run of one input for each list of frame numbers. A frame's event code is its number modulo 3, and 0 is a hole.
func numbered(scan frame.Scan, inputs ...[]uint64) Run {
	run, all := Run{Name: "the run", Fields: frame.HasEventCode | frame.HasTimestamp}, slices.Concat(inputs...)
	for i, numbers := range inputs {
		run.Inputs = append(run.Inputs, frame.Input{Name: fmt.Sprint("file ", i), First: run.Frames, Frames: len(numbers), Scan: scan})
		run.Frames += len(numbers)
	}
	run.ReadMeta = func(first int, into []frame.Meta) error {
		for i := range into {
			n := all[first+i]
			into[i] = frame.Meta{Number: n, Header: frame.Header{Fields: run.Fields, EventCode: uint8(n % 3), Timestamp: time.Duration(10 * n)}}
			if n == 0 {
				into[i] = frame.Meta{LostPackets: 50}
			}
		}
		return nil
	}
	return run
}

// sorted takes the frames in a random order, and returns each one's value, or "-".
func sorted(t *testing.T, rule Rule, run Run) (string, List, []error) {
	t.Helper()
	s, err := NewSorter(rule, run)
	if err != nil {
		t.Fatal(err)
	}
	indices := make([]int, run.Frames)
	for _, position := range rand.New(rand.NewPCG(1, 2)).Perm(run.Frames) {
		meta := make([]frame.Meta, 1)
		_ = run.ReadMeta(run.First+position, meta)
		if err := s.Sort(position, meta, indices[position:]); err != nil {
			t.Fatal(err)
		}
	}
	list, order := s.List()
	values, counted := make([]string, len(indices)), list.LeftOut()
	for i, index := range indices {
		if values[i] = "-"; index != None {
			values[i] = list.Groups[slices.Index(order, index)].Value.String()
		}
	}
	for _, g := range list.Groups {
		counted += g.Frames
	}
	warnings, err := s.Outcome(frame.Losses{})
	if err != nil || list.CheckGroups() != nil || counted != int64(run.Frames) || len(list.Groups) > s.Most() {
		t.Fatalf("%+v counts %d of %d frames, in at most %d groups: %v", list, counted, run.Frames, s.Most(), err)
	}
	return strings.Join(values, " "), list, warnings
}

func rule(t *testing.T, text string) Rule {
	t.Helper()
	r, err := ParseRule(text)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRules(t *testing.T) {
	down := frame.Scan{Name: "vthreshold", Start: 100, Step: -10, Steps: 4, Numbers: 1}
	twice := frame.Scan{Name: "vthreshold", Start: 0, Step: 0.1, Steps: 4, Numbers: 2}
	later := numbered(down, []uint64{1, 2, 3, 4}, []uint64{5, 6, 7, 8})
	later.First, later.Frames, later.Before = 5, 3, 5
	for _, c := range []struct {
		by       string
		run      Run
		want     string
		warnings int
	}{
		{"file", numbered(down, []uint64{1, 2}, nil, []uint64{1}), "0 0 2", 1},
		{"file", later, "1 1 1", 0},
		{"block=2", numbered(down, []uint64{1, 2, 7}, []uint64{1, 2}), "0 0 1 1 2", 0},
		{"block=2", later, "2 3 3", 0},
		{"cycle=2", numbered(down, []uint64{1, 2, 4, 5}), "1 0 0 1", 0},
		{"cycle=2", numbered(down, []uint64{2, 0, 4, 5}), "0 - 0 1", 1},
		{"step", numbered(down, []uint64{0, 22, 23, 0}), "- 90 80 -", 1},
		{"cycle=3", numbered(down, []uint64{3, 6}), "0 0", 1},
		{"header=event-code", numbered(down, []uint64{5, 3, 8}), "2 0 2", 0},
		{"step", numbered(down, []uint64{11, 13, 14}, []uint64{15, 16, 17, 18}), "100 80 70 100 90 80 70", 0},
		{"step", later, "90 80 70", 0},
		{"step", numbered(down, []uint64{2, 3, 4}), "90 80 70", 0},        // the first frame is lost
		{"step", numbered(down, []uint64{1, 2}), "100 90", 0},             // it was stopped
		{"step", numbered(down, []uint64{12, 13}), "100 90", 1},           // either
		{"step", numbered(down, []uint64{1, 4, 5}), "100 70 -", 1},        // past its end
		{"step", numbered(twice, []uint64{1, 2, 4, 8}), "0 0 0.1 0.3", 0}, // two triggers for each step
	} {
		if got, _, warnings := sorted(t, rule(t, c.by), c.run); got != c.want || len(warnings) != c.warnings {
			t.Errorf("%s gives %q, not %q, with the warnings %q", c.by, got, c.want, warnings)
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, text := range []string{"block", "block=0", "cycle=-2", "cycle=1.5", "header=colour", "header", "file=2"} {
		if _, err := ParseRule(text); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s gives %v", text, err)
		}
	}
	run := numbered(frame.Scan{}, []uint64{1, 2})
	for by, want := range map[string]string{"step": "records no scan", "header=bunch_id": "which hold timestamp, event_code", "cycle=2000000": "past the limit", "a.csv": "lacks its table"} {
		if _, err := NewSorter(rule(t, by), run); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", by, err)
		}
	}
}

func TestTables(t *testing.T) {
	values := []Value{{{Text: "run 10"}}, {Number(10)}, {Number(-2.5)}, {{Text: "run 9"}}, {Number(10)}, {Number(99)}}
	table, err := NewTable("t.csv", []string{"delay"}, values, []Row{{7, 7, 0}, {1, 2, 1}, {3, 3, 2}, {4, 4, 3}, {6, 6, 4}, {2, 2, 4}, {50, 60, 5}})
	if err != nil {
		t.Fatal(err)
	}
	got, list, warnings := sorted(t, Rule{Kind: Listed, Table: table}, numbered(frame.Scan{}, []uint64{1, 2, 3, 4, 5, 6, 7}))
	if got != "10 10 -2.5 run 9 - 10 run 10" || len(warnings) != 1 || !strings.Contains(warnings[0].Error(), "t.csv has no value for 1 frame") {
		t.Errorf("got %q, with the warnings %q", got, warnings)
	}
	text, _ := json.Marshal(list)
	const want = `{"by":"table","group_columns":["delay"],"groups":[{"value":-2.5,"frames":1,"first_frame":3,"timestamp":30},{"value":10,"frames":3,"first_frame":1,"timestamp":10},` +
		`{"value":"run 9","frames":1,"first_frame":4,"timestamp":40},{"value":"run 10","frames":1,"first_frame":7,"timestamp":70}],"ungrouped_frames":1}`
	var back List
	if err := json.Unmarshal(text, &back); string(text) != want || err != nil || !reflect.DeepEqual(back, list) {
		t.Errorf("got %s, which reads as %+v, %v", text, back, err)
	}
	if _, err := NewTable("t.csv", []string{"delay"}, values, []Row{{1, 9, 1}, {2, 2, 4}, {5, 5, 2}}); err == nil || !strings.Contains(err.Error(), "frame 5 two values") {
		t.Errorf("two values give %v", err)
	}
	s, _ := NewSorter(Rule{Kind: Listed, Table: table}, numbered(frame.Scan{}, []uint64{100}))
	_, _ = s.SortNumber(0, 100)
	if _, err := s.Outcome(frame.Losses{}); err == nil || !strings.Contains(err.Error(), "from 1 to 60") {
		t.Errorf("a table of other frames gives %v", err)
	}
}

func TestReserveCountsOnlyTheGroupsThatThereAre(t *testing.T) {
	numbers := slices.Repeat([]uint64{1}, 100_000)
	s, _ := NewSorter(rule(t, "header=timestamp"), numbered(frame.Scan{}, numbers))
	if err := s.Reserve("an image", 10<<20); err != nil || s.Most() != 1 {
		t.Errorf("one timestamp gives %d groups, and %v", s.Most(), err)
	}
	s, _ = NewSorter(rule(t, "block=1"), numbered(frame.Scan{}, numbers))
	if err := s.Reserve("an image", 1e9); err == nil || !strings.Contains(err.Error(), "100000.0 GB") {
		t.Errorf("too many blocks give %v", err)
	}
}

func TestAStreamIsRefusedAtTheGroupThatDoesNotFit(t *testing.T) {
	s, _ := NewSorter(rule(t, "block=1"), Run{Inputs: []frame.Input{{Frames: frame.Endless}}, Frames: frame.Endless})
	err := s.Reserve("an image", 100<<20)
	position := 0
	for ; err == nil && position < Max; position++ {
		_, err = s.SortNumber(position, 0)
	}
	if position < 2 || err == nil || !strings.Contains(err.Error(), "of memory") {
		t.Errorf("frame %d gives %v", position, err)
	}
}

func TestMergedPartsAreTheWhole(t *testing.T) {
	whole := numbered(frame.Scan{Name: "v", Start: 9, Step: -1, Steps: 6, Numbers: 1}, []uint64{1, 2, 3, 5, 6}, []uint64{1, 3, 4, 6})
	for _, by := range []string{"file", "step", "block=2", "cycle=4", "header=event_code"} {
		_, want, _ := sorted(t, rule(t, by), whole)
		for cut := 1; cut < whole.Frames; cut++ {
			before, after := whole, whole
			before.Frames, after.First, after.Before, after.Frames = cut, cut, cut, whole.Frames-cut
			_, a, _ := sorted(t, rule(t, by), before)
			_, b, _ := sorted(t, rule(t, by), after)
			got, places, err := Merge(a, b)
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s, cut at %d, gives %+v, not %+v: %v", by, cut, got, want, err)
			}
			for i, g := range b.Groups {
				if got.Groups[places[1][i]].Value.Compare(g.Value) != 0 {
					t.Fatalf("%s, cut at %d, has the places %v", by, cut, places)
				}
			}
		}
		if _, _, err := Merge(want, List{}); err == nil || !strings.Contains(err.Error(), "not grouped") {
			t.Errorf("%s and no groups give %v", by, err)
		}
	}
}

func TestInputsFollowJoinsAndSlices(t *testing.T) {
	frames := func(name string, count int) frame.Source {
		src, _ := frame.FromMemory(frame.Shape{Rows: 1, Cols: 1}, make([]uint16, count))
		info := src.Info()
		info.Name, info.Details = name, map[string]any{"scan": map[string]any{"dac": "v", "start": 5.0, "stop": 5.0 + float64(count-1), "step": 1.0}}
		return frame.Wrap(src, info, frame.Changes{})
	}
	cut, _ := frame.Slice(frames("a", 9), 0, 2)
	joined, _ := frame.Concat(cut, frames("b", 3))
	later, _ := frame.Slice(joined, 1, 4)
	for _, c := range []struct {
		src      frame.Source
		by, want string
	}{{joined, "file", "0 0 1 1 1"}, {joined, "step", "5 6 5 6 7"}, {later, "file", "0 1 1"}} {
		if got, _, _ := sorted(t, rule(t, c.by), RunOf(c.src)); got != c.want {
			t.Errorf("%s gives %q, not %q", c.by, got, c.want)
		}
	}
}
