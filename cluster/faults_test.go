package cluster_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
	"github.com/sluice-xray/sluice/pedestal"
)

func TestOneBadDarkChangesNothingButANote(t *testing.T) {
	run := smallRun(40, 40)
	darks, data := load(run.Darks(1000)), load(run.Data(200))
	clean, _ := measure(t, darks, pedestal.Options{})
	for i := range 800 {
		darks.frame(500)[i] = frame.Absent
	}
	spoilt, summary := measure(t, darks, pedestal.Options{})
	requireWarning(t, summary.Warnings, "800 pixel values of the darks are absent")
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		o := cluster.Options{Compute: backend}
		if got, want := find(t, data.source(), spoilt, o).Clusters, find(t, data.source(), clean, o).Clusters; math.Abs(float64(got-want)) > 2 {
			t.Errorf("%d clusters, want %d", got, want)
		}
	})
}

// described gives frames a detector, numbers with a gap, and a lost packet in frame 1.
func described(src frame.Source) frame.Source {
	return testenv.Spoilt(src, frame.Jungfrau, func(position int, _ []byte, m *frame.Meta) {
		if position == 1 {
			m.LostPackets, m.Lost = 1, append(m.Lost, frame.Span{Start: 40, End: 80})
		} else if position > 1 {
			m.Number += 5
		}
	})
}

func TestAbsentPixelsAreCountedAndChangeNoPedestal(t *testing.T) {
	shape := frame.Shape{Rows: 10, Cols: 20}
	data, p := constant(shape, 4, 100), clustertest.FlatPedestal(shape, 100, 1)
	for x := range 20 {
		*data.at(0, x, 0) = frame.Absent
		*data.at(1, x, 2) = 9000 // what the buffer held, in the lost packet
	}
	*data.at(2, 5, 5), *data.at(2, 9, 5), *data.at(3, 7, 7) = 0x4000|100, 0xC000|100, 5000
	mask := frame.Mask{Shape: shape, Bad: make([]bool, 200)}
	mask.Bad[7*20+7] = true
	testenv.Check(t, p.Exclude(mask))
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		f := find(t, described(data.source()), p, cluster.Options{Compute: backend})
		want := cluster.Totals{Frames: 4, Losses: frame.Losses{MissingFrames: 5, IncompleteFrames: 1, LostPackets: 1}, MaskedPixels: 1, AbsentPixels: 60, SwitchedPixels: 2}
		if f.Totals != want || slices.ContainsFunc(f.Pedestal.Mean, func(mean float64) bool { return mean != 100 && !math.IsNaN(mean) }) {
			t.Errorf("got %+v, want %+v and an unchanged pedestal", f.Totals, want)
		}
		requireWarning(t, f.Warnings, "5 frames are missing")
	})
}

func TestBadPixelsAreNamed(t *testing.T) {
	run := smallRun(40, 48)
	darks, data := load(run.Darks(200)), load(run.Data(400))
	for f := range darks.frames() {
		*darks.at(f, 40, 3), *darks.at(f, 44, 3) = 0, 16383 // bad from the start
	}
	for f := range data.frames() {
		*data.at(f, 40, 3), *data.at(f, 44, 3) = 0, 16383
		if f >= 100 {
			*data.at(f, 10, 12) = 6000
			for i := range 4 {
				*data.at(f, 30+i%2, 20+i/2) = 0
			}
		}
		if f%3 == 0 {
			*data.at(f, 5, 33) += 400
		}
	}
	p, _ := measure(t, darks, pedestal.Options{})
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		f := find(t, data.source(), p, cluster.Options{Compute: backend})
		h := f.Health
		if !slices.Equal(h.Stuck, []cluster.Pixel{{X: 44, Y: 3}, {X: 10, Y: 12}}) || !slices.Equal(h.Hot, []cluster.Pixel{{X: 5, Y: 33}}) ||
			!slices.Equal(h.Dead, []cluster.Pixel{{X: 40, Y: 3}, {X: 30, Y: 20}, {X: 31, Y: 20}, {X: 30, Y: 21}, {X: 31, Y: 21}}) || len(h.Adrift)+len(h.Stalls) > 0 {
			t.Errorf("got %+v", h)
		}
		requireWarning(t, f.Warnings, "1 hot pixel at (x=5, y=33)")

		masked, _ := measure(t, darks, pedestal.Options{Mask: h.Mask(run.Shape)})
		if again := find(t, data.source(), masked, cluster.Options{Compute: backend}); len(again.Warnings) > 0 || again.MaskedPixels != 8 {
			t.Errorf("with the mask: %d masked, warnings %q", again.MaskedPixels, again.Warnings)
		}
	})
}

func stepped(data stack, from, rows, step int) stack {
	data = data.clone()
	for f := from; f < data.frames(); f++ {
		for i := range rows * data.shape.Cols {
			data.frame(f)[i] += uint16(step)
		}
	}
	return data
}

