package sum

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/region"
)

func sorter(src frame.Source, rule string) *group.Sorter {
	return testenv.Must(group.NewSorter(testenv.Must(group.ParseRule(rule)), group.RunOf(src)))
}

func sumOf(t *testing.T, src frame.Source, o Options) (*Result, *Summary) {
	t.Helper()
	r, s, err := Frames(t.Context(), src, o)
	testenv.Check(t, err)
	testenv.Check(t, r.Check())
	return r, s
}

func filled[T frame.Value](n int, value func() T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = value()
	}
	return values
}

// checkType compares with sums in 2000 bits. Every seventh frame has lost a packet, and one pixel is masked.
func checkType[T frame.Value](t *testing.T, o compute.Options, draw func(*rand.Rand) T, isAbsent func(T) bool) {
	const frames, phases, masked = 300, 3, 5
	rng, shape, lost := rand.New(rand.NewPCG(1, 2)), frame.Shape{Rows: 67, Cols: 63}, frame.Span{Start: 3, End: 40}
	pixels := shape.Pixels()
	values := filled(frames*pixels, func() T { return draw(rng) })
	src := testenv.Spoilt(testenv.Must(frame.FromMemory(shape, values)), "", func(position int, _ []byte, m *frame.Meta) {
		if position%7 == 1 {
			m.LostPackets, m.Lost = 1, append(m.Lost, lost)
		}
	})
	mask := frame.Mask{Shape: shape, Bad: make([]bool, pixels)}
	mask.Bad[masked] = true
	for _, o.Batch = range []int{1, 37, frames} {
		r, s := sumOf(t, src, Options{Wanted: Wanted{Groups: sorter(src, fmt.Sprint("cycle=", phases)), Mask: mask}, Compute: o})
		if s.IncompleteFrames != (frames+6)/7 || r.Frames != frames {
			t.Fatalf("%T: %d frames with %+v", values, r.Frames, s.Losses)
		}
		for at := 0; at < phases*pixels; at += 1 + at%pixels/64%32 {
			g, pixel, present, want := at/pixels, at%pixels, int64(0), new(big.Float).SetPrec(2000)
			for f := g; f < frames && pixel != masked; f += phases {
				if v := values[f*pixels+pixel]; !isAbsent(v) && (f%7 != 1 || pixel < lost.Start || pixel >= lost.End) {
					want, present = want.Add(want, big.NewFloat(float64(v))), present+1
				}
			}
			whole, _ := want.Int64()
			rounded, _ := want.Float64()
			if im := r.Images[g]; r.Present(g, pixel) != present || r.Whole && im.Whole[pixel] != whole || !r.Whole && im.Real[pixel] != rounded {
				t.Fatalf("%T, batch %d: group %d, pixel %d is not %v in %d frames", values, o.Batch, g, pixel, rounded, present)
			}
		}
	}
}

func checkWhole[T frame.Value](t *testing.T, o compute.Options, shift int, marker T, marks bool) {
	checkType(t, o, func(r *rand.Rand) T {
		if r.IntN(500) == 0 {
			return marker
		}
		return T(r.Uint64()) / T(int64(1)<<shift)
	}, func(v T) bool { return marks && v == marker })
}

func checkFloats[T float32 | float64](t *testing.T, o compute.Options, scale float64) {
	checkType(t, o, func(r *rand.Rand) T {
		if r.IntN(500) == 0 {
			return T([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}[r.IntN(3)])
		}
		return T(scale * r.NormFloat64() * math.Exp(3*r.NormFloat64()))
	}, func(v T) bool { return math.IsNaN(0 * float64(v)) })
}

func TestExactSumsOfEveryType(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		checkWhole[uint8](t, o, 0, math.MaxUint8, false)
		checkWhole[int8](t, o, 0, math.MinInt8, false)
		checkWhole[uint16](t, o, 0, math.MaxUint16, true)
		checkWhole[int16](t, o, 0, math.MinInt16, false)
		checkWhole[uint32](t, o, 0, math.MaxUint32, true)
		checkWhole[int32](t, o, 0, math.MinInt32, true)
		checkWhole[uint64](t, o, 12, math.MaxUint64, true)
		checkWhole[int64](t, o, 12, math.MinInt64, true)
		checkFloats[float32](t, o, 1e-30)
		checkFloats[float32](t, o, 1e28)
		checkFloats[float64](t, o, 1e200)
	})
}

