package follow_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/followtest"
)

func eachBackend(t *testing.T, test func(*testing.T, compute.Options)) {
	testenv.EachBackend(t, func(t *testing.T, kernels string, o compute.Options) {
		follow.WithoutAVX512(func() { test(t, o) })
		if kernels == "avx2" && simd.AVX512 {
			t.Run("avx512", func(t *testing.T) { test(t, o) })
		}
	})
}

type outcome struct {
	values []byte
	log    []follow.Frame
	state  *follow.State
}

// add follows a source from the outcome's state on.
func (out *outcome) add(t *testing.T, src frame.Source, o compute.Options) {
	t.Helper()
	info, run := src.Info(), follow.Run{State: out.state, Log: func(f follow.Frame) { out.log = append(out.log, f) }}
	plan := offload.Plan{FrameBytes: info.FrameBytes(), OutBytes: 4 * info.Shape.Pixels(), Batch: o.Batch, Depth: 1}
	var steps []pipeline.Step
	var output func(*pipeline.Slot) []byte
	var finish func() error
	if o.Device == compute.GPU {
		var gpu *follow.GPU
		engine, err := offload.Start(plan, func(s *offload.Setup) { gpu = follow.NewGPU(s, run) })
		testenv.Check(t, err)
		defer engine.Close()
		output, finish, steps = engine.Output, gpu.Finish, gpu.Logging(engine.Steps(func(slot *pipeline.Slot) error {
			return gpu.Launch(slot, follow.Target{Values: engine.Target(0), Pitch: int32(info.Shape.Cols), Absent: follow.NaNBits})
		}, engine.DownloadOutput))
	} else {
		host := offload.NewHost(plan, o.Threads, "")
		defer host.Close()
		cpu := follow.NewCPU(run, host.Team, o.Plain)
		output, finish, steps = host.Output, cpu.Finish, []pipeline.Step{{Do: host.OnTeam(func(member int, slot *pipeline.Slot) {
			top, bottom := host.Team.Share(member, info.Shape.Rows)
			cpu.Each(member, slot.Frames.Pixels, func(i int, v *follow.View) {
				v.Rows(unsafeslice.As[float32](host.Output(slot))[i*info.Shape.Pixels():], top, bottom)
			})
		})}}
	}
	keep := pipeline.Step{Do: func(slot *pipeline.Slot) error { out.values = append(out.values, output(slot)...); return nil }}
	testenv.Check(t, followtest.RunOnOneThread(pipeline.Job{Source: src, Options: o, Steps: append(steps, keep)}))
	testenv.Check(t, finish())
}

// check compares a back end, with any threads and batches and a break in the run, with plain Go frame by frame.
func check(t *testing.T, r *rand.Rand, s followtest.Scene, o compute.Options) outcome {
	t.Helper()
	info := s.Source.Info()
	want, got := outcome{state: follow.NewState(info, s.Start)}, outcome{state: follow.NewState(info, s.Start)}
	want.state.Dense, got.state.Dense = info.Frames%2 == 0, info.Frames%2 == 0
	want.add(t, s.Source, compute.Options{Threads: 1, Batch: 1, Plain: true})
	cut := min([]int{1 + r.IntN(info.Frames), follow.Epoch, info.Frames}[r.IntN(3)], info.Frames)
	for _, part := range [][2]int{{0, cut}, {cut, info.Frames}} {
		if o.Threads, o.Batch = 1+r.IntN(3), []int{3, 32, 64, 150}[r.IntN(4)]; part[0] < part[1] {
			got.add(t, testenv.Must(frame.Slice(s.Source, part[0], part[1])), o)
		}
	}
	for f, size := 0, 4*info.Shape.Pixels(); f < info.Frames; f++ {
		if got.log[f] != want.log[f] || !bytes.Equal(got.values[f*size:][:size], want.values[f*size:][:size]) {
			t.Fatalf("%v: frame %d differs: %+v, want %+v", s, f, got.log[f], want.log[f])
		}
	}
	for name, plane := range want.state.Planes() {
		if !bytes.Equal(got.state.Planes()[name], plane) {
			t.Fatalf("%v: the final %s differ", s, name)
		}
	}
	return want
}

func TestExactOnRandomScenes(t *testing.T) {
	scenes := 80
	if testing.Short() {
		scenes = 16
	}
	eachBackend(t, func(t *testing.T, o compute.Options) {
		met := map[string]bool{}
		for seed := range uint64(scenes) {
			r := rand.New(rand.NewPCG(seed, 1))
			shape := frame.Shape{Rows: []int{1, 4, 1 + r.IntN(40), 1 + r.IntN(40)}[r.IntN(4)], Cols: []int{1, 32, 1 + r.IntN(70), 1 + r.IntN(70)}[r.IntN(4)]}
			out := check(t, r, followtest.Random(r, shape, 1+r.IntN(600), true), o)
			status := func(status int32) bool {
				return slices.ContainsFunc(out.log, func(f follow.Frame) bool { return f.Status == status })
			}
			for name, happened := range map[string]bool{"a bright frame": status(follow.Bright), "an empty frame": status(follow.Empty),
				"a restart": out.state.Restarts > 0, "a saturated value": out.state.Saturated > 0, "a hot pixel": len(out.state.Hot()) > 0,
				"a watch": out.state.Watched(), "floats": out.state.Float, "keys of raw values": out.state.Unit != 0 && !out.state.Float} {
				met[name] = met[name] || happened
			}
		}
		for name, happened := range met {
			if !happened && !testing.Short() {
				t.Errorf("no scene has %s", name)
			}
		}
	})
}

func TestExactOnLargeFrames(t *testing.T) {
	testenv.Long(t)
	eachBackend(t, func(t *testing.T, o compute.Options) {
		for i, shape := range []frame.Shape{{Rows: 200, Cols: 333}, {Rows: 3, Cols: 20000}, {Rows: 5000, Cols: 3}} {
			r := rand.New(rand.NewPCG(uint64(i), 2))
			check(t, r, followtest.Random(r, shape, 70, true), o)
		}
	})
}

func TestStructsHaveTheKernelsSizes(t *testing.T) {
	if follow.Sizes != [...]uintptr{288, 32, 24} {
		t.Errorf("%v bytes are not what follow.cuh asserts", follow.Sizes)
	}
}
