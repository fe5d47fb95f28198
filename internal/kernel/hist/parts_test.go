package hist_test

import (
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/format/grouptable"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/region"
	"github.com/sluice-xray/sluice/synth"
)

// numbered gives the frames of a source numbers that go up, with gaps.
func numbered(src frame.Source, numbers []uint64) frame.Source {
	return frame.Wrap(src, src.Info(), frame.Changes{Read: func(first int, into frame.Batch) error {
		err := src.Read(first, into)
		for i := range into.Meta {
			into.Meta[i].Number = numbers[first+i]
		}
		return err
	}})
}

func randomRegions(r *rand.Rand, shape frame.Shape) *region.Set {
	switch r.IntN(4) {
	case 0:
		return nil
	case 1:
		return region.Whole(shape)
	case 2:
		labels, most := make([]float64, shape.Pixels()), pick(r, 3, 500)
		for pixel := range labels {
			labels[pixel] = float64(r.IntN(most))
		}
		labels[0] = 1
		return testenv.Must(region.FromLabels(shape, labels))
	}
	rectangles := make([]image.Rectangle, 1+r.IntN(5))
	for i := range rectangles {
		x, y := r.IntN(shape.Cols), r.IntN(shape.Rows)
		rectangles[i] = image.Rect(x, y, x+1+r.IntN(shape.Cols), y+1+r.IntN(shape.Rows))
	}
	return testenv.Must(region.FromRectangles(shape, rectangles...))
}

// grouping is a table that lacks some frames, and whose values do not come in order.
type grouping struct {
	rule    group.Rule
	numbers []uint64
	values  []int // of each frame, or -1
}

func randomGrouping(r *rand.Rand, frames int) (g grouping) {
	text, most, stay, value := "frame,value\n", pick(r, 1, 3, 40), pick(r, 1, 1, 20), 0
	for position := range frames {
		if r.IntN(stay) == 0 {
			value = r.IntN(most+1) - min(position, 1)
		}
		g.numbers, g.values = append(g.numbers, uint64(3*position+r.IntN(3))), append(g.values, value)
		if value >= 0 {
			text += fmt.Sprintf("%d,%d\n", g.numbers[position], value)
		}
	}
	g.rule = group.Rule{Kind: group.Listed, Table: testenv.Must(grouptable.Read("table", strings.NewReader(text), nil))}
	return g
}

// expectedInParts counts a model's values one at a time, for the groups that have these values.
func expectedInParts(shape frame.Shape, axis hist.Axis, regions *region.Set, values []int, each func(count func(position, pixel int, value float64, masked bool))) ([]uint64, hist.Totals) {
	distinct := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(values))), func(v int) bool { return v < 0 })
	spectra := shape.Pixels()
	if regions != nil {
		spectra = len(regions.Regions)
	}
	h := testenv.Must(hist.New(frame.Shape{Rows: len(distinct), Cols: spectra}, axis, hist.Raw))
	each(func(position, pixel int, value float64, masked bool) {
		g, own := slices.Index(distinct, values[position]), []int{pixel}
		if g < 0 {
			return
		}
		if regions != nil {
			own = regions.Of(pixel)
		}
		if len(own) == 0 {
			h.Elsewhere++
		}
		for _, spectrum := range own {
			if masked {
				h.Masked++
			} else {
				h.Add(g*spectra+spectrum, value)
			}
		}
	})
	h.Frames = int64(len(values))
	return countsOf(h), h.Totals
}

func countsOf(h *hist.Histogram) []uint64 {
	counts := slices.Clone(h.WideCounts)
	for _, count := range h.Counts {
		counts = append(counts, uint64(count))
	}
	return counts
}