func TestPedestalStep(t *testing.T) {
	testenv.Long(t)
	const stepAt, settled, frames = 137, 2137, 2400
	run := smallRun(40, 40)
	data := load(run.Data(frames))
	p, _ := measure(t, load(run.Darks(1000)), pedestal.Options{})
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		for _, c := range []struct{ size, step int }{{3, 200}, {3, -200}, {9, 200}, {9, -200}} {
			o := cluster.Options{Size: c.size, Threshold: cluster.Track, Compute: compute.Options{Device: compute.CPU}}
			want := find(t, data.source(), p, o).count(settled, frames)
			src := stepped(data, stepAt, 40, c.step).source()
			o.RecoverAfter = cluster.UsualRecoverAfter
			onCPU := find(t, src, p, o)
			o.Compute = backend
			recovered := find(t, src, p, o)
			if got := recovered.count(settled, frames); math.Abs(got/want-1) > 0.05 || !bytes.Equal(recovered.bytes, onCPU.bytes) {
				t.Errorf("%+v: %v clusters after recovery, want %v and the CPU's bytes", c, got, want)
			}
			o.RecoverAfter = 0
			requireWarning(t, find(t, testenv.Must(frame.Slice(src, 0, 200)), p, o).Warnings, "stopped following at frame 137")
		}
	})
}

func TestStepOfPartOfTheSensorIsDated(t *testing.T) {
	run := smallRun(40, 40)
	p, _ := measure(t, load(run.Darks(200)), pedestal.Options{})
	data := stepped(load(run.Data(200)), 61, 10, 200)
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		f := find(t, data.source(), p, cluster.Options{Threshold: cluster.Track, Compute: backend})
		requireWarning(t, f.Warnings, "within x=0..39, y=0..9")
		requireWarning(t, f.Warnings, "stopped following near frame 61")
	})
}

func TestPassingStepOfPartOfTheSensorIsDated(t *testing.T) {
	run := smallRun(40, 40)
	p, _ := measure(t, load(run.Darks(200)), pedestal.Options{})
	for _, from := range []int{0, 100, 128} {
		data := stepped(stepped(load(run.Data(600)), from, 10, -2000), 550, 10, 2000)
		onEveryBackend(t, func(t *testing.T, backend compute.Options) {
			for _, recoverAfter := range []int{0, 200} {
				stalls := find(t, data.source(), p, cluster.Options{Threshold: cluster.Track, RecoverAfter: recoverAfter, Compute: backend}).Health.Stalls
				if len(stalls) != 1 || stalls[0].Frame != uint64(from) || stalls[0].Pixels < 380 || stalls[0].Pixels > 440 {
					t.Errorf("a step of 400 pixels at frame %d gives %+v", from, stalls)
				}
			}
		})
	}
}

func TestTheDefaultFollowsAStepOfPartOfTheSensor(t *testing.T) {
	const stepAt, settled, frames = 61, 561, 1000
	run := smallRun(40, 40)
	p, _ := measure(t, load(run.Darks(200)), pedestal.Options{})
	data := load(run.Data(frames))
	want := find(t, data.source(), p, cluster.Options{}).count(settled, frames)
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		for _, step := range []int{200, -200, -2000} {
			f := find(t, stepped(data, stepAt, 10, step).source(), p, cluster.Options{Compute: backend})
			if got, c := f.count(settled, frames), f.Corrections; math.Abs(got/want-1) > 0.02 || len(c.Hot) > 0 || math.Abs(c.Drift+c.Offset-float64(step)/4) > 2 {
				t.Errorf("a step of %d: %v clusters, want %v; %d hot pixels, and a drift of %v", step, got, want, len(c.Hot), c.Drift)
			}
		}
	})
}

func TestCommonModeRemovesWander(t *testing.T) {
	steady := smallRun(96, 96)
	wandering := steady
	wandering.Wander = 50
	clean, _ := measure(t, load(steady.Darks(300)), pedestal.Options{})
	want := find(t, testenv.Must(steady.Data(40)), clean, cluster.Options{}).count(0, 40)
	darks, data := load(wandering.Darks(300)), load(wandering.Data(40))
	plain, _ := measure(t, darks, pedestal.Options{})
	if got := find(t, data.source(), plain, cluster.Options{Threshold: cluster.Track}).count(0, 40); math.Abs(got/want-1) < 0.01 {
		t.Fatalf("the wander does no harm: %v clusters against %v", got, want)
	}
	for _, group := range []string{"row", "column", "frame", "32x20"} {
		p, _ := measure(t, darks, pedestal.Options{CommonMode: group})
		t.Run(group, func(t *testing.T) {
			onEveryBackend(t, func(t *testing.T, backend compute.Options) {
				for _, threshold := range []cluster.Threshold{cluster.Auto, cluster.Track} {
					f := find(t, data.source(), p, cluster.Options{Threshold: threshold, Compute: backend})
					if noise := robust.RoughMedian(f.Pedestal.Noise); math.Abs(f.count(0, 40)/want-1) > 0.01 || math.Abs(noise-17.5) > 0.3 || len(f.Warnings) > 0 {
						t.Errorf("%s: %v clusters, want %v; noise %v; warnings %q", threshold, f.count(0, 40), want, noise, f.Warnings)
					}
				}
			})
		})
	}
}
