package events

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

func collect(t *testing.T, src frame.Source, start *pedestal.Pedestal, o Options) (all [][]Event, s *Summary) {
	t.Helper()
	s, err := Find(t.Context(), src, start, SinkFunc(func(f Frame) error {
		var kept []Event
		for _, e := range f.Events {
			e.Pixels = slices.Clone(e.Pixels)
			kept = append(kept, e)
		}
		all = append(all, kept)
		return nil
	}), o)
	testenv.Check(t, err)
	return all, s
}

func pedestalOf(run synth.Run, o pedestal.Options) *pedestal.Pedestal {
	p, _, err := pedestal.Measure(context.Background(), testenv.Must(run.Darks(300)), o)
	return testenv.Must(p, err)
}

// flood states the rule as a flood fill from each seed.
func flood(shape frame.Shape, values []uint16, bad []bool, seed, neighbour uint16, neighbours int) (all [][]Pixel) {
	taken := slices.Clone(bad)
	for first, value := range values {
		if taken[first] || value <= seed || value == frame.Absent {
			continue
		}
		taken[first] = true
		found := []Pixel{{uint32(first % shape.Cols), uint32(first / shape.Cols), float64(value)}}
		for next := 0; next < len(found); next++ {
			for _, d := range [][2]int{{1, 0}, {-1, 0}, {0, 1}, {0, -1}, {1, 1}, {1, -1}, {-1, 1}, {-1, -1}}[:neighbours] {
				x, y := int(found[next].X)+d[0], int(found[next].Y)+d[1]
				if i := y*shape.Cols + x; x >= 0 && y >= 0 && x < shape.Cols && y < shape.Rows && !taken[i] && values[i] > neighbour && values[i] != frame.Absent {
					taken[i], found = true, append(found, Pixel{uint32(x), uint32(y), float64(values[i])})
				}
			}
		}
		all = append(all, slices.SortedFunc(slices.Values(found), inScanOrder))
	}
	slices.SortFunc(all, func(a, b []Pixel) int { return inScanOrder(a[0], b[0]) })
	return all
}

func inScanOrder(a, b Pixel) int { return cmp.Or(cmp.Compare(a.Y, b.Y), cmp.Compare(a.X, b.X)) }

func TestEventsAreThoseOfAFloodFill(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		shape := frame.Shape{Rows: 1 + random.IntN(14), Cols: 1 + random.IntN(14)}
		values, bad := make([]uint16, shape.Pixels()), make([]bool, shape.Pixels())
		for i := range values {
			values[i], bad[i] = uint16(random.IntN(10)), random.IntN(20) == 0
			if random.IntN(20) == 0 {
				values[i] = frame.Absent
			}
		}
		neighbour, neighbours := random.IntN(7), 4+4*random.IntN(2)
		seed := neighbour + random.IntN(4)
		o := Options{Seed: Value(float64(seed)), Neighbour: Value(float64(neighbour)), Connectivity: neighbours,
			Mask: frame.Mask{Shape: shape, Bad: bad}, Compute: compute.Options{Threads: 1 + random.IntN(4)}}
		var start *pedestal.Pedestal
		if random.IntN(2) == 0 {
			start, o.Seed, o.Threshold = clustertest.FlatPedestal(shape, 0, 2), Sigma(float64(seed)/2), cluster.Track
		}
		found, _ := collect(t, testenv.Must(frame.FromMemory(shape, values)), start, o)
		var got [][]Pixel
		for _, e := range found[0] {
			got = append(got, e.Pixels)
		}
		if want := flood(shape, values, bad, uint16(seed), uint16(neighbour), neighbours); !reflect.DeepEqual(got, want) {
			t.Fatalf("%v of %v with %+v:\ngot  %v\nwant %v", shape, values, o, got, want)
		}
	}
}

