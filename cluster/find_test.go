package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/clustertest"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

var discard = cluster.SinkFunc(func(*cluster.Batch) error { return nil })

func valuesOf(c cluster.Cluster, size int) (values []float64) {
	for cell := range size * size {
		values = append(values, c.Value(cell))
	}
	return values
}

func TestSingleEvents(t *testing.T) {
	type event struct {
		x, y   int
		values []float64
	}
	shape := frame.Shape{Rows: 6, Cols: 7}
	cases := []struct {
		name        string
		mean, noise float64
		raw         map[[2]int]uint16 // by x and y; the rest read 100
		want        []event
	}{
		{"rounds to nearest", 100.4, 1, map[[2]int]uint16{{3, 2}: 200}, []event{{3, 2, []float64{4: 100, 8: 0}}}},
		{"in the corner", 100, 1, map[[2]int]uint16{{0, 0}: 200, {1, 0}: 130}, []event{{0, 0, []float64{4: 100, 5: 30, 8: 0}}}},
		{"passes only the sum test", 100, 2, map[[2]int]uint16{{2, 2}: 108, {3, 2}: 109, {4, 2}: 108, {3, 3}: 106},
			[]event{{3, 2, []float64{3: 8, 4: 9, 5: 8, 7: 6, 8: 0}}}},
		{"at both thresholds exactly", 100, 2, map[[2]int]uint16{{2, 2}: 110, {3, 2}: 110, {4, 2}: 110}, nil},
		{"equal maxima", 100, 1, map[[2]int]uint16{{2, 4}: 150, {3, 4}: 150},
			[]event{{2, 4, []float64{4: 50, 5: 50, 8: 0}}, {3, 4, []float64{3: 50, 4: 50, 8: 0}}}},
		{"beside an absent pixel", 100, 1, map[[2]int]uint16{{2, 4}: 150, {3, 4}: frame.Absent}, []event{{2, 4, []float64{4: 50, 8: 0}}}},
		{"negative", 100, 1, map[[2]int]uint16{{2, 4}: 20}, nil},
	}
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		for _, c := range cases {
			data := constant(shape, 1, 100)
			for at, value := range c.raw {
				*data.at(0, at[0], at[1]) = value
			}
			var got []event
			clusters := find(t, data.source(), clustertest.FlatPedestal(shape, c.mean, c.noise), cluster.Options{Compute: backend}).frames[0]
			for i := range clusters.Len() {
				got = append(got, event{clusters.At(i).X(), clusters.At(i).Y(), valuesOf(clusters.At(i), 3)})
			}
			if !reflect.DeepEqual(got, c.want) {
				t.Errorf("%s: got %v, want %v", c.name, got, c.want)
			}
		}
	})
}

func TestExactFromDarksToClusters(t *testing.T) {
	run := smallRun(37, 53)
	run.Drift, run.Wander = 0.3, 5
	darks, data := load(run.Darks(130)), load(run.Data(90))
	for i := range data.frame(40) {
		data.frame(40)[i] += uint16(i * i % 7 / 4 * 900) // ten times the usual photons, and more
	}
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		r := rand.New(rand.NewPCG(5, 5))
		for i, size := range []int{3, 5, 7, 9, 3, 5, 7, 9} {
			threshold := []cluster.Threshold{cluster.Track, cluster.Fixed}[i%2]
			if i >= 4 {
				threshold = cluster.Auto
			}
			results := func(how compute.Options) found {
				p, _ := measure(t, darks, pedestal.Options{Samples: 100, CommonMode: []string{"", "row", "", "8x16"}[i%4], Compute: how})
				return find(t, data.source(), p, cluster.Options{Size: size, Type: []frame.Type{frame.Int32, frame.Float32}[i/2%2],
					Threshold: threshold, Compute: how})
			}
			backend.Threads, backend.Batch = 1+r.IntN(9), 1+r.IntN(40)
			got, want := results(backend), results(compute.Options{Device: compute.CPU, Plain: true, Threads: 1})
			if !bytes.Equal(got.bytes, want.bytes) || got.Totals != want.Totals || !reflect.DeepEqual(got.Health, want.Health) ||
				!reflect.DeepEqual(got.Pedestal.Mean, want.Pedestal.Mean) || !reflect.DeepEqual(got.Pedestal.Noise, want.Pedestal.Noise) ||
				!reflect.DeepEqual(got.Corrections, want.Corrections) || threshold.IsPlain() && !reflect.DeepEqual(got.Pedestal, want.Pedestal) || got.Clusters < 1000 {
				t.Errorf("%s at size %d with %+v: got %+v, want %+v", threshold, size, backend, got.Totals, want.Totals)
			}
		}
	})
}

