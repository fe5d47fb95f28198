package timeline

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

func overlappingRun(t testing.TB) (*Timeline, []byte) {
	line := &Timeline{Frames: 4, Wall: 4000, KeepSpans: true}
	line.Add("read", 0, 0, 1250)
	line.Add("compute", 0, 1500, 3000)
	line.Add("read", 1, 500, 1500)
	line.Add("read", 2, 600, 700)
	var trace bytes.Buffer
	if err := line.WriteTrace(&trace); err != nil {
		t.Fatal(err)
	}
	return line, trace.Bytes()
}

func TestATraceReadsBack(t *testing.T) {
	line, trace := overlappingRun(t)
	read, err := ReadTrace(bytes.NewReader(trace))
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(read.Explain(), line.Explain()) {
		t.Errorf("got\n%vwant\n%v", read.Explain(), line.Explain())
	}
	want := []Lane{{"read", []float64{1, 0.5, 0, 0}}, {"compute", []float64{0, 0.5, 1, 0}}}
	if got := read.Profile(4); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBadTraces(t *testing.T) {
	_, trace := overlappingRun(t)
	for end := range len(trace) - 1 {
		if _, err := ReadTrace(bytes.NewReader(trace[:end])); !errors.Is(err, frame.ErrCorrupt) {
			t.Fatalf("cut at %d: %v", end, err)
		}
	}
	for text, want := range map[string]string{
		`{"traceEvents":[]}`:                        "not a trace that Sluice wrote",
		`{"otherData":{"format_version":2}}`:        "update Sluice",
		`{"traceEvents":[{"ph":"X","dur":-1}]}`:     "an interval of -1",
		`{"traceEvents":[{"ph":"X","ts":1e300}]}`:   "starts at 1e+300",
		`{"traceEvents":{"ph":"X"},"otherData":{}}`: "there is no [",
	} {
		if _, err := ReadTrace(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzReadTrace(f *testing.F) {
	_, trace := overlappingRun(f)
	f.Add(trace)
	f.Fuzz(func(t *testing.T, trace []byte) {
		line, err := ReadTrace(bytes.NewReader(trace))
		if err != nil {
			return
		}
		for _, lane := range line.Profile(16) {
			for _, share := range lane.Busy {
				if !(share >= 0 && share < 1.001) {
					t.Fatalf("%s is busy for a share of %v", lane.Engine, share)
				}
			}
		}
	})
}
