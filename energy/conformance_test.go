package energy

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// model states the rule value by value, without the kernels' table.
func (s *scene) model() (bits []uint32, nans NaNs, switched []uint32) {
	pixels := s.info.Shape.Pixels()
	switched = make([]uint32, pixels)
	staged := s.info.Detector == frame.Jungfrau || len(s.gain.Planes) == Stages
	for at, r := range s.raw {
		i, span := at%pixels, s.lost[at/pixels]
		lost, stage, value, largest := i >= span.Start && i < span.End, 0, r, 65534.0
		if staged {
			stage, value, largest = [4]int{0, 1, -1, 2}[r>>14], r&0x3FFF, 16383
		}
		if stage > 0 && !lost && r != 0xFFFF {
			switched[i]++
		}
		pedestal, gain, result := s.pedestal.at(max(stage, 0), i), s.gain.at(max(stage, 0), i), uint32(0x7FC00000)
		switch {
		case s.options.Mask.Bad != nil && s.options.Mask.Bad[i]:
			nans.Masked++
		case lost:
			nans.Lost++
		case r == 0xFFFF:
			nans.Absent++
		case stage < 0:
			nans.InvalidStage++
		case math.IsNaN(pedestal) || pedestal > largest:
			nans.NoPedestal++
		case math.IsNaN(gain) || math.IsInf(gain, 0) || float32(gain) == 0:
			nans.NoGain++
		default:
			e := (float32(value) - float32(pedestal)) / float32(gain)
			if photon := float32(s.options.PhotonEnergy); photon != 0 {
				if e = float32(math.RoundToEven(float64(e / photon))); e <= 0 {
					e = 0
				}
			}
			result = math.Float32bits(e)
		}
		bits = append(bits, result)
	}
	return bits, nans, switched
}

func (s *scene) check(t *testing.T, backend string, o compute.Options) {
	t.Helper()
	want, nans, switched := s.model()
	got, summary := s.run(t, o)
	if summary.Backend.Kernels != backend || len(got) != len(want) {
		t.Fatalf("%s gave %d values, want %d from %s", summary.Backend.Kernels, len(got), len(want), backend)
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("%+v, %+v: value %d, raw %#x, is %#x, want %#x", s.info, o, i, s.raw[i], got[i], want[i])
		}
	}
	if summary.NaN != nans || !slices.Equal(summary.Switched, switched) {
		t.Fatalf("%+v, %+v: NaN %+v, want %+v, or the switches differ", s.info, o, summary.NaN, nans)
	}
}

func TestExact(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string, o compute.Options) {
		r := rand.New(rand.NewPCG(4, 1))
		shapes := []frame.Shape{{Rows: 1, Cols: 1}, {Rows: 1, Cols: 7}, {Rows: 3, Cols: 3}, {Rows: 16, Cols: 16}, {Rows: 1, Cols: 257}, {Rows: 37, Cols: 53}, {Rows: 131, Cols: 129}}
		for _, shape := range shapes {
			for _, kind := range []struct {
				detector frame.Detector
				planes   int
			}{{frame.Jungfrau, 3}, {frame.Jungfrau, 1}, {"", 3}, {"", 1}, {frame.Moench, 1}} {
				for _, photon := range []float64{0, []float64{2, 8.05}[r.IntN(2)]} {
					s := newScene(r, shape, 1+r.IntN(min(40, 150_000/shape.Pixels())), kind.detector, kind.planes, []float64{0.01, 0.3}[r.IntN(2)])
					s.pedestal.Planes[0][0] = 3000 // a lone pixel must not look like a pedestal with gain bits
					s.options.PhotonEnergy, o.Threads, o.Batch = photon, 1+r.IntN(5), r.IntN(8)
					s.check(t, backend, o)
				}
			}
		}
	})
}

func TestExactForEveryRawValue(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string, o compute.Options) {
		for _, photon := range []float64{0, 2} {
			s := newScene(rand.New(rand.NewPCG(4, 2)), frame.Shape{Rows: 2, Cols: 4}, 1<<13, frame.Jungfrau, Stages, 0)
			for i := range s.raw {
				s.raw[i] = uint16(i)
			}
			// Whole constants give ties, and a negative gain gives -0.
			for stage, gain := range []float64{1, -1, 0.5} {
				s.pedestal.Planes[stage][1], s.gain.Planes[stage][1] = 1000, gain
				s.pedestal.Planes[stage][2], s.gain.Planes[stage][2] = 1002, gain
			}
			s.options.PhotonEnergy, o.Batch = photon, 5000
			s.check(t, backend, o)
		}
	})
}

func TestExactWithoutFrames(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string, o compute.Options) {
		newScene(rand.New(rand.NewPCG(4, 3)), frame.Shape{Rows: 2, Cols: 5}, 0, frame.Jungfrau, Stages, 0).check(t, backend, o)
	})
}

func TestExactAssemblyKeepsToItsSlices(t *testing.T) {
	const sentinel = 0xDEADBEEF
	r := rand.New(rand.NewPCG(4, 4))
	for range 200 {
		n, skip := simd.Lanes*(1+r.IntN(6)), 1+r.IntN(9)
		s := newScene(r, frame.Shape{Rows: 1, Cols: skip + n + 9}, 1, frame.Jungfrau, Stages, 0.3)
		s.options.PhotonEnergy = float64(r.IntN(2))
		c, err := newTable(s.info, s.pedestal, s.gain, s.options)
		if err != nil {
			t.Fatal(err)
		}
		run := func(k kernel) (out, switched []uint32, counts [3][causes]int64) {
			out, switched = slices.Repeat([]uint32{sentinel}, c.pixels), slices.Repeat([]uint32{sentinel}, c.pixels)
			k(unsafeslice.As[float32](out[skip:skip+n]), s.raw[skip:skip+n], c.pedestal[skip:], c.gain[skip:], switched[skip:skip+n],
				&counts[1], c.stride, c.largest, c.stageBits, c.photon)
			return out, switched, counts
		}
		want, wantSwitched, wantCounts := run(convert)
		if got, switched, counts := run(fastConvert); !slices.Equal(got, want) || !slices.Equal(switched, wantSwitched) || counts != wantCounts {
			t.Fatalf("%d values from %d:\n got %x %x %v\nwant %x %x %v", n, skip, got, switched, counts, want, wantSwitched, wantCounts)
		}
	}
}

func TestGPUArgumentsHaveTheKernelsSize(t *testing.T) {
	if size := unsafe.Sizeof(gpuArguments{}); size != 72 {
		t.Errorf("%d bytes, but energy.cu asserts 72", size)
	}
}