func TestCalibratedFramesGiveTheSamePhotonsInTheirUnit(t *testing.T) {
	const gain = 146.6
	run := smallRun(30, 44)
	darks, data := load(run.Darks(260)), load(run.Data(100))
	for f := range darks.frames() {
		*darks.at(f, 3, 3) = 4000
	}
	for f := range data.frames() {
		*data.at(f, 3, 3), *data.at(f, 9, 9) = uint16(4000+f%10/9), frame.Absent // one flips by a step, and must not fire
	}
	calibrated := func(s stack) frame.Source {
		values := make([]float32, len(s.pixels))
		for i, raw := range s.pixels {
			values[i] = (float32(raw) - 4600) / gain
			if raw == frame.Absent {
				values[i] = float32(math.NaN())
			}
		}
		return testenv.Must(frame.FromMemory(s.shape, values))
	}
	raw, _ := measure(t, darks, pedestal.Options{Samples: 200})
	p, _, err := pedestal.Measure(t.Context(), calibrated(darks), pedestal.Options{Samples: 200})
	if err != nil || math.Abs(p.Step*gain-1) > 1e-3 {
		t.Fatalf("step %v, error %v", p.Step, err)
	}
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		// The default rounds its shifts in each unit, which can decide between two nearly equal maxima.
		for threshold, slack := range map[cluster.Threshold]struct {
			pixels int
			adu    float64
		}{cluster.Track: {0, 0.01}, cluster.Auto: {4, 1}} {
			want := find(t, data.source(), raw, cluster.Options{Threshold: threshold, Type: frame.Float32})
			got, otherHits := find(t, calibrated(data), p, cluster.Options{Threshold: threshold, Compute: backend}), 0
			for i, hits := range got.Hits {
				if hits != want.Hits[i] {
					otherHits++
				}
			}
			if got.Totals != want.Totals || otherHits > slack.pixels || !reflect.DeepEqual(got.Health, want.Health) {
				t.Fatalf("%s: got %+v and %+v, want %+v and %+v; %d pixels have other hits", threshold, got.Totals, got.Health, want.Totals, want.Health, otherHits)
			}
			if keV, adu := got.frames[99].At(0).Sum(), want.frames[99].At(0).Sum(); math.Abs(keV*gain-adu) > slack.adu {
				t.Errorf("%s: %v keV for %v ADU", threshold, keV, adu)
			}
		}
	})
	if _, err := cluster.Find(t.Context(), data.source(), p, discard, cluster.Options{}); err == nil || !strings.Contains(err.Error(), "calibrated") {
		t.Errorf("raw frames with a calibrated pedestal give %v", err)
	}
}

func TestStandardRunHasTheMeasuredCounts(t *testing.T) {
	testenv.Long(t)
	run := synth.Standard()
	p, _ := measure(t, load(run.Darks(300)), pedestal.Options{})
	data := load(run.Data(300))
	for size, want := range map[int]float64{3: 2309, 5: 2057, 7: 1740, 9: 1417} {
		f := find(t, data.source(), p, cluster.Options{Size: size, RecoverAfter: cluster.UsualRecoverAfter})
		if got := f.count(0, 300) / 300; math.Abs(got/want-1) > 0.005 {
			t.Errorf("size %d: %.1f clusters per frame, want %v", size, got, want)
		}
		if len(f.Warnings) > 0 || f.RestartedPixels > 0 {
			t.Errorf("size %d: a healthy run has %d restarts and warns %q", size, f.RestartedPixels, f.Warnings)
		}
	}
}

func TestLonePhotonsAreFoundWhereTheyLanded(t *testing.T) {
	run := smallRun(30, 50)
	run.Photons = 1
	p, _ := measure(t, load(run.Darks(1000)), pedestal.Options{})
	for position, clusters := range find(t, testenv.Must(run.Data(200)), p, cluster.Options{}).frames {
		truth := run.Truth(position)[0]
		if clusters.Len() != 1 || math.Hypot(float64(clusters.At(0).X())+0.5-truth.X, float64(clusters.At(0).Y())+0.5-truth.Y) > 0.8 {
			t.Fatalf("frame %d: %d clusters for a photon at %v", position, clusters.Len(), truth)
		}
	}
}

func TestQuietPixelsStayQuiet(t *testing.T) {
	frames := 1_200_000
	if testing.Short() {
		frames = 20_000
	}
	shape, r := frame.Shape{Rows: 1, Cols: 4}, rand.New(rand.NewPCG(6, 6))
	noisy := func(frames int) stack {
		s := constant(shape, frames, 4655)
		for f := range frames {
			*s.at(f, 0, 0) = uint16(4652 + r.IntN(7)) // noise 2, without tails
			*s.at(f, 3, 0) += uint16(r.IntN(100_000) / 99_999)
		}
		return s
	}
	p, _ := measure(t, noisy(1000), pedestal.Options{})
	data := noisy(frames)
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		backend.Batch = 4096
		for _, threshold := range []cluster.Threshold{cluster.Track, cluster.Auto} {
			s := testenv.Must(cluster.Find(t.Context(), data.source(), p, discard, cluster.Options{Threshold: threshold, Compute: backend}))
			if end := s.Pedestal; s.Clusters > 0 || end.Masked() > 0 || math.Abs(end.Noise[0]-2) > 0.15 || math.Abs(end.Mean[0]-4655) > 0.3 {
				t.Errorf("%s: %d false clusters; mean %v, noise %v", threshold, s.Clusters, end.Mean, end.Noise)
			}
		}
	})
}