func TestAWholeFrameIsOneEvent(t *testing.T) {
	shape := frame.Shape{Rows: 400, Cols: 400}
	src := testenv.Must(frame.FromMemory(shape, slices.Repeat([]uint16{5000}, shape.Pixels())))
	found, s := collect(t, src, clustertest.FlatPedestal(shape, 4600, 17), Options{Threshold: cluster.Track})
	if e := found[0][0]; s.Events != 1 || len(e.Pixels) != 160000 || e.Energy != 400*160000 || e.X != 200 || e.Y != 200 || e.Max != (Pixel{0, 0, 400}) {
		t.Errorf("got %+v, with energy %v at %v, %v", s.Totals, e.Energy, e.X, e.Y)
	}
}

func TestThreadsAndBatchesChangeNothing(t *testing.T) {
	run := synth.Standard().Resized(frame.Shape{Rows: 23, Cols: 37})
	run.Drift, run.Wander = 0.2, 5
	for i, common := range []string{"", "column", "", "column"} {
		threshold := []cluster.Threshold{cluster.Auto, cluster.Track}[i/2]
		start, data := pedestalOf(run, pedestal.Options{Samples: 50, CommonMode: common}), testenv.Must(run.Data(60))
		want, wanted := collect(t, data, start, Options{Neighbour: Sigma(2), Threshold: threshold, Compute: compute.Options{Threads: 1, Plain: true}})
		for _, c := range []compute.Options{{Threads: 2, Batch: 1}, {Threads: 3, Batch: 7}, {Threads: 40, Batch: 33}} {
			if got, s := collect(t, data, start, Options{Neighbour: Sigma(2), Threshold: threshold, Compute: c}); !reflect.DeepEqual(got, want) || s.Totals != wanted.Totals || s.Events < 500 {
				t.Errorf("%s, common mode %q, %+v: got %+v, want %+v", threshold, common, c, s.Totals, wanted.Totals)
			}
		}
	}
}

func TestThePedestalFollowsDriftButNotPhotons(t *testing.T) {
	run := synth.Standard().Resized(frame.Shape{Rows: 20, Cols: 20})
	run.Photons, run.Drift = 1, 0.05 // 150 ADU in all, or 8.6σ
	start := pedestalOf(run, pedestal.Options{Samples: 100})
	search := func(run synth.Run, seed Level, threshold cluster.Threshold) (count int, median float64) {
		found, s := collect(t, testenv.Must(run.Data(3000)), start, Options{Seed: seed, Neighbour: Sigma(3), Threshold: threshold})
		var energies []float64
		for _, e := range slices.Concat(found[2000:]...) {
			energies = append(energies, e.Energy)
		}
		slices.Sort(energies)
		if len(energies) < 100 || len(energies) > 1010 || len(s.Warnings) > 0 {
			t.Fatalf("%s, seed %v: %d events in the last 1000 frames; %q", threshold, seed, len(energies), s.Warnings)
		}
		return len(energies), energies[len(energies)/2]
	}
	steady := run
	steady.Drift = 0
	// Most photons stay below the second seed threshold, and must not raise the pedestal or the noise.
	for _, seed := range []Level{Sigma(6), Value(900)} {
		if _, median := search(run, seed, cluster.Track); math.Abs(median-run.Energy) > 50 {
			t.Errorf("seed %v: a median of %v with track", seed, median)
		}
		wantCount, wantMedian := search(steady, seed, cluster.Fixed)
		if count, median := search(run, seed, cluster.Auto); math.Abs(float64(count)/float64(wantCount)-1) > 0.02 || math.Abs(median-wantMedian) > 5 {
			t.Errorf("seed %v: %d events of median %v, but %d of %v without the drift", seed, count, median, wantCount, wantMedian)
		}
	}
}