func TestExactInGroupsAndRegions(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device compute.Device) {
		for seed := range uint64(120) {
			r := rand.New(rand.NewPCG(seed, 11))
			s, o := randomCase(r)
			g := randomGrouping(r, s.info.Frames)
			src := numbered(s, g.numbers)
			if o.Regions = randomRegions(r, s.info.Shape); o.Regions != nil && seed%4 == 0 {
				clear(g.values)
			} else {
				o.Groups = testenv.Must(group.NewSorter(g.rule, group.RunOf(src)))
			}
			if o.Regions != nil && seed%5 == 0 {
				o.Axis.Bins += 5000 // more than a GPU keeps in shared memory
			}
			o.Compute = compute.Options{Device: device, Threads: 1 + r.IntN(4), Batch: pick(r, 0, 1, 5, 17), Plain: seed%3 == 0}
			// A stream's groups get their memory as they come.
			info := src.Info()
			if r.IntN(2) == 0 && info.Frames >= 3 { // which a GPU reads to learn their packing
				info.Frames = frame.Endless
			}
			filler := testenv.Must(hist.NewFiller(frame.Wrap(src, info, frame.Changes{}), o))
			split := 1 + r.IntN(s.info.Frames)
			for _, ends := range [][2]int{{0, split}, {split, s.info.Frames}} {
				if ends[0] < ends[1] {
					testenv.Must(filler.Fill(t.Context(), testenv.Must(frame.Slice(src, ends[0], ends[1]))))
				}
				got := testenv.Must(filler.Histogram())
				want, totals := expectedInParts(s.info.Shape, o.Axis, o.Regions, g.values[:ends[1]], func(count func(int, int, float64, bool)) { eachValue(s, o, ends[1], count) })
				if got.Totals != totals || !slices.Equal(countsOf(got), want) || got.Wide != (o.Regions != nil) {
					t.Fatalf("seed %d, %s: got %+v, want %+v", seed, s.info.Type, got.Totals, totals)
				}
			}
			testenv.Check(t, filler.Close())
		}
	})
}

// The sensor has several chunks of a GPU's blocks. The counts of its pixels, which other tests check, are the model.
func TestExactInGroupsAndRegionsWithAFollowedPedestal(t *testing.T) {
	run, r := synth.Standard().Resized(frame.Shape{Rows: 130, Cols: 135}), rand.New(rand.NewPCG(1, 12))
	start, _, err := pedestal.Measure(t.Context(), testenv.Must(run.Darks(50)), pedestal.Options{Compute: compute.Options{Device: compute.CPU}})
	testenv.Check(t, err)
	data := testenv.Must(run.Data(70))
	regions := testenv.Must(region.FromRectangles(data.Info().Shape, image.Rect(3, 0, 99, 130), image.Rect(50, 7, 135, 129)))
	fill := func(regions *region.Set, how compute.Options) *hist.Histogram {
		groups := testenv.Must(group.NewSorter(group.Rule{Kind: group.Cycle, N: 3}, group.RunOf(data)))
		filler := testenv.Must(hist.NewFiller(data, hist.Options{Axis: hist.Axis{Bins: 30, Lo: -40, Hi: 900}, Pedestal: start, Regions: regions, Groups: groups, Compute: how}))
		defer filler.Close()
		testenv.Must(filler.Fill(t.Context(), data))
		return testenv.Must(filler.Histogram())
	}
	pixels, want := fill(nil, compute.Options{Device: compute.CPU, Plain: true}), make([]uint64, 3*2*30)
	for i, count := range pixels.Counts {
		for _, in := range regions.Of(i / 30 % pixels.Pixels()) {
			want[(i/30/pixels.Pixels()*2+in)*30+i%30] += uint64(count)
		}
	}
	testenv.EachBackend(t, func(t *testing.T, _ string, how compute.Options) {
		how.Threads, how.Batch = 1+r.IntN(3), 1+r.IntN(40)
		if !slices.Equal(fill(regions, how).WideCounts, want) || !slices.Equal(fill(nil, how).Counts, pixels.Counts) {
			t.Errorf("the counts differ with %+v", how)
		}
	})
}

