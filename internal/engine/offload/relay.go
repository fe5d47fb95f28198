package offload

import (
	"fmt"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/timeline"
)

const (
	// glance is how long a device runs before its pace counts. As long again before that, it warms up.
	glance = 25 * time.Millisecond
	// trial is how long the GPU runs before it is compared with the CPU.
	trial = 8 * glance
	// usualLink is what a GPU is expected to take in, in bytes of frames a second.
	usualLink = 25e9
	// A run so many times as long as the GPU's start can afford to try it, whatever
	// is expected: the CPU works through most of that start.
	affordable = 4
)

// Relay is Auto for a stage whose state can move between devices. The run begins
// on the CPU. If its own pace shows that the GPU would repay its start, that is
// started meanwhile and takes over; and if it proves slower, it hands back.
type Relay struct {
	info     frame.Info
	startGPU func() error
	cost     time.Duration // of starting

	phase    relayPhase
	from     mark // where the present device had warmed up
	began    time.Duration
	cpuPace  float64 // seconds a frame
	starting parallel.Group
	started  chan error
	reason   string
}

type relayPhase int

const (
	watching relayPhase = iota
	starting
	trying
	settled
)

// mark is a moment of a run.
type mark struct {
	frames                   int
	wall, computing, writing time.Duration
}

// NewRelay returns a relay for the frames of a source. It calls startGPU at
// most once, on another goroutine.
func NewRelay(info frame.Info, startGPU func() error) *Relay {
	return &Relay{info: info, startGPU: startGPU, cost: startTime(), started: make(chan error, 1), reason: tooShort}
}

// Reason says why the run is on its present device.
func (r *Relay) Reason() string { return r.reason }

// Close waits for startGPU, if that is under way.
func (r *Relay) Close() { r.starting.Wait() }

// Until is for pipeline.Job. It returns true when the other device should take over.
func (r *Relay) Until(line *timeline.Timeline) bool {
	if r.phase == settled {
		return false
	}
	now := mark{line.Frames, line.Wall, busy.Of(line).Busy(pipeline.Compute), busy.Of(line).Busy(pipeline.Write)}
	if r.from.frames == 0 && now.wall >= r.began+glance {
		r.from = now
	}
	if r.from.frames == 0 || now.wall < r.from.wall+glance {
		return false
	}
	frames := float64(now.frames - r.from.frames)
	pace, left := (now.wall-r.from.wall).Seconds()/frames, float64(r.info.Frames-now.frames)
	switch r.phase {
	case watching:
		r.consider(pace, (now.computing-r.from.computing).Seconds()/frames, (now.writing-r.from.writing).Seconds()/frames, left)
	case starting:
		r.cpuPace = pace
		return r.gpuIsReady(pace * left)
	case trying:
		if now.wall >= r.from.wall+trial {
			r.phase = settled
			return pace > 1.05*r.cpuPace
		}
	}
	return false
}

// consider takes seconds a frame, and the frames that are left.
func (r *Relay) consider(pace, computing, writing, left float64) {
	// Writing may be twice as fast once it has the cores to itself.
	expected := max(writing*(1-computing/pace/2), float64(r.info.FrameBytes())/usualLink)
	if (pace-expected)*left > r.cost.Seconds() || pace*left > affordable*r.cost.Seconds() {
		r.phase, r.reason = starting, "the run had all but ended when the GPU was ready"
		r.starting.Go(func() { r.started <- r.startGPU() })
	} else if pace*left > r.cost.Seconds() && writing > pace/2 {
		r.reason = "writing binds the run, so a GPU would not shorten it"
	}
}

func (r *Relay) gpuIsReady(secondsLeft float64) bool {
	select {
	case err := <-r.started:
		if r.phase = settled; err != nil {
			r.reason = err.Error()
		}
		return err == nil && secondsLeft > glance.Seconds()
	default:
		return false
	}
}

// Changed tells the relay that a device has taken over from the end of the timeline.
func (r *Relay) Changed(to compute.Device, line *timeline.Timeline) {
	if to == compute.GPU {
		r.phase, r.from, r.began = trying, mark{}, line.Wall
		r.reason = fmt.Sprintf("the CPU did the first %s while it started", words.Count(line.Frames, "frame"))
	} else {
		r.reason = "the GPU was tried, and was slower"
	}
}
