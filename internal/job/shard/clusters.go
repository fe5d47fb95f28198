package shard

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	"github.com/sluice-xray/sluice/internal/job/convert"
	"github.com/sluice-xray/sluice/internal/kernel/health"
	"github.com/sluice-xray/sluice/internal/pileup"
)

// Merged describes merged clusters.
type Merged struct {
	frame.Shape
	cluster.Layout
	Outcome
}

// MergeClusters writes the parts' frames one after another.
func (s *Set) MergeClusters(ctx context.Context, path string, o format.CreateOptions, progress func(frames int) func(done int)) (Merged, error) {
	merged := Merged{Shape: s.parts[0].clusters.Shape, Layout: s.parts[0].clusters.Layout}
	out, err := format.CreateClusters(path, merged.Layout, o)
	if err != nil {
		return merged, err
	}
	defer out.Close()
	frames := 0
	for _, p := range s.parts {
		frames += p.clusters.Frames
	}
	c := copier{ctx: ctx, progress: progress(frames)}
	for rest := s.parts; len(rest) > 0; {
		shards := 1
		for task := rest[0].origin.Task; task != nil && shards < len(rest) && rest[shards].origin.Task.Run == task.Run; {
			shards++
		}
		outcome, err := c.copyRun(rest[:shards], out)
		if err != nil {
			return merged, err
		}
		merged.addRun(outcome)
		rest = rest[shards:]
	}
	s.Warnings = append(s.Warnings, out.Warnings()...)
	stored := merged.Outcome
	merged.Absences = nil
	return merged, out.Commit(format.Description{Shape: merged.Shape, Settings: s.Settings(), Summary: stored})
}

type copier struct {
	ctx      context.Context
	progress func(done int)
	done     int
}

func (c *copier) copy(p part, sink cluster.Sink) error {
	r, err := format.OpenClusters(p.path, format.ClusterOptions{})
	if err != nil {
		return err
	}
	defer r.Close()
	totals, err := convert.Clusters(c.ctx, r, 0, math.MaxInt, sink, func(done int) { c.progress(c.done + done) })
	c.done += totals.Frames
	if err == nil && (totals.Frames != p.outcome.Frames || totals.Clusters != p.outcome.Clusters) {
		return fmt.Errorf("%s changed while it was merged", p.path)
	}
	return err
}

// estimatePileUp is for a part whose summary does not state it.
func (c *copier) estimatePileUp(p part) (cluster.PileUp, error) {
	r, err := format.OpenClusters(p.path, format.ClusterOptions{})
	if err != nil {
		return cluster.PileUp{}, err
	}
	defer r.Close()
	estimate, err := r.PileUp(c.ctx)
	return *cmp.Or(estimate, new(cluster.PileUp)), err
}

// copyRun copies the shards of one run, and returns the outcome that the whole run would have had.
func (c *copier) copyRun(shards []part, out cluster.Sink) (Outcome, error) {
	outcome := shards[0].outcome
	if len(shards) == 1 {
		err := c.copy(shards[0], out)
		if err == nil && outcome.PileUp.Flux == 0 {
			outcome.PileUp, err = c.estimatePileUp(shards[0])
		}
		return outcome, err
	}
	census, err := newCensus(shards, out)
	if err != nil {
		return outcome, err
	}
	for i, p := range shards {
		if err := c.copy(p, census); err != nil {
			return outcome, err
		}
		if i > 0 {
			outcome.addShard(p.outcome)
		}
	}
	census.complete(&outcome)
	return outcome, nil
}

// census counts what no shard can see alone: frames that are missing between
// two of them, pixels that are hot only over the whole run, and the pile-up.
type census struct {
	next    cluster.Sink
	shape   frame.Shape
	side    int // of a cluster
	numbers survey.Tally
	rates   pileup.Census
	shared  []int32 // for each pixel, its clusters that share their charge less those that do not
}

func newCensus(shards []part, next cluster.Sink) (*census, error) {
	shape := shards[0].clusters.Shape
	if err := shape.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", shards[0].path, err)
	}
	run := frame.Info{Details: map[string]any{"pulse_step": shards[0].outcome.PulseStep}}
	for _, held := range (&Set{parts: shards}).Origin().Inputs {
		run.Starts, run.Frames = append(run.Starts, run.Frames), run.Frames+held.End-held.First
	}
	side := shards[0].clusters.Layout.Size
	return &census{next, shape, side, survey.NewTally(run), pileup.Census{Shape: shape, Size: side, Hits: make([]uint32, shape.Pixels())}, make([]int32, shape.Pixels())}, nil
}

func (c *census) Write(b *cluster.Batch) error {
	for i := range b.Len() {
		f := b.Frame(i)
		c.numbers.Add([]frame.Meta{{Number: f.Number}})
		c.rates.AddFrame(f.Len())
		for j := range f.Len() {
			if at := f.At(j); at.X() < c.shape.Cols && at.Y() < c.shape.Rows {
				c.count(at)
			}
		}
	}
	return c.next.Write(b)
}

// leastSpill is the share of the centre's value that even a photon in the middle of a pixel leaves in the four beside it.
const leastSpill = 0.06

func (c *census) count(one cluster.Cluster) {
	pixel, side := one.Y()*c.shape.Cols+one.X(), c.side
	c.rates.Hits[pixel]++
	centre := side * side / 2
	// A flash raises the pixels at the corners as much as those beside.
	spill := 0.0
	for _, step := range [...][2]int{{1, side}, {side, -1}, {-1, -side}, {-side, 1}} {
		spill += one.Value(centre+step[0]) - one.Value(centre+step[0]+step[1])
	}
	if spill > leastSpill*one.Value(centre) {
		c.shared[pixel]++
	} else {
		c.shared[pixel]--
	}
}

func (c *census) complete(o *Outcome) {
	e := c.rates.Estimate()
	o.MissingFrames, o.PileUp = c.numbers.Losses().MissingFrames, cluster.PileUp{Flux: e.Flux, Overlapped: e.Overlapped, Lost: e.Lost}
	if o.Corrections != nil {
		return // each shard's pedestal has named its hot pixels
	}
	h := &o.Health
	var hot []cluster.Pixel
	for _, i := range health.HotPixels(c.rates.Hits, c.shape) {
		if p := (cluster.Pixel{X: i % c.shape.Cols, Y: i / c.shape.Cols}); c.shared[i] <= 0 && !slices.Contains(h.Stuck.Pixels, p) && !slices.Contains(h.Dead.Pixels, p) {
			hot = append(hot, p)
		}
	}
	// A pixel is in one list at most.
	adrift := slices.DeleteFunc(slices.Clone(h.Adrift.Pixels), func(p cluster.Pixel) bool { return slices.Contains(hot, p) })
	h.Hot, h.Adrift = list(hot), PixelList{h.Adrift.Count - len(h.Adrift.Pixels) + len(adrift), adrift}
}