func TestExactEnergiesInGroupsAndRegions(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ string, how compute.Options) {
		for seed := range uint64(12) {
			r := rand.New(rand.NewPCG(seed, 13))
			shape, frames := frame.Shape{Rows: 1 + r.IntN(20), Cols: 1 + r.IntN(50)}, 1+r.IntN(50)
			s, g := storedAs(frame.Uint16, shape, frames, func() uint16 { return uint16(r.IntN(3000)) }), randomGrouping(r, frames)
			s.lost.End = r.IntN(shape.Pixels())
			levels, gains := make([]float64, shape.Pixels()), make([]float64, shape.Pixels())
			for pixel := range gains {
				levels[pixel], gains[pixel] = float64(r.IntN(500)), pick(r, 147, 100+50*r.Float64(), 100+50*r.Float64(), math.NaN())
			}
			src, converting := numbered(s, g.numbers), energy.Options{Threshold: pedestal.Fixed, Compute: how}
			converting.Compute.Threads, converting.Compute.Batch = 1+r.IntN(3), pick(r, 0, 1, 7)
			o := hist.Options{Axis: hist.Axis{Bins: 50, Lo: -1, Hi: 15}, Regions: randomRegions(r, shape), Groups: testenv.Must(group.NewSorter(g.rule, group.RunOf(src))), Compute: converting.Compute}
			noGain := make([]bool, len(gains))
			for pixel, gain := range gains {
				noGain[pixel] = math.IsNaN(gain)
			}
			counter := testenv.Must(hist.NewEnergySink(converting.Output(s.info), noGain, o))
			testenv.Must(energy.Convert(t.Context(), src, energy.Constants{Shape: shape, Planes: [][]float64{levels}},
				energy.Constants{Shape: shape, Planes: [][]float64{gains}}, counter, converting))
			got := testenv.Must(counter.Histogram())
			want, totals := expectedInParts(shape, o.Axis, o.Regions, g.values, func(count func(int, int, float64, bool)) {
				for i := range s.values {
					position, pixel := i/len(gains), i%len(gains)
					count(position, pixel, float64(float32(s.value(position, pixel)-levels[pixel])/float32(gains[pixel])), math.IsNaN(gains[pixel]))
				}
			})
			if totals.NoGain, totals.Masked = totals.Masked, 0; got.Totals != totals || !slices.Equal(countsOf(got), want) || got.Unit != hist.KeV {
				t.Fatalf("seed %d: got %+v, want %+v", seed, got.Totals, totals)
			}
			testenv.Check(t, counter.Close())
		}
	})
}

func TestTooManyGroupsAreRefusedWithTheirSize(t *testing.T) {
	src := testenv.Must(frame.FromMemory(frame.Shape{Rows: 500, Cols: 1000}, []uint16{}))
	onEachDevice(t, func(t *testing.T, device compute.Device) {
		groups := testenv.Must(group.NewSorter(group.Rule{Kind: group.Cycle, N: 5000}, group.RunOf(src)))
		_, err := hist.NewFiller(src, hist.Options{Axis: hist.Axis{Bins: 1000, Hi: 1}, Groups: groups, Compute: compute.Options{Device: device}})
		testenv.WantError(t, err, "10000.0 GB")
	})
}

// BenchmarkParts counts frames of noise.
func BenchmarkParts(b *testing.B) {
	shape, frames, r := frame.Shape{Rows: 400, Cols: 400}, 1000, rand.New(rand.NewPCG(1, 14))
	values, rings := make([]uint16, frames*shape.Pixels()), make([]float64, shape.Pixels())
	for i := range rings {
		values[i], rings[i] = uint16(200+17*r.NormFloat64()), math.Ceil(math.Hypot(float64(i/400-200), float64(i%400-200))/3)
	}
	for i := shape.Pixels(); i < len(values); i++ {
		values[i] = values[r.IntN(shape.Pixels())]
	}
	src := testenv.Must(frame.FromMemory(shape, values))
	for _, c := range []struct {
		name    string
		regions *region.Set
		groups  int
	}{{"pixels", nil, 1}, {"sensor", region.Whole(shape), 1}, {"sensor", region.Whole(shape), 1000},
		{"rings", testenv.Must(region.FromLabels(shape, rings)), 1}, {"rings", testenv.Must(region.FromLabels(shape, rings)), 1000}} {
		b.Run(fmt.Sprint(c.name, "/", c.groups), func(b *testing.B) {
			for b.Loop() {
				groups := testenv.Must(group.NewSorter(group.Rule{Kind: group.Cycle, N: c.groups}, group.RunOf(src)))
				filler := testenv.Must(hist.NewFiller(src, hist.Options{Axis: hist.Axis{Bins: 1000, Hi: 2000}, Regions: c.regions, Groups: groups}))
				testenv.Must(filler.Fill(b.Context(), src))
				testenv.Check(b, filler.Close())
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(values)), "ns/pixel")
		})
	}
}