func TestSlowSinkGetsEachFrameOnceInOrder(t *testing.T) {
	const frames = 10_000
	shape := frame.Shape{Rows: 8, Cols: 8}
	data := constant(shape, frames, 100)
	for f := range frames {
		*data.at(f, f%8, f/8%8) = uint16(200 + f)
	}
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		backend.Batch = 1
		next := 0
		_, err := cluster.Find(t.Context(), data.source(), clustertest.FlatPedestal(shape, 100, 1), cluster.SinkFunc(func(b *cluster.Batch) error {
			for range 10 {
				runtime.Gosched()
			}
			if f := b.Frame(0); f.Number != uint64(next) || f.Len() != 1 || f.At(0).Sum() != float64(100+next) {
				t.Fatalf("frame %d came as number %d with %d clusters", next, f.Number, f.Len())
			}
			next++
			return nil
		}), cluster.Options{Compute: backend})
		if err != nil || next != frames {
			t.Errorf("%d frames, error %v", next, err)
		}
	})
}

func TestRunStopsAtAnErrorOrCancellation(t *testing.T) {
	data := constant(frame.Shape{Rows: 16, Cols: 16}, 500, 100)
	p, full := clustertest.FlatPedestal(data.shape, 100, 1), errors.New("disk full")
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		backend.Batch = 3
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, c := range []struct {
			sink cluster.SinkFunc
			want error
		}{{func(*cluster.Batch) error { return full }, full}, {func(*cluster.Batch) error { cancel(); return nil }, context.Canceled}} {
			if _, err := cluster.Find(ctx, data.source(), p, c.sink, cluster.Options{Compute: backend}); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		}
	})
}

func TestOtherShapesAreRefusedByName(t *testing.T) {
	wide, tall := frame.Shape{Rows: 4, Cols: 6}, frame.Shape{Rows: 6, Cols: 4}
	_, findErr := cluster.Find(t.Context(), constant(wide, 1, 0).source(), clustertest.FlatPedestal(tall, 0, 1), discard, cluster.Options{})
	maskErr := clustertest.FlatPedestal(wide, 0, 1).Exclude(frame.Mask{Shape: tall, Bad: make([]bool, 24)})
	for _, err := range []error{findErr, maskErr} {
		if err == nil || !strings.Contains(err.Error(), "4x6") || !strings.Contains(err.Error(), "6x4") {
			t.Errorf("got %v", err)
		}
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector empties pools at random")
	}
	run := smallRun(24, 40)
	data := load(run.Data(4)).source()
	src := testenv.Must(frame.Concat(data, slices.Repeat([]frame.Source{data}, 999)...))
	p, _ := measure(t, load(run.Darks(100)), pedestal.Options{})
	onEveryBackend(t, func(t *testing.T, backend compute.Options) {
		var before, after runtime.MemStats
		backend.Batch = 4
		backend.Progress = func(done int) {
			switch done {
			case 400:
				runtime.ReadMemStats(&before)
			case 3600:
				runtime.ReadMemStats(&after)
			}
		}
		testenv.Must(cluster.Find(t.Context(), src, p, discard, cluster.Options{Compute: backend}))
		// The runtime may still start a thread or two.
		if count := after.Mallocs - before.Mallocs; count > 100 {
			t.Errorf("800 batches took %d allocations", count)
		}
	})
}

func TestBatchKeepsWhatIsWrittenToIt(t *testing.T) {
	layout := cluster.Layout{Size: 3, Type: frame.Int32}
	first, second := clustertest.Random(1, layout, clustertest.Run(7, 2, 0)...), clustertest.Random(2, layout, clustertest.Run(1<<40, 3)...)
	var kept cluster.Batch
	testenv.Check(t, errors.Join(kept.Write(first), kept.Write(second)))
	want := slices.Concat(first.Bytes(), second.Bytes())
	clear(first.Bytes())
	if src := cluster.FromMemory(&kept); !slices.Equal(kept.Bytes(), want) || src.Len() != 3 || src.Count(2) != 3 || testenv.Must(src.ReadFrame(2, nil)).Number != 1<<40 {
		t.Errorf("kept %d frames with %d clusters, or other bytes", kept.Len(), kept.Clusters())
	}
	var one cluster.Batch
	one.Append(second.Frame(0))
	if !slices.Equal(one.Bytes(), second.Bytes()) {
		t.Errorf("the zero Batch took a frame as %v", one.Layout())
	}
	if err := kept.Write(clustertest.Random(3, cluster.Layout{Size: 5, Type: frame.Int32}, clustertest.Run(9, 1)...)); err == nil || kept.Len() != 3 {
		t.Errorf("took clusters of another layout: %v", err)
	}
}

func TestFindNeedsAPedestal(t *testing.T) {
	_, err := cluster.Find(t.Context(), testenv.Must(synth.Standard().Data(1)), nil, new(cluster.Batch), cluster.Options{})
	testenv.WantError(t, err, "needs a pedestal")
}
