package bench

import (
	"bytes"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/kernel/filter"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func TestPacedDropsAndLatency(t *testing.T) {
	done := make([]time.Duration, 100)
	for n := range done {
		done[n] = pacedDue(n) + time.Millisecond
	}
	// A stall holds frames 10 to 15 until just after 15 is due. So 14 and 15 find their slots occupied.
	for n := 10; n <= 15; n++ {
		done[n] = pacedDue(15) + time.Millisecond
	}
	if p := judgePaced(compute.Backend{}, done); p.Dropped != 2 || p.Latency.Median != 1 || int(1000*p.Latency.P99) != 67666 || int(1000*p.Latency.Longest) != 84333 {
		t.Errorf("%+v", p)
	}
}

func TestFilterCheckHasTeeth(t *testing.T) {
	if testenv.Race {
		t.Skip("plain Go takes seconds for a frame under the race detector")
	}
	chain, err := filter.Parse("blur,sobel,threshold=96")
	b := &filterBench{suite: suite{Options: Options{Frames: 3}, ctx: t.Context()}, chain: chain, err: err}
	if err := b.prepare(); err != nil {
		t.Fatal(err)
	}
	if lit := bytes.Count(frameOf(b.want, 0), []byte{255}); lit < 10000 || lit > sceneRows*sceneCols/2 || bytes.Equal(frameOf(b.want, 0), frameOf(b.want, 1)) {
		t.Errorf("%d pixels pass the threshold, or the scene stands still", lit)
	}
	b.want[len(b.want)-1]++
	b.with(compute.Options{Device: compute.CPU}, filter.Fused, func(stage filter.Stage) { b.check(stage, b.stored) })
	testenv.WantError(t, b.err, "frame 2 ")
}
