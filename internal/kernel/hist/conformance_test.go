// The suite drives the back ends through a Filler, which completes their counts with the lost pixels.
package hist_test

import (
	"cmp"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

func onEachDevice(t *testing.T, test func(*testing.T, compute.Device)) {
	t.Run("cpu", func(t *testing.T) { test(t, compute.CPU) })
	t.Run("cuda", func(t *testing.T) {
		testenv.NeedGPU(t)
		test(t, compute.GPU)
	})
}

// stored is frames of any type, whose every third frame has a lost packet.
type stored struct {
	info   frame.Info
	pixels []byte
	values []float64
	lost   frame.Span
}

func (s *stored) Info() frame.Info { return s.info }
func (s *stored) Close() error     { return nil }

func (s *stored) Read(first int, into frame.Batch) error {
	copy(into.Pixels, s.pixels[first*s.info.FrameBytes():])
	for i := range into.Meta {
		into.Meta[i].Reset(0)
		if (first+i)%3 == 0 {
			into.Meta[i].Lost = append(into.Meta[i].Lost, s.lost)
		}
	}
	return nil
}

// value returns a pixel, or NaN where it is lost.
func (s *stored) value(position, pixel int) float64 {
	if position%3 == 0 && pixel >= s.lost.Start && pixel < s.lost.End {
		return math.NaN()
	}
	return s.values[position*s.info.Shape.Pixels()+pixel]
}

func storedAs[T unsafeslice.Number](t frame.Type, shape frame.Shape, frames int, draw func() T) *stored {
	s, typed := &stored{info: frame.Info{Name: "stored", Shape: shape, Type: t, Frames: frames}}, make([]T, frames*shape.Pixels())
	for i := range typed {
		typed[i] = draw()
		s.values = append(s.values, float64(typed[i]))
	}
	s.pixels = unsafeslice.Bytes(typed)
	return s
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomCase(r *rand.Rand) (*stored, hist.Options) {
	shape, frames := frame.Shape{Rows: 1 + r.IntN(20), Cols: 1 + r.IntN(50)}, 1+r.IntN(50)
	float := func() float64 {
		return pick(r, 40*r.NormFloat64(), float64(r.IntN(200)), float64(r.IntN(200)), math.NaN(), math.Inf(r.IntN(2)-1), math.Copysign(0, -1), 3e12)
	}
	var s *stored
	top := float64(1 << 16)
	switch r.IntN(7) {
	case 0, 1:
		s = storedAs(frame.Uint16, shape, frames, func() uint16 {
			return pick(r, uint16(r.IntN(200)), uint16(r.IntN(200)), uint16(r.Uint32()), frame.Absent)
		})
		s.info.Detector = pick(r, frame.Moench, frame.Jungfrau)
	case 2:
		s, top = storedAs(frame.Uint32, shape, frames, func() uint32 { return pick(r, uint32(r.IntN(200)), r.Uint32(), math.MaxUint32) }), 1<<32
	case 3, 4:
		s = storedAs(frame.Float32, shape, frames, func() float32 { return float32(float()) })
	case 5:
		s = storedAs(frame.Float64, shape, frames, float)
	default:
		s = storedAs(frame.Int32, shape, frames, func() int32 { return int32(r.IntN(400) - 200) })
	}
	s.lost.Start = r.IntN(shape.Pixels())
	s.lost.End = s.lost.Start + r.IntN(shape.Pixels()-s.lost.Start+1)
	o := hist.Options{Axis: pick(r, hist.Axis{Bins: 100, Hi: 200}, hist.Axis{Bins: 3, Hi: 147}, hist.Axis{Bins: 1 + r.IntN(300), Lo: -50.5, Hi: 130.1}, hist.Axis{Bins: 1 + r.IntN(99), Lo: 7, Hi: top})}
	if r.IntN(2) == 0 {
		o.Mask = frame.Mask{Shape: shape}
		for range shape.Pixels() {
			o.Mask.Bad = append(o.Mask.Bad, r.IntN(10) == 0)
		}
	}
	if t := s.info.Type; (t == frame.Uint16 || t == frame.Float32) && r.IntN(2) == 0 {
		o.Gate, o.Pedestal = pick(r, nil, new(1.0), new(0.0)), &pedestal.Pedestal{Shape: shape, Samples: 10, Step: map[frame.Type]float64{frame.Float32: 1}[t]}
		for range shape.Pixels() {
			o.Pedestal.Mean, o.Pedestal.Noise = append(o.Pedestal.Mean, pick(r, 90*r.Float64(), 50, 60, math.NaN())), append(o.Pedestal.Noise, 30*r.Float64())
		}
		o.Pedestal.WarmNoise, o.Threshold = o.Pedestal.Noise, pedestal.Track
	}
	return s, o
}

// expected counts the first frames one value at a time.
func expected(s *stored, o hist.Options, frames int) *hist.Histogram {
	h := testenv.Must(hist.New(s.info.Shape, o.Axis, hist.Raw))
	h.Frames = int64(frames)
	eachValue(s, o, frames, func(_, pixel int, value float64, masked bool) {
		if masked {
			h.Masked++
		} else {
			h.Add(pixel, value)
		}
	})
	return h
}

func eachValue(s *stored, o hist.Options, frames int, count func(position, pixel int, value float64, masked bool)) {
	for pixel := range s.info.Shape.Pixels() {
		p := o.Pedestal
		masked := o.Mask.Bad != nil && o.Mask.Bad[pixel] || p != nil && math.IsNaN(p.Mean[pixel])
		var base, offset, gate, largest float32
		if p != nil {
			base, largest = float32(p.Mean[pixel]), 1e12
			offset, gate = float32(p.Mean[pixel]-float64(base)), float32(*cmp.Or(o.Gate, new(3.0))*p.Noise[pixel])
			if s.info.Type == frame.Uint16 {
				largest = float32(s.info.Detector.LargestValue())
			}
		}
		for position := range frames {
			value := s.value(position, pixel)
			if p != nil && math.Abs(value) > float64(largest) {
				value = math.NaN()
			} else if p != nil {
				v := float32(value) - base - offset
				value = float64(v)
				if max(v, -v) < gate {
					offset += float32(0.1 * v)
				}
			}
			count(position, pixel, value, masked)
		}
	}
}

func TestExactOnRandomFramesAndReadOutInMidRun(t *testing.T) {
	cases := 150
	if testing.Short() {
		cases = 30
	}
	onEachDevice(t, func(t *testing.T, device compute.Device) {
		for seed := range uint64(cases) {
			r := rand.New(rand.NewPCG(seed, 7))
			s, o := randomCase(r)
			o.Compute = compute.Options{Device: device, Threads: 1 + r.IntN(4), Batch: pick(r, 0, 1, 5, 17), Plain: seed%3 == 0}
			filler := testenv.Must(hist.NewFiller(s, o))
			check := func() {
				got := testenv.Must(filler.Histogram())
				if want := expected(s, o, int(got.Frames)); got.Totals != want.Totals || !slices.Equal(got.Counts, want.Counts) {
					t.Errorf("seed %d, %s: got %+v, want %+v", seed, s.info.Type, got.Totals, want.Totals)
				}
			}
			split := r.IntN(s.info.Frames)
			testenv.Must(filler.Fill(t.Context(), testenv.Must(frame.Slice(s, 0, split))))
			check()
			var reader sync.WaitGroup
			reader.Go(check)
			testenv.Must(filler.Fill(t.Context(), testenv.Must(frame.Slice(s, split, s.info.Frames))))
			reader.Wait()
			check()
			if got := testenv.Must(filler.Histogram()).Frames; got != int64(s.info.Frames) || filler.Close() != nil {
				t.Errorf("seed %d: counted %d of %d frames", seed, got, s.info.Frames)
			}
		}
	})
}

// The histogram spans several pieces of a read-out, and more pixels than one grid.
func TestExactOnALargeHistogram(t *testing.T) {
	testenv.Long(t)
	r := rand.New(rand.NewPCG(1, 8))
	s := storedAs(frame.Uint16, frame.Shape{Rows: 301, Cols: 333}, 7, func() uint16 { return uint16(r.Uint32()) })
	s.lost = frame.Span{Start: 500, End: 90_000}
	o := hist.Options{Axis: hist.Axis{Bins: 101, Hi: 1 << 16}}
	want := expected(s, o, 7)
	onEachDevice(t, func(t *testing.T, device compute.Device) {
		o.Compute.Device = device
		filler := testenv.Must(hist.NewFiller(s, o))
		defer filler.Close()
		testenv.Must(filler.Fill(t.Context(), s))
		if got := testenv.Must(filler.Histogram()); got.Totals != want.Totals || !slices.Equal(got.Counts, want.Counts) {
			t.Errorf("got %+v, want %+v", got.Totals, want.Totals)
		}
	})
}

func TestExactBinsOfWholeNumbers(t *testing.T) {
	for value, want := range map[float64]int{56: 28, 58: 29, 60: 30} {
		if got := (hist.Axis{Bins: 100, Hi: 200}).Bin(value); got != want {
			t.Errorf("%v is in bin %d, want %d", value, got, want)
		}
	}
	if got := (hist.Axis{Bins: 10, Hi: 490}).Bin(49); got != 1 {
		t.Errorf("49 is in bin %d of width 49", got)
	}
	r := rand.New(rand.NewPCG(1, 9))
	for range 100_000 {
		lo, width, bins := r.Int64N(1000), 1+r.Int64N(1<<r.IntN(33)), 1+r.Int64N(1<<20)
		above := min(width-1, r.Int64N(bins)*width/bins+r.Int64N(2)) // at an edge
		want := new(big.Int).Div(big.NewInt(above*bins), big.NewInt(width)).Int64()
		if a := (hist.Axis{Bins: int(bins), Lo: float64(lo), Hi: float64(lo + width)}); int64(a.Bin(float64(lo+above))) != want {
			t.Fatalf("%+v puts %d in bin %d, want %d", a, lo+above, a.Bin(float64(lo+above)), want)
		}
	}
}

func TestTrackingFollowsADrift(t *testing.T) {
	run := synth.Standard().Resized(frame.Shape{Rows: 4, Cols: 8})
	run.Drift, run.Photons = 0.004, 0
	p, _, err := pedestal.Measure(t.Context(), testenv.Must(run.Darks(1000)), pedestal.Options{})
	testenv.Check(t, err)
	data := testenv.Must(run.Data(20_000))
	onEachDevice(t, func(t *testing.T, device compute.Device) {
		filler := testenv.Must(hist.NewFiller(data, hist.Options{Axis: hist.Axis{Bins: 400, Lo: -200, Hi: 200}, Pedestal: p, Threshold: pedestal.Track, Compute: compute.Options{Device: device}}))
		defer filler.Close()
		testenv.Must(filler.Fill(t.Context(), data))
		h, lag := testenv.Must(filler.Histogram()), 0.0
		for i, count := range h.Counts {
			lag += float64(count) * (h.Edge(i%h.Bins) + 0.5) / float64(h.InRange)
		}
		// A memory of 1000 frames lags by 4 ADU. Without tracking the mean would be 40.
		if math.Abs(lag-4) > 0.5 {
			t.Errorf("the pedestal lags by %v ADU", lag)
		}
	})
}

func TestTooLargeIsRefusedWithItsSize(t *testing.T) {
	src := testenv.Must(frame.FromMemory(frame.Shape{Rows: 512, Cols: 1024}, []uint16{}))
	onEachDevice(t, func(t *testing.T, device compute.Device) {
		_, err := hist.NewFiller(src, hist.Options{Axis: hist.Axis{Bins: 1 << 20, Hi: 1}, Compute: compute.Options{Device: device}})
		testenv.WantError(t, err, "2199.0 GB")
	})
}

// aroundEdges is one frame of the numbers of a type that lie on and beside each edge.
func aroundEdges[T float32 | float64](t frame.Type, a hist.Axis, next func(from, towards T) T) *stored {
	var values []T
	for bin := range a.Bins + 1 {
		edge := T(a.Edge(bin))
		values = append(values, edge, next(edge, -math.MaxFloat32), next(edge, math.MaxFloat32))
	}
	i := -1
	return storedAs(t, frame.Shape{Rows: 1, Cols: len(values)}, 1, func() T { i++; return values[i] })
}

func TestExactCountsAgreeWithTheEdges(t *testing.T) {
	tenths := hist.Axis{Bins: 10, Lo: 0.9, Hi: 1.1}
	if bin := tenths.Bin(1); bin != 5 {
		t.Errorf("1 is in bin %d, but edge 5 is %v", bin, tenths.Edge(5))
	}
	r, axes := rand.New(rand.NewPCG(1, 10)), []hist.Axis{tenths, {Bins: 200, Lo: 1e9, Hi: 1e9 + 1e-3}, {Bins: 1, Lo: -0.1, Hi: 0.3}}
	for range 20 {
		lo := r.IntN(400) - 200
		axes = append(axes, hist.Axis{Bins: pick(r, 10, 100, 1+r.IntN(200)), Lo: float64(lo) / 10, Hi: float64(lo+1+r.IntN(100)) / 10})
	}
	onEachDevice(t, func(t *testing.T, device compute.Device) {
		for _, a := range axes {
			for _, s := range []*stored{aroundEdges(frame.Float32, a, math.Nextafter32), aroundEdges(frame.Float64, a, math.Nextafter)} {
				for _, plain := range []bool{false, true} {
					filler := testenv.Must(hist.NewFiller(s, hist.Options{Axis: a, Compute: compute.Options{Device: device, Plain: plain}}))
					testenv.Must(filler.Fill(t.Context(), s))
					h := testenv.Must(filler.Histogram())
					testenv.Check(t, filler.Close())
					for i, count := range h.Counts {
						value, bin := s.values[i/a.Bins], i%a.Bins
						if inside := a.Edge(bin) <= value && value < a.Edge(bin+1); inside != (count == 1) || inside && a.Bin(value) != bin {
							t.Fatalf("%+v counts the %s %v %d times in bin %d, and Bin gives %d", a, s.info.Type, value, count, bin, a.Bin(value))
						}
					}
				}
			}
		}
	})
}

func TestBinsThatFloat64CannotTellApartAreRefused(t *testing.T) {
	_, err := hist.New(frame.Shape{Rows: 1, Cols: 1}, hist.Axis{Bins: 1000, Lo: 1e15, Hi: 1e15 + 1}, hist.Raw)
	testenv.WantError(t, err, "cannot tell 1000 bins")
}
