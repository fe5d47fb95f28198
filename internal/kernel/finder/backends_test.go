package finder

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/wire"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/followtest"
)

// A backend makes a stage, with the settings that must not matter drawn at random.
type backend func(r *rand.Rand, s scene, batch int) (Stage, error)

func eachBackend(t *testing.T, test func(*testing.T, backend)) {
	eachKernels(t, func(t *testing.T, choose func(Rule) kernels) {
		test(t, func(r *rand.Rand, s scene, _ int) (Stage, error) {
			cpu, moves := newCPU(s.rule, s.start, 0, pick(r, 1, 1, 2, 3, 7, 64), choose(s.rule)), rand.New(rand.NewPCG(r.Uint64(), 0))
			cpu.move = func(bands []*band) {
				for _, b := range bands {
					b.worked, b.pace = leastTiming<<moves.IntN(6), 0
				}
				balance(bands)
			}
			return cpu, nil
		})
	})
	t.Run("cuda", func(t *testing.T) {
		testenv.NeedGPU(t)
		test(t, func(r *rand.Rand, s scene, batch int) (Stage, error) {
			return startGPU(s.rule, s.start, nil, frame.Info{Frames: s.frames()}, batch, r.IntN(4) == 0)
		})
	})
	for name, blocks := range map[string]int{"cuda in one block": 1, "cuda on a tiny card": 3} {
		t.Run(name, func(t *testing.T) {
			testenv.NeedGPU(t)
			test(t, func(r *rand.Rand, s scene, batch int) (Stage, error) {
				words := 3 + batch*s.rule.Shape.Pixels()/pick(r, 1, 3)
				plan := offload.NewPlan(frame.Info{Frames: s.frames()}, batch, offload.Depth)
				if s.rule.Step == 0 && r.IntN(2) == 0 {
					plan.Baseline = wire.Baseline(s.start.Base)
				}
				return newGPU(s.rule, s.start, nil, plan, r.IntN(3) > 0, gpuLimits{blocks: blocks, outWords: words})
			})
		})
	}
}

func oneThread(_ *rand.Rand, s scene, _ int) (Stage, error) {
	return NewCPU(s.rule, s.start, 1, false), nil
}

func runScene(t *testing.T, r *rand.Rand, newStage backend, s scene) (got outcome) {
	t.Helper()
	batch := min(pick(r, 1, 2, 5, 32), s.frames())
	stage, err := newStage(r, s, batch)
	testenv.Check(t, err)
	defer stage.Close()
	src, err := frame.FromMemory(s.rule.Shape, s.pixels)
	if s.rule.Step != 0 {
		src, err = frame.FromMemory(s.rule.Shape, s.floats)
	}
	testenv.Check(t, err)
	if stage.Ring().Resident {
		src = testenv.OnGPU(t, src)
	} else if r.IntN(2) == 0 {
		src = struct{ frame.Source }{src} // to be read, as a file is
	}
	sink := func(slot *pipeline.Slot) error {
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
	}
	run := runPipeline
	if os.Getenv("SLUICE_ONE_THREAD") != "" {
		run = runOnOneThread
	}
	job := offload.Job(stage, src, compute.Options{Batch: batch}, sink)
	testenv.Check(t, run(t, job))
	if got.state, err = stage.State(); err != nil {
		t.Fatal(err)
	}
	return got
}

func runPipeline(t *testing.T, job pipeline.Job) error {
	_, err := job.Run(t.Context())
	return err
}

func runOnOneThread(_ *testing.T, job pipeline.Job) error { return followtest.RunOnOneThread(job) }
