package bench

import (
	"errors"
	"math"
	"sync/atomic"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/sim/streams"
	"github.com/sluice-xray/sluice/synth"
)

func TestExactOnEveryRung(t *testing.T) {
	testenv.NeedGPU(t)
	// Batches of 5 do not divide the finder's period, so graphs differ in their phase.
	l, err := RunLadder(t.Context(), Options{Sizes: []int{3}, Frames: 100, Repeats: 1, Compute: compute.Options{Batch: 5}, Dir: t.TempDir(), Started: func(string) {}})
	if err != nil || len(l.Failures) > 0 || len(l.Rungs) != len(rungs(1, 1)) {
		t.Fatalf("%d rungs, failures %q, error %v", len(l.Rungs), l.Failures, err)
	}
	for _, r := range l.Rungs {
		if !r.SameClusters || !(r.Measured > 0 && r.Predicted >= r.Floor) {
			t.Errorf("%+v", r)
		}
	}
}

// The CPU's stage stands in for the GPU's, under the rig's own rule and state.
func TestDigestsAgreeOnlyOnTheSameClusters(t *testing.T) {
	const frames = 12
	run := synth.Standard()
	run.Shape, run.Photons = frame.Shape{Rows: 30, Cols: 40}, 10
	data := must(run.Data(frames))
	all := frame.NewBatch(data.Info(), frames)
	p, _, err := pedestal.Measure(t.Context(), must(run.Darks(100)), pedestal.Options{})
	if err != nil || data.Read(0, all) != nil {
		t.Fatal("cannot make the run", err)
	}
	r := newRig(p, all.Pixels, all.Pixels, 9, 4)
	stage := finder.NewCPU(r.rule, r.start, 1, false)
	defer stage.Close()
	var got digest
	must(pipeline.Job{Source: r.source(false, 2*frames), Ring: stage.Ring(), Steps: append(stage.Steps(), pipeline.Step{Do: func(slot *pipeline.Slot) error {
		got.addResult(stage.Result(slot), 9)
		return nil
	}})}.Run(t.Context()))
	if want := must(r.onCPU(t.Context(), 2*frames)); got != want || got.clusters < 2*frames {
		t.Errorf("got %v, want %v", got, want)
	}
	var early, late digest
	early.add(1, []byte("cluster"))
	early.add(0, nil)
	late.add(0, nil)
	late.add(1, []byte("cluster"))
	if early == late {
		t.Error("a cluster in another frame gives the same digest")
	}
}

func TestCostsComeBackFromTheirSamples(t *testing.T) {
	// Uploads take 5 µs and 50 GB/s, or 30 beside downloads; those 4 µs and 40 GB/s, or 20.
	s := samples{
		"upload": {900, 205, 205}, "upload_small": {55}, "duplex_upload": {5 + 10000.0/30}, "download": {104}, "download_small": {29}, "duplex_download": {204},
		"kernel": {180}, "kernel_small": {60}, "graph": {170}, "result_bytes": {4e6}, "staging": {1000}, "collect": {500}, "busy_collect": {800},
	}
	c := s.model(32, 312_500)
	for i, pair := range [][2]float64{{c.UploadLatency, 5}, {c.UploadRate, 50}, {c.DownloadLatency, 4}, {c.DownloadRate, 40}, {c.Duplex, 50}, {c.UploadShare, 0.6},
		{c.KernelLatency, 20}, {c.Kernel, 5}, {c.GraphLatency, 10}, {c.StagingRate, 10}, {c.CollectRate, 8}, {c.BusyCollectRate, 5}} {
		if math.Abs(pair[0]-pair[1]) > 1e-9 {
			t.Errorf("cost %d is %v, want %v", i, pair[0], pair[1])
		}
	}
	for _, rung := range rungs(1024, 32) {
		rung.Costs = c
		if r := must(streams.Run(t.Context(), rung.Config)); r.Config != rung.Config {
			t.Errorf("%s runs as %+v, and is simulated as %+v", rung.Name, rung.Config, r.Config)
		}
	}
	// Ten uploads end at 300, when six downloads have; the other four take 20 each.
	if got := sharedPeriods([2]float64{20, 20}, [2]float64{10, 10}, [2]float64{300, 380}); got != [2]float64{30, 50} {
		t.Errorf("shared periods %v", got)
	}
}

func chunkJob(frames int, steps ...pipeline.Step) pipeline.Job {
	src := inMemory(frame.Shape{Rows: 1, Cols: 1}, make([]uint16, frames))
	return pipeline.Job{Source: src, Ring: pipeline.Ring{Batch: 2, Depth: 16}, Steps: steps}
}

func TestChunksHoldBackSourceAndSink(t *testing.T) {
	const frames, batches = 101, 51
	for _, c := range []struct{ chunk, depth int }{{1, 1}, {4, 4}, {8, 16}, {3, 7}} {
		var arrived, collected atomic.Int64
		reached := make(chan int, batches)
		job := chunkJob(frames, pipeline.Step{Do: func(s *pipeline.Slot) error {
			if n, free := s.First/2, int(collected.Load())/c.chunk*c.chunk; n >= free+c.depth {
				t.Errorf("%+v: batch %d started with %d collected", c, n, collected.Load())
			}
			reached <- int(arrived.Add(1))
			return nil
		}}, pipeline.Step{Engine: pipeline.Write, Do: func(s *pipeline.Slot) error {
			n := s.First / 2
			if int(arrived.Load()) < min(batches, (n/c.chunk+1)*c.chunk) {
				t.Errorf("%+v: batch %d was collected with %d arrived", c, n, arrived.Load())
			}
			for n == 0 && <-reached < c.depth {
				continue // the whole depth must be under way before anything is collected
			}
			collected.Add(1)
			return nil
		}})
		if line, err := runInChunks(t.Context(), job, c.chunk, c.depth); err != nil || line.Frames != frames || line.Explain().Engines[0].Engine != pipeline.Write {
			t.Errorf("%+v: %+v, error %v", c, line, err)
		}
	}
}

func TestChunksEndAtAnyError(t *testing.T) {
	broken := errors.New("broken")
	for failing := range 3 {
		steps := make([]pipeline.Step, 3)
		for i := range steps {
			steps[i].Do = func(s *pipeline.Slot) error {
				if i == failing && s.First == 10 {
					return broken
				}
				return nil
			}
		}
		if _, err := runInChunks(t.Context(), chunkJob(100, steps...), 4, 4); !errors.Is(err, broken) {
			t.Errorf("step %d: got %v", failing, err)
		}
	}
}
