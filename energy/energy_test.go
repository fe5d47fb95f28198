package energy

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
)

func cleanScene(cols, frames int) *scene {
	return newScene(rand.New(rand.NewPCG(4, 5)), frame.Shape{Rows: 1, Cols: cols}, frames, frame.Jungfrau, Stages, 0)
}

func TestWhatCannotBeKnownIsNaNAndCounted(t *testing.T) {
	s := cleanScene(8, 1)
	s.raw = []uint16{1100, 0xFFFF, 0x8000 | 1100, 1100, 0x4000 | 1100, 1100, 1100, 0xC000 | 900}
	for stage, gain := range []float64{147, -2, -0.125} {
		s.pedestal.Planes[stage], s.gain.Planes[stage] = slices.Repeat([]float64{1000}, 8), slices.Repeat([]float64{gain}, 8)
	}
	s.gain.Planes[0][3], s.pedestal.Planes[1][4], s.lost[0] = 0, math.NaN(), frame.Span{Start: 5, End: 7}
	s.options.Mask = frame.Mask{Shape: s.info.Shape, Bad: []bool{6: true, 7: false}}

	bits, summary := s.run(t, compute.Options{})
	if keV := unsafeslice.As[float32](bits); math.Abs(float64(keV[0])-0.68) > 0.001 || keV[7] != 800 || !slices.Equal(bits[1:7], slices.Repeat([]uint32{0x7FC00000}, 6)) {
		t.Errorf("got %v", keV)
	}
	want := Totals{Frames: 1, Losses: frame.Losses{IncompleteFrames: 1, LostPackets: 1}, SwitchedPixels: 2, SwitchingPixels: 2, NaN: NaNs{Masked: 1, Lost: 1, Absent: 1, InvalidStage: 1, NoPedestal: 1, NoGain: 1}}
	if summary.Totals != want || len(summary.Warnings) != 4 {
		t.Errorf("got %+v with %q", summary.Totals, summary.Warnings)
	}
}

func TestRefusals(t *testing.T) {
	for want, spoil := range map[string]func(*scene){
		"pedestal p.npy is 4x1, but the frames of scene are 1x4": func(s *scene) { s.pedestal.Shape = frame.Shape{Rows: 4, Cols: 1} },
		"the gain map g.npy is given as the pedestal":            func(s *scene) { s.gain.Kind = Gain; s.pedestal, s.gain = s.gain, s.pedestal },
		"the pedestal darks is given as the gain map": func(s *scene) {
			s.gain, _ = FromPedestal(&pedestal.Pedestal{Name: "darks", Shape: s.info.Shape, Mean: s.pedestal.Planes[0]})
		},
		"gain map g.npy has 2 planes": func(s *scene) { s.gain.Planes = s.gain.Planes[:2] },
		"do not hold 1x4 pixels":      func(s *scene) { s.gain.Planes[2] = nil },
		"scene is from a moench":      func(s *scene) { s.info.Detector = frame.Moench },
		"count as calibrated":         func(s *scene) { s.info.Type = frame.Float32 },
		"mask m is 2x2": func(s *scene) {
			s.options.Mask = frame.Mask{Name: "m", Shape: frame.Shape{Rows: 2, Cols: 2}, Bad: make([]bool, 4)}
		},
		"keV, not 8050":       func(s *scene) { s.options.PhotonEnergy = 8050 },
		"keV, not NaN":        func(s *scene) { s.options.PhotonEnergy = math.NaN() },
		"--detector jungfrau": func(s *scene) { s.pedestal.Planes[0] = []float64{25000, 25000, 25000, 3000} },
	} {
		s := cleanScene(4, 1)
		spoil(s)
		_, err := Convert(t.Context(), s, s.pedestal, s.gain, discard, s.options)
		testenv.WantError(t, err, want)
	}
}

func TestAFailedSinkOrACancelStopsTheRun(t *testing.T) {
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		s, full := cleanScene(64, 100), errors.New("disk full")
		o.Batch = 1
		if _, err := Convert(t.Context(), s, s.pedestal, s.gain, frame.SinkFunc(func(frame.Batch) error { return full }), Options{Compute: o}); !errors.Is(err, full) {
			t.Errorf("got %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := Convert(ctx, s, s.pedestal, s.gain, frame.SinkFunc(func(frame.Batch) error { cancel(); return nil }), Options{Compute: o}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

// BenchmarkConvert takes one module's frames from memory to a sink that drops
// them. Each run of 200 frames includes making its table and its ring.
func BenchmarkConvert(b *testing.B) {
	for name, odd := range map[string]float64{"G0": 0, "mixed": 0.02} {
		s := newScene(rand.New(rand.NewPCG(4, 6)), frame.Shape{Rows: 512, Cols: 1024}, 200, frame.Jungfrau, Stages, odd)
		src := testenv.Must(frame.FromMemory(s.info.Shape, s.raw))
		b.Run(name, func(b *testing.B) {
			testenv.EachBackend(b, func(b *testing.B, _ string, o compute.Options) {
				b.SetBytes(int64(2 * len(s.raw)))
				b.ReportAllocs()
				for b.Loop() {
					testenv.Must(Convert(b.Context(), src, s.pedestal, s.gain, discard, Options{Compute: o}))
				}
			})
		})
	}
}
