package shard

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
	"github.com/sluice-xray/sluice/pedestal"
)

const (
	// Settling lasts at least leastMemories times the pedestal's memory in
	// frames, and until coveredShare of the pixels, and of the clusters' centres,
	// have had neededMemories times it in updates.
	leastMemories  = 12
	neededMemories = 8
	coveredShare   = 0.9

	// A sketch follows the pedestal through a sample of the frames, with a memory
	// that is shorter in proportion, so that it lags and stalls as the run does.
	sketchMemory = 32
	sketchFrames = 8192 // at first
)

// Settle returns the pedestal that the finder has on reaching a position in a
// run, and on how many frames before that position it settled.
//
// With a plain threshold the darks are no start for settling: once the pedestal has drifted past the
// threshold, nothing would update it. So a sketch leads up to those frames.
func Settle(ctx context.Context, run frame.Source, position int, darks *pedestal.Pedestal, o cluster.Options,
	progress func(frames int) func(done int)) (*pedestal.Pedestal, int, error) {
	if position == 0 {
		return darks, 0, nil
	}
	o.Compute.Progress, o.Compute.Trace = nil, false
	if !o.Threshold.IsPlain() {
		return settleAuto(ctx, run, position, darks, o, progress)
	}
	s := settler{ctx, run, darks, o, sketchFrames}
	first, start, err := s.chooseStart(position)
	if err != nil {
		return nil, 0, err
	}
	frames, err := frame.Slice(run, first, position)
	if err != nil {
		return nil, 0, err
	}
	o.Compute.Progress = progress(position - first)
	settled, err := cluster.Find(ctx, frames, start, discard, o)
	if err != nil {
		return nil, 0, err
	}
	return settled.Pedestal, position - first, nil
}

// longestSettling bounds, in memories, how far settling goes back past frames that were too bright to follow.
const longestSettling = 64

// settleAuto starts from the darks, since the self-correcting pedestal finds its way from anywhere.
func settleAuto(ctx context.Context, run frame.Source, position int, darks *pedestal.Pedestal, o cluster.Options,
	progress func(frames int) func(done int)) (*pedestal.Pedestal, int, error) {
	memory := max(darks.Samples, follow.LeastMemory)
	o.Sigma = 1e6 // for no clusters
	for length := leastMemories * memory; ; length = min(4*length, longestSettling*memory) {
		// Epochs start where those of the whole run do.
		first := roundDown(max(0, position-length), follow.Epoch)
		frames, err := frame.Slice(run, first, position)
		if err != nil {
			return nil, 0, err
		}
		o.Compute.Progress = progress(position - first)
		settled, err := cluster.Find(ctx, frames, darks, discard, o)
		if err != nil {
			return nil, 0, err
		}
		if first == 0 || settled.Frames-settled.Corrections.BrightFrames >= neededMemories*memory || length == longestSettling*memory {
			return settled.Pedestal, position - first, nil
		}
	}
}

var discard = cluster.SinkFunc(func(*cluster.Batch) error { return nil })

type settler struct {
	ctx     context.Context
	run     frame.Source
	darks   *pedestal.Pedestal
	options cluster.Options
	budget  int // of frames for a sketch
}

// chooseStart goes back until the frames before a position hold enough
// updates. A pedestal that has stalled forgets nothing, and leads to frame 0.
func (s settler) chooseStart(position int) (int, *pedestal.Pedestal, error) {
	for length := leastMemories * s.darks.Samples; ; {
		// Periods of recovery start where those of the whole run do.
		first := roundDown(position-length, s.options.RecoverAfter)
		if first <= 0 {
			return 0, s.darks, nil
		}
		led, err := s.sketch(0, first, s.darks.Mean)
		if err != nil {
			return 0, nil, err
		}
		probe, err := s.sketch(first, position, led.Pedestal.Mean)
		if err != nil {
			return 0, nil, err
		}
		memories := s.memories(probe)
		if memories >= neededMemories {
			start := *s.darks
			start.Mean = led.Pedestal.Mean
			return first, &start, nil
		}
		if memories < 1 && s.stride(first) > s.stride(0) {
			s.budget *= 8 // a sparse sketch can lose a drift that the run follows
		} else {
			length = int(float64(length) * min(1.15*neededMemories/memories, 8))
		}
	}
}

func roundDown(position, period int) int { return position - position%max(1, period) }

// marker is a σ so large that what a sketch leaves of it counts a pixel's updates.
func (s settler) marker() float64 { return min(1e6*cmp.Or(s.darks.Step, 1), adc.LargestFloat) }

func (s settler) stride(frames int) int { return max(1, s.darks.Samples/sketchMemory, frames/s.budget) }

// sketch runs the finder on a sample of the frames [first, end). Its threshold
// is fixed, since a short memory gives a rough σ.
func (s settler) sketch(first, end int, mean []float64) (*cluster.Summary, error) {
	start, o := *s.darks, s.options
	start.Samples, start.Mean = min(start.Samples, sketchMemory), mean
	start.Noise = slices.Repeat([]float64{s.marker()}, len(mean))
	if o.Threshold != cluster.Fixed {
		o.Threshold, start.WarmNoise = cluster.Fixed, s.darks.Noise
	}
	stride, info := s.stride(end-first), s.run.Info()
	info.Frames, info.Starts, info.Inputs = max(1, (end-first)/stride), nil, nil
	return cluster.Find(s.ctx, sample{s.run, info, end - 1 - (info.Frames-1)*stride, stride}, &start, discard, o)
}

// memories returns how many times its memory most of a sketch's pixels were updated.
func (s settler) memories(sketch *cluster.Summary) float64 {
	bad := sketch.Health.Mask(s.darks.Shape).Bad
	const steps = 16 // in one memory
	var pixels, clusters [2 * neededMemories * steps]float64
	for i, left := range sketch.Pedestal.Noise {
		if !bad[i] && !math.IsNaN(left) {
			bin := min(max(int(2*steps*math.Log(s.marker()/left)), 0), len(pixels)-1)
			pixels[bin]++
			clusters[bin] += float64(sketch.Hits[i])
		}
	}
	return float64(min(coveredFrom(pixels[:]), coveredFrom(clusters[:]))) / steps
}

// coveredFrom returns the last bin from which on coveredShare of the counts lie.
func coveredFrom(counts []float64) int {
	var total, below float64
	for _, count := range counts {
		total += count
	}
	for bin, count := range counts {
		below += count
		if below > (1-coveredShare)*total {
			return bin
		}
	}
	return len(counts)
}

// sample is every stride-th frame of a source.
type sample struct {
	frame.Source
	info          frame.Info
	first, stride int
}

func (s sample) Info() frame.Info { return s.info }

func (s sample) Read(first int, into frame.Batch) error {
	for i := range into.Len() {
		if err := s.Source.Read(s.first+(first+i)*s.stride, into.Slice(i, i+1)); err != nil {
			return err
		}
	}
	return nil
}
