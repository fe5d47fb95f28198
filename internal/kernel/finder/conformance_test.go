package finder

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/followtest"
)

func requireSame(t *testing.T, s scene, got, want outcome) {
	t.Helper()
	if len(got.counts) != len(want.counts) {
		t.Fatalf("%v: %d frames came out", s, len(got.counts))
	}
	for f := range want.counts {
		if got.counts[f] != want.counts[f] || !bytes.Equal(got.records[f], want.records[f]) {
			t.Fatalf("%v: frame %d differs: counts %+v, want %+v", s, f, got.counts[f], want.counts[f])
		}
	}
	same := func(a, b float32) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }
	for name, equal := range map[string]bool{
		"base": slices.EqualFunc(got.state.Base, want.state.Base, same), "offset": slices.Equal(got.state.Offset, want.state.Offset),
		"variance": slices.Equal(got.state.Variance, want.state.Variance), "gate": slices.Equal(got.state.Gate, want.state.Gate),
		"hit map": slices.Equal(got.state.Hits, want.state.Hits),
	} {
		if !equal {
			t.Fatalf("%v: the final %s differs", s, name)
		}
	}
}

func TestExactOnRandomScenes(t *testing.T) {
	scenes := 120
	if testing.Short() {
		scenes = 30
	}
	eachBackend(t, func(t *testing.T, newStage backend) {
		var total Counts
		for seed := range uint64(scenes) {
			r := rand.New(rand.NewPCG(seed, 1))
			shape := frame.Shape{Rows: pick(r, 1, 2, 4, 9, 20, 1+r.IntN(50), 1+r.IntN(50)), Cols: pick(r, 1, 8, 32, 65, 1+r.IntN(80), 1+r.IntN(80))}
			s := randomScene(r, shape, 1+r.IntN(24))
			t.Logf("seed %d: %v", seed, s)
			want := model(s)
			requireSame(t, s, runScene(t, r, newStage, s), want)
			for _, counts := range want.counts {
				total.add(counts)
			}
		}
		if min(total.Clusters, total.Updated, total.Missing, total.Unusable-total.Missing, total.Stale) < 10 {
			t.Errorf("the scenes hardly test something: %+v", total)
		}
	})
}

func TestExactWhenEveryPixelIsACluster(t *testing.T) {
	eachBackend(t, func(t *testing.T, newStage backend) {
		r := rand.New(rand.NewPCG(2, 2))
		for _, size := range []int{3, 5, 7, 9} {
			s := flatScene(frame.Shape{Rows: 9, Cols: 1061}, size, 3)
			got := runScene(t, r, newStage, s)
			requireSame(t, s, got, model(s))
			if int(got.counts[0].Clusters) != s.rule.Shape.Pixels() {
				t.Errorf("%v: %d clusters", s, got.counts[0].Clusters)
			}
		}
	})
}

// Random scenes almost never come within a rounding of a threshold, so they would
// pass sums in another order, or >= for >.
func TestExactAtTheThreshold(t *testing.T) {
	eachBackend(t, func(t *testing.T, newStage backend) {
		r := rand.New(rand.NewPCG(5, 5))
		for _, size := range []int{3, 5, 7, 9} {
			s, quiet := borderlineScene(r, frame.Shape{Rows: 21, Cols: 70}, size)
			want := model(s)
			if int(want.counts[0].Updated) != quiet {
				t.Fatalf("%v: %d pixels are at their threshold, and %d were updated", s, quiet, want.counts[0].Updated)
			}
			requireSame(t, s, runScene(t, r, newStage, s), want)
		}
	})
}

// The model is too slow for these, so one thread of the best CPU kernels stands in for it.
func TestExactOnLargeFrames(t *testing.T) {
	testenv.Long(t)
	for i, size := range []struct {
		shape  frame.Shape
		frames int
	}{{frame.Shape{Rows: 4096, Cols: 4096}, 2}, {frame.Shape{Rows: 400, Cols: 400}, 70}, {frame.Shape{Rows: 5, Cols: 1 << 16}, 3}, {frame.Shape{Rows: 1 << 16, Cols: 3}, 3}} {
		r := rand.New(rand.NewPCG(uint64(i), 3))
		s := randomScene(r, size.shape, size.frames)
		s.rule.Sigma = 5
		want := runScene(t, r, oneThread, s)
		t.Run(size.shape.String(), func(t *testing.T) {
			eachBackend(t, func(t *testing.T, newStage backend) { requireSame(t, s, runScene(t, r, newStage, s), want) })
		})
	}
}

// Frames of several tiles, and batches of several legs, which the small scenes lack.
func TestExactAcrossTiles(t *testing.T) {
	scenes := 40
	if testing.Short() {
		scenes = 6
	}
	eachBackend(t, func(t *testing.T, newStage backend) {
		for seed := range uint64(scenes) {
			r := rand.New(rand.NewPCG(seed, 7))
			s := randomScene(r, frame.Shape{Rows: 79 + r.IntN(50), Cols: 79 + r.IntN(50)}, 13+r.IntN(24))
			s.rule.Sigma, s.rule.Period = pick(r, 5, 2.5), pick(r, 128, 13, 24)
			requireSame(t, s, runScene(t, r, newStage, s), runScene(t, r, oneThread, s))
		}
	})
}

// Package follow tests the values, so plain Go on one thread stands in for the model.
func TestExactWithAFollowedPedestal(t *testing.T) {
	scenes := 40
	if testing.Short() {
		scenes = 8
	}
	plain := func(_ *rand.Rand, s scene, _ int) (Stage, error) { return NewCPU(s.rule, s.start, 1, true), nil }
	eachBackend(t, func(t *testing.T, newStage backend) {
		var total Counts
		for seed := range uint64(scenes) {
			r := rand.New(rand.NewPCG(seed, 9))
			shape := frame.Shape{Rows: pick(r, 1, 9, 1+r.IntN(40), 1+r.IntN(40)), Cols: pick(r, 1, 60, 1+r.IntN(130), 1+r.IntN(130))}
			followed := followtest.Random(r, shape, 1+r.IntN(140), true)
			s := scene{rule: Rule{Shape: shape, Size: pick(r, 3, 5, 7, 9), Float: followed.Step != 0 || r.IntN(2) == 0, Sigma: pick(r, 5, 2.5),
				Samples: 1000, Step: followed.Step, Period: StallPeriod}}
			if pixels := testenv.ReadAll(followed.Source).Pixels; followed.Step != 0 {
				s.floats, s.pixels = frame.Values[float32](pixels), make([]uint16, len(pixels)/4)
			} else {
				s.pixels = frame.Values[uint16](pixels)
			}
			var logs [2][]follow.Frame
			s.start = NewFollowing(followed.Run(&logs[0]), followed.Level, followed.Noise, followed.Step)
			want := runScene(t, r, plain, s)
			s.start.Followed = followed.Run(&logs[1])
			if requireSame(t, s, runScene(t, r, newStage, s), want); !slices.Equal(logs[0], logs[1]) {
				t.Fatalf("%v: the shifts differ", followed)
			}
			for _, counts := range want.counts {
				total.add(counts)
			}
		}
		if min(total.Clusters, total.Missing, total.Unusable-total.Missing) < 10 {
			t.Errorf("the scenes hardly test something: %+v", total)
		}
	})
}