func TestAStepOfThePedestalIsReported(t *testing.T) {
	shape := frame.Shape{Rows: 4, Cols: 5}
	for _, step := range []int{-200, 200} {
		pixels := append(slices.Repeat([]uint16{4600}, 10*20), slices.Repeat([]uint16{uint16(4600 + step)}, 400*20)...)
		_, s := collect(t, testenv.Must(frame.FromMemory(shape, pixels)), clustertest.FlatPedestal(shape, 4600, 17), Options{Threshold: cluster.Track, Compute: compute.Options{Threads: 2}})
		if s.AdriftPixels != 20 || len(s.Warnings) != 1 || !strings.Contains(testenv.Said(s.Warnings[0]), "64 frames up to frame 73") {
			t.Errorf("step %d: %d adrift, %q", step, s.AdriftPixels, s.Warnings)
		}
	}
}

func TestAbsentPixelsAreCountedAndJoinNothing(t *testing.T) {
	shape := frame.Shape{Rows: 1, Cols: 7}
	whole := testenv.Must(frame.FromMemory(shape, []uint16{900, 900, 900, frame.Absent, 900, 0x4001, 900}))
	src := testenv.Spoilt(whole, frame.Jungfrau, func(_ int, _ []byte, m *frame.Meta) {
		m.LostPackets, m.Lost = 1, []frame.Span{{Start: 1, End: 2}}
	})
	if _, s := collect(t, src, clustertest.FlatPedestal(shape, 100, 5), Options{}); s.Events != 4 || s.AbsentPixels != 2 || s.SwitchedPixels != 1 || s.LostPackets != 1 || len(s.Warnings) != 2 {
		t.Errorf("raw: %+v, %q", s.Totals, s.Warnings)
	}
	if _, s := collect(t, src, nil, Options{Seed: Value(1)}); s.Events != 3 || s.AbsentPixels != 2 {
		t.Errorf("subtracted: %+v", s.Totals)
	}
}

func TestRefusals(t *testing.T) {
	shape, turned := frame.Shape{Rows: 2, Cols: 3}, frame.Shape{Rows: 3, Cols: 2}
	src, fits, full := testenv.Must(frame.FromMemory(shape, make([]uint16, 6))), clustertest.FlatPedestal(shape, 0, 1), errors.New("the disk is full")
	for want, c := range map[string]struct {
		start *pedestal.Pedestal
		o     Options
	}{
		"runs on the CPU":           {fits, Options{Compute: compute.Options{Device: compute.GPU}}},
		"above the seed":            {fits, Options{Neighbour: Sigma(6)}},
		"not NaN":                   {fits, Options{Seed: Value(math.NaN())}},
		"4 or 8":                    {fits, Options{Connectivity: 6}},
		"flat is 3x2, but":          {clustertest.FlatPedestal(turned, 0, 1), Options{}},
		"mask m is 3x2":             {fits, Options{Mask: frame.Mask{Name: "m", Shape: turned, Bad: make([]bool, 6)}}},
		"needs a pedestal or":       {nil, Options{}},
		"the noise map is 3x2":      {nil, Options{Noise: &cluster.NoiseMap{Shape: turned, Values: make([]float64, 6)}}},
		"a pedestal brings its own": {fits, Options{Noise: &cluster.NoiseMap{}}},
		full.Error():                {fits, Options{}},
	} {
		_, err := Find(t.Context(), src, c.start, SinkFunc(func(Frame) error { return full }), c.o)
		testenv.WantError(t, err, want)
	}
}

func BenchmarkFind(b *testing.B) {
	const frames = 256
	run := synth.Standard()
	start, batch := pedestalOf(run, pedestal.Options{}), testenv.ReadAll(testenv.Must(run.Data(frames)))
	src := testenv.Must(frame.FromMemory(run.Shape, unsafeslice.As[uint16](batch.Pixels)))
	b.SetBytes(int64(len(batch.Pixels)))
	b.ReportAllocs()
	for b.Loop() {
		testenv.Must(Find(b.Context(), src, start, SinkFunc(func(Frame) error { return nil }), Options{Neighbour: Sigma(3), Compute: compute.Options{Threads: 1}}))
	}
}
