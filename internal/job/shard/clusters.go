package shard

import (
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
)

// Merged describes merged clusters.
type Merged struct {
	frame.Shape
	cluster.Layout
	Outcome
}

// MergeClusters writes the parts' frames one after another.
func (s *Set) MergeClusters(ctx context.Context, path string, force bool, progress func(frames int) func(done int)) (Merged, error) {
	merged := Merged{Shape: s.parts[0].clusters.Shape, Layout: s.parts[0].clusters.Layout}
	out, err := format.CreateClusters(path, merged.Layout, s.createOptions(force))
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
	return merged, out.Commit(format.Description{Shape: merged.Shape, Settings: s.settings(), Summary: merged.Outcome})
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

// copyRun copies the shards of one run, and returns the outcome that the whole run would have had.
func (c *copier) copyRun(shards []part, out cluster.Sink) (Outcome, error) {
	outcome := shards[0].outcome
	if len(shards) == 1 {
		return outcome, c.copy(shards[0], out)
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
// two of them, and pixels that are hot only over the whole run.
type census struct {
	next    cluster.Sink
	shape   frame.Shape
	side    int // of a cluster
	numbers survey.Tally
	hits    []uint32
	shared  []int32 // for each pixel, its clusters that share their charge less those that do not
}

func newCensus(shards []part, next cluster.Sink) (*census, error) {
	shape := shards[0].clusters.Shape
	if err := shape.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", shards[0].path, err)
	}
	var run frame.Info
	for _, held := range (&Set{parts: shards}).origin().Inputs {
		run.Starts, run.Frames = append(run.Starts, run.Frames), run.Frames+held.End-held.First
	}
	return &census{next, shape, shards[0].clusters.Layout.Size, survey.NewTally(run), make([]uint32, shape.Pixels()), make([]int32, shape.Pixels())}, nil
}

func (c *census) Write(b *cluster.Batch) error {
	for i := range b.Len() {
		f := b.Frame(i)
		c.numbers.Add([]frame.Meta{{Number: f.Number}})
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
	c.hits[pixel]++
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
	o.MissingFrames = c.numbers.Losses().MissingFrames
	if o.Corrections != nil {
		return // each shard's pedestal has named its hot pixels
	}
	h := &o.Health
	var hot []cluster.Pixel
	for _, i := range health.HotPixels(c.hits, c.shape) {
		if p := (cluster.Pixel{X: i % c.shape.Cols, Y: i / c.shape.Cols}); c.shared[i] <= 0 && !slices.Contains(h.Stuck.Pixels, p) && !slices.Contains(h.Dead.Pixels, p) {
			hot = append(hot, p)
		}
	}
	// A pixel is in one list at most.
	adrift := slices.DeleteFunc(slices.Clone(h.Adrift.Pixels), func(p cluster.Pixel) bool { return slices.Contains(hot, p) })
	h.Hot, h.Adrift = list(hot), PixelList{h.Adrift.Count - len(h.Adrift.Pixels) + len(adrift), adrift}
}
