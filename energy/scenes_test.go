package energy

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/scenes"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

const aduPerKeV = 147

func convertScene(t *testing.T, s scenes.Scene, o Options) (keV []float32, summary *Summary) {
	t.Helper()
	gain := Constants{Shape: s.Shape, Planes: [][]float64{slices.Repeat([]float64{aduPerKeV}, s.Shape.Pixels())}}
	summary, err := Convert(t.Context(), s.Data, testenv.Must(FromPedestal(s.Start)), gain, frame.SinkFunc(func(b frame.Batch) error {
		keV = append(keV, frame.Values[float32](b.Pixels)...)
		return nil
	}), o)
	testenv.Check(t, err)
	return keV, summary
}

func isNaN(value float32) bool { return math.IsNaN(float64(value)) }

// difference returns the mean and the rms, in ADU.
func difference(a, b []float32) (mean, rms float64) {
	for i := range a {
		d := float64(a[i]-b[i]) * aduPerKeV
		mean, rms = mean+d, rms+d*d
	}
	return mean / float64(len(a)), math.Sqrt(rms / float64(len(a)))
}

func TestScenesGiveTheCleanEnergies(t *testing.T) {
	clean, _ := convertScene(t, scenes.Clean(t), Options{Threshold: pedestal.Fixed})
	scenes.EachFlaw(t, func(t *testing.T, s scenes.Scene) {
		testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
			keV, summary := convertScene(t, s, Options{Compute: o})
			// An error of 0.32 σ widens a peak by 5%.
			if mean, rms := difference(keV, clean); !(math.Abs(mean) < 0.5 && rms < 0.32*s.Noise) {
				t.Errorf("the values differ from the clean run's by %.2f ADU, and %.2f rms", mean, rms)
			}
			s.CheckCorrections(t, summary.Corrections)
		})
	})
}

func TestExactWithCorrectionsForAnyThreadsAndBatch(t *testing.T) {
	s := scenes.Mixed(t)
	want, wanted := convertScene(t, s, Options{Compute: compute.Options{Device: compute.CPU, Plain: true, Threads: 1}})
	if c := wanted.Corrections; len(c.Hot) <= s.Noisy.Pixels || c.SaturatedValues == 0 || wanted.NaN.Masked+wanted.NaN.Saturated != c.HotValues+c.SaturatedValues {
		t.Errorf("%+v, with the corrections %+v", wanted.NaN, c)
	}
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		for _, o := range scenes.Divisions(o) {
			got, summary := convertScene(t, s, Options{Compute: o})
			if !bytes.Equal(unsafeslice.Bytes(got), unsafeslice.Bytes(want)) || summary.Totals != wanted.Totals || !reflect.DeepEqual(summary.Corrections, wanted.Corrections) {
				t.Errorf("%+v: got %+v, want %+v and the same values and corrections", o, summary.Totals, wanted.Totals)
			}
		}
	})
}

func TestThePedestalStaysFixedAtAHighFlux(t *testing.T) {
	s := scenes.Of(t, scenes.Bright(), 150, pedestal.Options{})
	for i, value := range s.Raw {
		s.Raw[i] = min(value, scenes.Full-1) // so that none is NaN
	}
	fixed, _ := convertScene(t, s, Options{Threshold: pedestal.Fixed})
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		keV, summary := convertScene(t, s, Options{Compute: o})
		mean, rms := difference(keV, fixed)
		if c := summary.Corrections; c.BrightFrames != 150 || len(c.Hot) > 0 || c.Restarts > 0 || !(math.Abs(mean) < 0.1 && rms < 1) {
			t.Errorf("the values differ from a fixed pedestal's by %.2f ADU, and %.2f rms; %+v", mean, rms, c)
		}
	})
}

