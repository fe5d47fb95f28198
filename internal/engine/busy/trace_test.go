package busy

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

func overlappingRun(t testing.TB) (*Log, []byte) {
	log := &Log{KeepSpans: true}
	log.Add("read", 0, 0, 1250)
	log.Add("compute", 0, 1500, 3000)
	log.Add("read", 1, 500, 1500)
	log.Add("read", 2, 600, 700)
	var trace bytes.Buffer
	if err := log.WriteTrace(&trace, 4, 4000); err != nil {
		t.Fatal(err)
	}
	return log, trace.Bytes()
}

func TestATraceReadsBack(t *testing.T) {
	log, trace := overlappingRun(t)
	var read Log
	frames, wall, err := read.ReadTrace(bytes.NewReader(trace))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := maps.Collect(read.All()), maps.Collect(log.All()); frames != 4 || wall != 4000 || !maps.Equal(got, want) {
		t.Errorf("got %d frames in %v with %v, want 4 in 4µs with %v", frames, wall, got, want)
	}
	want := []Lane{{"read", []float64{1, 0.5, 0, 0}}, {"compute", []float64{0, 0.5, 1, 0}}}
	if got := read.Profile(wall, 4); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBadTraces(t *testing.T) {
	_, trace := overlappingRun(t)
	for end := range len(trace) - 1 {
		if _, _, err := new(Log).ReadTrace(bytes.NewReader(trace[:end])); !errors.Is(err, frame.ErrCorrupt) {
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
		if _, _, err := new(Log).ReadTrace(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzReadTrace(f *testing.F) {
	_, trace := overlappingRun(f)
	f.Add(trace)
	f.Fuzz(func(t *testing.T, trace []byte) {
		var log Log
		_, wall, err := log.ReadTrace(bytes.NewReader(trace))
		if err != nil {
			return
		}
		for _, lane := range log.Profile(wall, 16) {
			for _, share := range lane.Busy {
				if !(share >= 0 && share < 1.001) {
					t.Fatalf("%s is busy for a share of %v", lane.Engine, share)
				}
			}
		}
	})
}
