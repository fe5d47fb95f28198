package busy_test

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/timeline"
)

// jumbled returns overlapping intervals that arrive a little out of order, and their union in µs.
func jumbled(seed uint64, count int) (line *timeline.Timeline, union int) {
	r, covered := rand.New(rand.NewPCG(seed, 0)), map[int]bool{}
	line = &timeline.Timeline{Frames: 1, Wall: time.Second}
	busy.Of(line).KeepSpans = true
	for i := range count {
		start := 10*i + r.IntN(200)
		end := start + r.IntN(15)
		busy.Of(line).Add("read", i, time.Duration(start)*time.Microsecond, time.Duration(end)*time.Microsecond)
		for t := start; t < end; t++ {
			covered[t] = true
		}
	}
	return line, len(covered)
}

func TestBusyTimeIsTheUnion(t *testing.T) {
	for seed := range uint64(10) {
		if line, want := jumbled(seed, 3000); line.Explain().Floor != float64(want) {
			t.Errorf("seed %d: busy for %v µs, want %d", seed, line.Explain().Floor, want)
		}
	}
}

func TestTraceKeepsEverySpanAndNoLaneOverlaps(t *testing.T) {
	line, _ := jumbled(1, 500)
	var text bytes.Buffer
	var trace struct {
		TraceEvents []struct {
			Ph      string
			Tid     int
			Ts, Dur float64
		}
	}
	if err := line.WriteTrace(&text); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text.Bytes(), &trace); err != nil {
		t.Fatal(err)
	}
	spans, freeAt := 0, map[int]float64{}
	for _, e := range trace.TraceEvents {
		if e.Ph != "X" {
			freeAt[e.Tid] = math.Inf(-1)
		} else if free, named := freeAt[e.Tid]; !named || e.Ts < free {
			t.Fatalf("%+v is on a lane that has no name or is busy", e)
		} else {
			spans, freeAt[e.Tid] = spans+1, e.Ts+e.Dur
		}
	}
	if spans != 500 {
		t.Errorf("%d spans, want 500", spans)
	}
}