func TestAFullADCGivesNoEnergy(t *testing.T) {
	s := scenes.Of(t, scenes.Saturating(), 100, pedestal.Options{})
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		for _, photon := range []float64{0, 8} {
			keV, summary := convertScene(t, s, Options{PhotonEnergy: photon, Compute: o})
			var full int64
			for i, raw := range s.Raw {
				if isNaN(keV[i]) != (raw == scenes.Full) {
					t.Fatalf("%d gives %v", raw, keV[i])
				} else if raw == scenes.Full {
					full++
				}
			}
			if full < 20 || summary.NaN != (NaNs{Saturated: full}) || summary.Corrections.SaturatedValues != full || !strings.Contains(testenv.Said(summary.Warnings...), "are saturated") {
				t.Errorf("%d full values give %+v and %q", full, summary.NaN, summary.Warnings)
			}
		}
		if keV, _ := convertScene(t, s, Options{Threshold: pedestal.Fixed, Compute: o}); slices.ContainsFunc(keV, isNaN) {
			t.Error("a plain rule marks them too")
		}
	})
}

func TestTheEndOfAJungfrausLastStageGivesNoEnergy(t *testing.T) {
	s := scenes.Of(t, scenes.Sensor(), 70, pedestal.Options{})
	pixels := s.Shape.Pixels()
	flat := func(value float64) []float64 { return slices.Repeat([]float64{value}, pixels) }
	s.Start.Stages = &pedestal.Stages{Mean: [3][]float64{s.Start.Mean, flat(14000), flat(15000)}, Darks: [3]int{500, 10, 10}}
	followed := testenv.Must(FromPedestal(s.Start))
	bare, gain := Constants{Shape: s.Shape, Planes: followed.Planes}, Constants{Shape: s.Shape, Planes: [][]float64{flat(aduPerKeV), flat(-2), flat(-0.125)}}
	at := 66*pixels + 100
	copy(s.Raw[at:], []uint16{0xC000, 0xC000 | 1, 0x4000 | 13000})
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		for name, c := range map[string]struct {
			levels    Constants
			threshold pedestal.Threshold
			saturated int64
		}{"a pedestal": {followed, "", 1}, "bare planes": {bare, "", 1}, "a plain rule": {followed, pedestal.Fixed, 0}} {
			var keV []float32
			summary, err := Convert(t.Context(), frame.WithDetector(s.Data, frame.Jungfrau), c.levels, gain, frame.SinkFunc(func(b frame.Batch) error {
				keV = append(keV, frame.Values[float32](b.Pixels)...)
				return nil
			}), Options{Threshold: c.threshold, Compute: o})
			testenv.Check(t, err)
			if isNaN(keV[at]) != (c.saturated == 1) || keV[at+1] != 14999*8 || keV[at+2] != 500 || summary.NaN != (NaNs{Saturated: c.saturated}) {
				t.Errorf("%s gives %v, with %+v", name, keV[at:at+3], summary.NaN)
			}
		}
	})
}

func TestHotAndNoisyPixelsGiveNoEnergyUnlessKept(t *testing.T) {
	for _, c := range []struct {
		name       string
		late, keep bool
		maskedBy   int // the position from which the flickering ones are NaN
	}{{name: "in the darks"}, {name: "late", late: true, maskedBy: 499}, {name: "kept", keep: true}, {name: "late and kept", late: true, keep: true}} {
		run := scenes.Sensor()
		run.Hot, run.Noisy = synth.Hot{Pixels: 4, Late: c.late}, synth.Noisy{Pixels: 3, Factor: 6}
		hot, noisy := run.BadPixels()
		s := scenes.Of(t, run, 520, pedestal.Options{KeepHot: c.keep})
		t.Run(c.name, func(t *testing.T) {
			testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
				keV, summary := convertScene(t, s, Options{Compute: o})
				var blanks int64
				for i, value := range keV {
					position, isHot, isNoisy := i/s.Shape.Pixels(), slices.Contains(hot, i%s.Shape.Pixels()), slices.Contains(noisy, i%s.Shape.Pixels())
					if isNaN(value) {
						blanks++
					}
					if undecided := isHot && position < c.maskedBy; !undecided && isNaN(value) != ((isHot || isNoisy) && !c.keep) {
						t.Fatalf("pixel %d of frame %d is %v", i%s.Shape.Pixels(), position, value)
					}
				}
				if got := summary.Corrections; len(got.Hot) != 7 || got.HotKept != c.keep || summary.NaN != (NaNs{Masked: blanks}) || got.HotValues != blanks {
					t.Errorf("%d values are NaN, counted as %+v, with %+v", blanks, summary.NaN, got)
				}
			})
		})
	}
}
