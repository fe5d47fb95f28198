package finder

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/offload"
	"github.com/sluice-xray/sluice/internal/pipeline"
	"github.com/sluice-xray/sluice/internal/testenv"
)

// A backend makes a stage, with the settings that must not matter drawn at random.
type backend func(r *rand.Rand, s scene, batch int) (Stage, error)

func eachBackend(t *testing.T, test func(*testing.T, backend)) {
	eachKernels(t, func(t *testing.T, choose func(Rule) kernels) {
		test(t, func(r *rand.Rand, s scene, _ int) (Stage, error) {
			return newCPU(s.rule, s.start, pick(r, 1, 1, 2, 3, 7, 64), choose(s.rule)), nil
		})
	})
	t.Run("cuda", func(t *testing.T) {
		testenv.NeedGPU(t)
		test(t, func(_ *rand.Rand, s scene, batch int) (Stage, error) {
			return NewGPU(s.rule, s.start, s.frames(), batch)
		})
	})
	for name, blocks := range map[string]int{"cuda in one block": 1, "cuda on a tiny card": 3} {
		t.Run(name, func(t *testing.T) {
			testenv.NeedGPU(t)
			test(t, func(r *rand.Rand, s scene, batch int) (Stage, error) {
				words := 3 + batch*s.rule.Shape.Pixels()/pick(r, 1, 3)
				return newGPU(s.rule, s.start, batch, offload.Slots(s.frames(), batch, offload.Depth), gpuLimits{blocks: blocks, outWords: words})
			})
		})
	}
}

func runScene(t *testing.T, r *rand.Rand, newStage backend, s scene) (got outcome) {
	t.Helper()
	batch := min(pick(r, 1, 2, 5, 32), s.frames())
	stage, err := newStage(r, s, batch)
	if err != nil {
		t.Fatal(err)
	}
	defer stage.Close()
	src, err := frame.FromMemory(s.rule.Shape, s.pixels)
	if s.rule.Step != 0 {
		src, err = frame.FromMemory(s.rule.Shape, s.floats)
	}
	if err != nil {
		t.Fatal(err)
	}
	sink := pipeline.Step{Do: func(slot *pipeline.Slot) error {
		result := stage.Result(slot)
		for _, counts := range result.Counts {
			end := HeaderBytes + int(counts.Clusters)*s.rule.recordBytes()
			got.records, got.counts = append(got.records, slices.Clone(result.Data[HeaderBytes:end])), append(got.counts, counts)
			result.Data = result.Data[end:]
		}
		if len(result.Data) > 0 {
			t.Errorf("%d bytes follow the batch's last record", len(result.Data))
		}
		return nil
	}}
	run := runPipeline
	if os.Getenv("SLUICE_ONE_THREAD") != "" {
		run = runOnOneThread
	}
	job := pipeline.Job{Source: src, Options: compute.Options{Batch: batch}, Ring: stage.Ring(), Steps: append(stage.Steps(), sink)}
	if err := run(t, job); err != nil {
		t.Fatal(err)
	}
	if got.state, err = stage.State(); err != nil {
		t.Fatal(err)
	}
	return got
}

func runPipeline(t *testing.T, job pipeline.Job) error {
	_, err := job.Run(t.Context())
	return err
}

// runOnOneThread is for compute-sanitizer's racecheck, which can hang when one
// thread waits for an event while another launches.
func runOnOneThread(_ *testing.T, job pipeline.Job) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	info := job.Source.Info()
	ring := frame.NewBatch(info, job.Options.Batch)
	for first := 0; first < info.Frames; first += ring.Len() {
		slot := &pipeline.Slot{First: first, Frames: ring.Slice(0, min(ring.Len(), info.Frames-first))}
		err := job.Source.Read(first, slot.Frames)
		for i := 0; err == nil && i < len(job.Steps); i++ {
			err = job.Steps[i].Do(slot)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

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
	if testing.Short() {
		t.Skip("takes seconds")
	}
	reference := func(_ *rand.Rand, s scene, _ int) (Stage, error) { return NewCPU(s.rule, s.start, 1, false), nil }
	for i, size := range []struct {
		shape  frame.Shape
		frames int
	}{{frame.Shape{Rows: 4096, Cols: 4096}, 2}, {frame.Shape{Rows: 400, Cols: 400}, 70}, {frame.Shape{Rows: 5, Cols: 1 << 16}, 3}, {frame.Shape{Rows: 1 << 16, Cols: 3}, 3}} {
		r := rand.New(rand.NewPCG(uint64(i), 3))
		s := randomScene(r, size.shape, size.frames)
		s.rule.Sigma = 5
		want := runScene(t, r, reference, s)
		t.Run(size.shape.String(), func(t *testing.T) {
			eachBackend(t, func(t *testing.T, newStage backend) { requireSame(t, s, runScene(t, r, newStage, s), want) })
		})
	}
}
