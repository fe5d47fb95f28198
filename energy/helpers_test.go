package energy

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
)

// eachBackend runs a test or a benchmark on every back end that the machine has.
func eachBackend[T interface {
	testing.TB
	Run(string, func(T)) bool
}](t T, test func(t T, name string, o compute.Options)) {
	t.Run("go", func(t T) { test(t, "go", compute.Options{Device: compute.CPU, Plain: true}) })
	t.Run("avx2", func(t T) {
		if !simd.AVX2 {
			t.Skip("no AVX2")
		}
		test(t, "avx2", compute.Options{Device: compute.CPU})
	})
	t.Run("cuda", func(t T) {
		testenv.NeedGPU(t)
		test(t, "cuda", compute.Options{Device: compute.GPU})
	})
}

// scene is a run with its constants. Its frames are numbered from 100.
type scene struct {
	info           frame.Info
	raw            []uint16
	lost           map[int]frame.Span // by position
	pedestal, gain Constants
	options        Options
}

func (s *scene) Info() frame.Info { return s.info }
func (s *scene) Close() error     { return nil }

func (s *scene) Read(first int, into frame.Batch) error {
	copy(into.Pixels, unsafeslice.Bytes(s.raw[first*s.info.Shape.Pixels():]))
	for i := range into.Meta {
		into.Meta[i].Reset(uint64(100 + first + i))
		if span, ok := s.lost[first+i]; ok {
			into.Meta[i].LostPackets, into.Meta[i].Lost = 1, append(into.Meta[i].Lost, span)
		}
	}
	return nil
}

// newScene makes a run in which about the given share of everything is odd.
func newScene(r *rand.Rand, shape frame.Shape, frames int, detector frame.Detector, planes int, odd float64) *scene {
	pixels := shape.Pixels()
	s := &scene{
		info: frame.Info{Name: "scene", Shape: shape, Type: frame.Uint16, Detector: detector, Frames: frames},
		raw:  make([]uint16, frames*pixels), lost: map[int]frame.Span{},
		pedestal: Constants{Name: "p.npy", Shape: shape}, gain: Constants{Name: "g.npy", Shape: shape},
	}
	plane := func(typical float64, oddities ...float64) []float64 {
		values := make([]float64, pixels)
		for i := range values {
			values[i] = typical * (0.9 + 0.2*r.Float64())
			if r.Float64() < odd {
				values[i] = oddities[r.IntN(len(oddities))]
			}
		}
		return values
	}
	for stage := range planes {
		s.pedestal.Planes = append(s.pedestal.Planes, plane([]float64{3000, 14000, 14500}[stage], math.NaN(), math.Inf(1), 0, 1e-40, 3000))
		s.gain.Planes = append(s.gain.Planes, plane([]float64{40, -1.5, -0.1}[stage], math.NaN(), math.Inf(-1), 0, 1e-300, 1e-12, 1e12, -1, 1))
	}
	for i := range s.raw {
		s.raw[i] = uint16(2500 + r.IntN(1500))
		if r.Float64() < odd {
			s.raw[i] = []uint16{0, 3000, 0x3FFF, 0x4000, 0x8000, 0xC000, 0xFFFE, 0xFFFF, uint16(r.Uint32()), uint16(r.Uint32())}[r.IntN(10)]
		}
	}
	for position := range frames {
		if start := r.IntN(pixels); r.Float64() < odd {
			s.lost[position] = frame.Span{Start: start, End: start + 1 + r.IntN(pixels-start)}
		}
	}
	if odd > 0 && r.IntN(3) > 0 {
		s.options.Mask = frame.Mask{Shape: shape, Bad: make([]bool, pixels)}
		for i := range pixels {
			s.options.Mask.Bad[i] = r.Float64() < odd/2
		}
	}
	return s
}

type sinkFunc func(frame.Batch) error

func (f sinkFunc) Write(b frame.Batch) error { return f(b) }

var discard = sinkFunc(func(frame.Batch) error { return nil })

// run returns the bits of the scene's output.
func (s *scene) run(t *testing.T, o compute.Options) (bits []uint32, summary *Summary) {
	t.Helper()
	options, next := s.options, uint64(100)
	options.Compute = o
	summary, err := Convert(t.Context(), s, s.pedestal, s.gain, sinkFunc(func(b frame.Batch) error {
		bits = append(bits, unsafeslice.As[uint32](b.Pixels)...)
		for _, m := range b.Meta {
			if m.Number != next {
				t.Errorf("frame %d came in place of %d", m.Number, next)
			}
			next++
		}
		return nil
	}), options)
	if err != nil {
		t.Fatal(err)
	}
	return bits, summary
}
