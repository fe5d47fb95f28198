package bench

import (
	"context"
	"crypto/subtle"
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

const sceneRows, sceneCols = 1080, 1920

// scene is a synthetic video: a camera pans over a floor of diagonal tiles, and
// zooms in and out. Each frame is a pure function of its index.
type scene struct{ frames int }

func (s scene) Info() frame.Info {
	return frame.Info{Name: "the synthetic scene", Shape: frame.Shape{Rows: sceneRows, Cols: sceneCols}, Type: frame.Uint8, Frames: s.frames}
}

func (scene) Close() error { return nil }

func (s scene) Read(first int, into frame.Batch) error {
	if err := s.Info().CheckRead(first, into); err != nil {
		return err
	}
	for i := range into.Meta {
		into.Meta[i].Reset(uint64(first + i))
		drawScene(into.Frame(i), first+i)
	}
	return nil
}

// drawScene crosses two sets of diagonal stripes. So each row is the XOR of two
// shifted tables, which is as fast as memory takes it.
func drawScene(pixels []byte, index int) {
	const (
		unit      = 1 << 16 // a stripe's width on the floor
		zoomCycle = 240     // frames
	)
	phase := index % zoomCycle
	pixelWidth := unit / 128 * (zoomCycle + 6*min(phase, zoomCycle-phase)) / zoomCycle // stripes of 128 to 32 pixels
	var rising, falling [sceneRows + sceneCols]byte
	for i := range rising {
		fromCentre := (i - len(rising)/2) * pixelWidth
		rising[i], falling[i] = stripe(fromCentre+index*unit/19), stripe(fromCentre-index*unit/43)
	}
	for y := range sceneRows {
		subtle.XORBytes(pixels[y*sceneCols:][:sceneCols], rising[y:][:sceneCols], falling[sceneRows-y:][:sceneCols])
	}
}

// stripe is dark and bright by turns, with a shade of its own and a ramp across it.
func stripe(position int) byte {
	number := position >> 16
	shade := byte(uint32(number)*0x9E3779B1>>26)&0x38 | byte(position>>13)&7
	return shade ^ -byte(number&1)
}
