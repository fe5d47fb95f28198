package energy

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/testenv"
)

// eachBackend runs a test on every back end that the machine has.
func eachBackend(t *testing.T, test func(t *testing.T, name string, o compute.Options)) {
	t.Run("go", func(t *testing.T) { test(t, "go", compute.Options{Device: compute.CPU, Plain: true}) })
	t.Run("avx2", func(t *testing.T) {
		if !simd.AVX2 {
			t.Skip("no AVX2")
		}
		test(t, "avx2", compute.Options{Device: compute.CPU})
	})
	t.Run("cuda", func(t *testing.T) {
		testenv.NeedGPU(t)
		test(t, "cuda", compute.Options{Device: compute.GPU})
	})
}

// scene is a run with its constants.
type scene struct {
	shape          frame.Shape
	raw            []uint16
	pedestal, gain [][]float64
	masked         []bool
	staged         bool
	photon         float64
}

func (s *scene) table() *Table { return NewTable(s.pedestal, s.gain, s.masked, s.staged, s.photon) }

// newScene makes a run in which about the given share of everything is odd.
func newScene(r *rand.Rand, shape frame.Shape, frames int, staged bool, planes int, odd float64) *scene {
	pixels := shape.Pixels()
	s := &scene{shape: shape, raw: make([]uint16, frames*pixels), staged: staged}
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
		s.pedestal = append(s.pedestal, plane([]float64{3000, 14000, 14500}[stage], math.NaN(), math.Inf(1), 0, 1e-40, 3000))
		s.gain = append(s.gain, plane([]float64{40, -1.5, -0.1}[stage], math.NaN(), math.Inf(-1), 0, 1e-300, leastGain, mostGain, -1, 1))
	}
	for i := range s.raw {
		s.raw[i] = uint16(2500 + r.IntN(1500))
		if r.Float64() < odd {
			s.raw[i] = []uint16{0, 3000, 0x3FFF, 0x4000, 0x8000, 0xC000, 0xFFFE, 0xFFFF, uint16(r.Uint32()), uint16(r.Uint32())}[r.IntN(10)]
		}
	}
	if odd > 0 && r.IntN(3) > 0 {
		for range pixels {
			s.masked = append(s.masked, r.Float64() < odd/2)
		}
	}
	return s
}
