package bench

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/kernel/filter"
	"github.com/sluice-xray/sluice/internal/live"
)

const (
	pacedRate  = 60 // frames/s
	pacedSlots = 4
)

// Paced is a run in which frame n is due at n/60 s, and takes one of four slots
// until it is done. If the slot is still occupied then, the frame counts as
// dropped, but is delivered all the same.
type Paced struct {
	compute.Backend
	Frames          int `json:"frames"`
	FramesPerSecond int `json:"frames_per_second"`
	Dropped         int `json:"dropped_frames"`
	// Latency runs from when a frame is due until its result is in host memory.
	Latency live.Quantiles `json:"latency"`
}

func pacedDue(position int) time.Duration { return time.Duration(position) * time.Second / pacedRate }

// pacedScene is a frame.Stream that announces each frame when it is due.
type pacedScene struct {
	scene
	start time.Time
}

func (p *pacedScene) Await(ctx context.Context, first, _ int) (int, error) {
	if first == 0 {
		p.start = time.Now()
	}
	time.Sleep(pacedDue(first) - time.Since(p.start))
	return 1, context.Cause(ctx)
}

func (*pacedScene) Release(int) {}

func runPaced(ctx context.Context, chain filter.Chain, o compute.Options, frames int) (Paced, error) {
	src := &pacedScene{scene: scene{frames}}
	stage, err := filter.Start(src, filter.Config{Chain: chain, Depth: pacedSlots}, o)
	if err != nil {
		return Paced{}, err
	}
	defer stage.Close()
	done := make([]time.Duration, 0, frames)
	if _, err := offload.RunFrames(ctx, stage, src, o, func(frame.Batch) error { done = append(done, time.Since(src.start)); return nil }); err != nil {
		return Paced{}, err
	}
	return judgePaced(stage.Backend(), done), nil
}

// judgePaced takes the time at which each frame was done.
func judgePaced(backend compute.Backend, done []time.Duration) Paced {
	p := Paced{Backend: backend, Frames: len(done), FramesPerSecond: pacedRate}
	latencies := make([]float64, len(done))
	for n, at := range done {
		latencies[n] = float64(at-pacedDue(n)) / float64(time.Millisecond)
		if n >= pacedSlots && done[n-pacedSlots] > pacedDue(n) {
			p.Dropped++
		}
	}
	slices.Sort(latencies)
	percentile := func(percent int) float64 { return latencies[(len(latencies)*percent+99)/100-1] }
	p.Latency = live.Quantiles{Median: percentile(50), P99: percentile(99), Longest: percentile(100)}
	return p
}
