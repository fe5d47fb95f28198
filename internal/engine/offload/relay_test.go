package offload

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/timeline"
)

// pace is the µs that a frame takes each engine. The slower sets the run's.
type pace struct{ compute, write time.Duration }

// madeUpRun is a run of MOENCH frames on a clock of its own.
type madeUpRun struct {
	frames   int
	cpu, gpu pace
	startErr error
}

func (m madeUpRun) play() (devices []compute.Device, starts int, reason string) {
	const batch = 32
	info := frame.Info{Shape: frame.Shape{Rows: 400, Cols: 400}, Type: frame.Uint16, Frames: m.frames}
	relay := NewRelay(info, func() error { starts++; return m.startErr })
	relay.cost = 600 * time.Millisecond
	line, now, next := &timeline.Timeline{}, m.cpu, compute.GPU
	for devices = append(devices, compute.CPU); line.Frames < m.frames; relay.Close() {
		busy.Of(line).Add(pipeline.Compute, 0, line.Wall, line.Wall+batch*now.compute*time.Microsecond)
		busy.Of(line).Add(pipeline.Write, 0, line.Wall, line.Wall+batch*now.write*time.Microsecond)
		line.Frames, line.Wall = line.Frames+batch, line.Wall+batch*max(now.compute, now.write)*time.Microsecond
		if relay.Until(line) {
			relay.Changed(next, line)
			devices, now, next = append(devices, next), map[compute.Device]pace{compute.CPU: m.cpu, compute.GPU: m.gpu}[next], compute.CPU
		}
	}
	return devices, starts, relay.Reason()
}

func TestRelayFollowsTheRunsOwnPace(t *testing.T) {
	for name, c := range map[string]struct {
		madeUpRun
		changes, starts int
		reason          string
	}{
		"short":          {madeUpRun{3000, pace{150, 30}, pace{5, 30}, nil}, 0, 0, "too short"},
		"long":           {madeUpRun{9000, pace{150, 30}, pace{5, 30}, nil}, 1, 1, "the CPU did the first 416 frames"},
		"bound by files": {madeUpRun{10000, pace{25, 150}, pace{5, 150}, nil}, 0, 0, "writing binds"},
		"very long":      {madeUpRun{90000, pace{25, 150}, pace{5, 150}, nil}, 1, 1, "the CPU did the first"},
		"slow GPU":       {madeUpRun{200000, pace{20, 1}, pace{30, 1}, nil}, 2, 1, "was slower"},
		"no GPU":         {madeUpRun{9000, pace{150, 30}, pace{}, errors.New("no driver")}, 0, 1, "no driver"},
	} {
		if devices, starts, reason := c.play(); len(devices) != 1+c.changes || starts != c.starts || !strings.Contains(reason, c.reason) {
			t.Errorf("%s: ran on %v after %d starts, since %s", name, devices, starts, reason)
		}
	}
}