func TestExactOnFramesThatLieOnTheGPU(t *testing.T) {
	testenv.NeedGPU(t)
	values := filled(600*15*17, func() uint16 { return uint16(rand.Uint32()) })
	src := testenv.Must(frame.FromMemory(frame.Shape{Rows: 15, Cols: 17}, values))
	want, _ := sumOf(t, src, Options{Wanted: Wanted{Groups: sorter(src, "block=70")}, Compute: compute.Options{Device: compute.CPU}})
	if got, s := sumOf(t, testenv.OnGPU(t, src), Options{Wanted: Wanted{Groups: sorter(src, "block=70")}}); !reflect.DeepEqual(got, want) || s.Backend.Device != compute.GPU {
		t.Errorf("the sums differ, on %v", s.Backend)
	}
}

func TestExactSumsOfRegions(t *testing.T) {
	rng, shape := rand.New(rand.NewPCG(11, 12)), frame.Shape{Rows: 7, Cols: 90}
	values := filled(5*shape.Pixels(), func() uint16 { return uint16(rng.Uint32()) })
	areas := []image.Rectangle{image.Rect(0, 0, 90, 7), image.Rect(3, 1, 74, 5), image.Rect(60, 2, 62, 7)}
	src, regions := testenv.Must(frame.FromMemory(shape, values)), testenv.Must(region.FromRectangles(shape, areas...))
	want := make([]float64, len(areas))
	for i, area := range areas {
		for at, value := range values {
			if image.Pt(at%shape.Cols, at/shape.Cols%shape.Rows).In(area) {
				want[i] += float64(value)
			}
		}
	}
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		r, _ := sumOf(t, src, Options{Wanted: Wanted{Regions: regions}, Compute: o})
		for i := range areas {
			if got := r.Region(0, i); got.Sum != want[i] {
				t.Errorf("%v holds %+v, want %v", areas[i], got, want[i])
			}
		}
	})
}

func TestLimitsAndGainBitsAreLeftOutAndCounted(t *testing.T) {
	values := slices.Repeat([]uint16{100, 0x4123, 0xFFFF, 5}, 40*3)
	plain := testenv.Must(frame.FromMemory(frame.Shape{Rows: 4, Cols: 40}, values))
	limited, jungfrau := plain.Info(), plain.Info()
	limited.Validity, jungfrau.Detector = frame.Validity{Least: new(10.0), Most: new(1000.0)}, frame.Jungfrau
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		for _, c := range []struct {
			info         frame.Info
			want         []int64
			absent, high int64
		}{{plain.Info(), []int64{300, 3 * 0x4123, 0, 15}, 120, 0}, {limited, []int64{300, 0, 0, 0}, 360, 120}, {jungfrau, []int64{300, 0, 0, 15}, 240, 120}} {
			r, s := sumOf(t, frame.Wrap(plain, c.info, frame.Changes{}), Options{Compute: o})
			if im := r.Images[0]; !slices.Equal(im.Whole, slices.Repeat(c.want, 40)) || r.AbsentValues != c.absent || r.SaturatedValues != c.high ||
				(im.Absent == nil) != (c.absent == 0) || s.IncompleteFrames != 0 || len(s.Warnings) != int(min(c.high, 1)) {
				t.Errorf("got %v with %+v and %v, want %+v", im.Whole[:4], r.Description, s.Warnings, c.want)
			}
		}
	})
}

func TestALongCycleIsReadByPhase(t *testing.T) {
	const frames, cycle = 1111, 301
	shape := frame.Shape{Rows: 64, Cols: 64}
	values := make([]uint16, frames*shape.Pixels())
	number := func(position int) int { return 1 + position + position/400*3 }
	want := make([]int64, cycle)
	for f := range frames {
		values[f*shape.Pixels()], want[number(f)%cycle] = uint16(f), want[number(f)%cycle]+int64(f)
	}
	src := testenv.Spoilt(testenv.Must(frame.FromMemory(shape, values)), "", func(position int, _ []byte, m *frame.Meta) { m.Number = uint64(number(position)) })
	summer := testenv.Must(NewSummer(src, Options{Wanted: Wanted{Groups: sorter(src, fmt.Sprint("cycle=", cycle))}}))
	r, s, err := summer.Run(t.Context())
	if testenv.Check(t, err); summer.orderByPhase() == nil || s.MissingFrames != 6 || len(s.Warnings) != 1 {
		t.Errorf("%+v, %v", s.Losses, s.Warnings)
	}
	for g, im := range r.Images {
		if im.Whole[0] != want[g] || g > 0 && *r.Groups[g].FirstFrame != uint64(g) {
			t.Fatalf("phase %d has %d from frame %d on, want %d", g, im.Whole[0], *r.Groups[g].FirstFrame, want[g])
		}
	}
	seen := map[int]bool{}
	for turn, order := 0, (phaseOrder{frames: 1000, cycle: 13, cycles: 7, run: 5}); turn < order.frames; turn++ {
		position, _ := order.position(turn)
		if seen[position] || position/91 != turn/91 || position >= order.frames {
			t.Fatalf("turn %d reads frame %d", turn, position)
		}
		seen[position] = true
	}
}

func TestPartsAddUpInAnyOrder(t *testing.T) {
	rng, shape := rand.New(rand.NewPCG(3, 4)), frame.Shape{Rows: 9, Cols: 11}
	values := filled(90*shape.Pixels(), func() float32 { return float32(rng.NormFloat64() * math.Exp(4*rng.NormFloat64())) })
	values[7] = float32(math.NaN())
	src := testenv.Must(frame.FromMemory(shape, values))
	part := func(i int) *Result {
		piece, mask := testenv.Must(frame.Slice(src, 30*i, 30*i+30)), frame.Mask{Shape: shape, Bad: make([]bool, shape.Pixels())}
		mask.Bad[0], mask.Bad[1] = true, i > 0
		r, _ := sumOf(t, piece, Options{Wanted: Wanted{Groups: sorter(piece, "cycle=2"), Mask: mask, Regions: region.Whole(shape)}})
		return r
	}
	whole, _ := sumOf(t, src, Options{Wanted: Wanted{Groups: sorter(src, "cycle=2")}})
	var first *Result
	for _, order := range [][3]int{{0, 1, 2}, {2, 1, 0}, {1, 0, 2}} {
		r := part(order[0])
		testenv.Check(t, r.Add(part(order[1])))
		testenv.Check(t, r.Add(part(order[2])))
		if first = cmp.Or(first, r); !reflect.DeepEqual(r.Images, first.Images) || !slices.Equal(r.Moments, first.Moments) {
			t.Errorf("the order %v gives other sums", order)
		}
		if !slices.Equal(r.Images[1].Real[2:], whole.Images[1].Real[2:]) || r.Present(0, 0) != 0 || r.Present(0, 1) != 15 || r.Present(0, 7) != 44 || r.AbsentValues != 61 {
			t.Errorf("the order %v does not give the whole run: %+v", order, r.Description)
		}
	}
	plain, _ := sumOf(t, src, Options{})
	testenv.WantError(t, whole.Add(plain), "not grouped")
	testenv.WantError(t, whole.Add(first), "regions")
}

func TestRefusals(t *testing.T) {
	src := testenv.Must(frame.FromMemory(frame.Shape{Rows: 1, Cols: 1}, []int64{1 << 62, 1 << 62}))
	_, _, err := Frames(t.Context(), src, Options{})
	testenv.WantError(t, err, "may not fit in 64 bits")
	huge := src.Info()
	huge.Shape, huge.Frames = frame.Shape{Rows: 2000, Cols: 2000}, 1e6
	src = frame.Wrap(src, huge, frame.Changes{})
	_, err = NewSummer(src, Options{Wanted: Wanted{Groups: sorter(src, "block=1")}})
	testenv.WantError(t, err, "1,000,000 groups")
	_, err = NewSummer(src, Options{Wanted: Wanted{Groups: sorter(src, "block=1"), Regions: region.Whole(huge.Shape), NoImages: true}})
	testenv.Check(t, err)
}

func TestExactlyTheSameAbsentValuesWithAndWithoutRegions(t *testing.T) {
	const frames = 50
	rng, shape := rand.New(rand.NewPCG(7, 8)), frame.Shape{Rows: 90, Cols: 101}
	values := filled(frames*shape.Pixels(), func() uint16 { return uint16(frame.Absent - rng.IntN(200)) })
	for f := range frames { // padding, across two bands
		copy(values[f*shape.Pixels()+4000:], slices.Repeat([]uint16{frame.Absent}, 600))
	}
	sums, absent := make([]int64, shape.Pixels()), make([]uint32, shape.Pixels())
	for at, value := range values {
		if value == frame.Absent {
			absent[at%shape.Pixels()]++
		} else {
			sums[at%shape.Pixels()] += int64(value)
		}
	}
	src := testenv.Must(frame.FromMemory(shape, values))
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		for _, regions := range []*region.Set{nil, region.Whole(shape)} {
			if r, _ := sumOf(t, src, Options{Wanted: Wanted{Regions: regions}, Compute: o}); !slices.Equal(r.Images[0].Whole, sums) || !slices.Equal(r.Images[0].Absent, absent) {
				t.Errorf("with regions %v, all ones are not left out and counted", regions != nil)
			}
		}
	})
}
