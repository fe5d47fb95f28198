package hist_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/scenes"
	"github.com/sluice-xray/sluice/pedestal"
)

func countScene(t *testing.T, s scenes.Scene, o hist.Options) (*hist.Histogram, *hist.Summary) {
	t.Helper()
	if o.Pedestal = s.Start; o.Axis == (hist.Axis{}) {
		o.Axis = hist.Axis{Bins: 400, Lo: -100, Hi: 1500}
	}
	filler, err := hist.NewFiller(s.Data, o)
	testenv.Check(t, err)
	defer filler.Close()
	summary, err := filler.Fill(t.Context(), s.Data)
	testenv.Check(t, err)
	return testenv.Must(filler.Histogram()), summary
}

func peaksOf(h *hist.Histogram) (noise, photons scenes.Peak) {
	noise, photons = scenes.NoisePeak(), scenes.PhotonPeak()
	for i, count := range h.Counts {
		if count > 0 {
			middle := (h.Edge(i%h.Bins) + h.Edge(i%h.Bins+1)) / 2
			noise.Add(middle, float64(count))
			photons.Add(middle, float64(count))
		}
	}
	return noise, photons
}

func TestScenesGiveTheCleanSpectra(t *testing.T) {
	clean, _ := countScene(t, scenes.Clean(t), hist.Options{Gate: new(0.0)})
	cleanNoise, cleanPhotons := peaksOf(clean)
	scenes.EachFlaw(t, func(t *testing.T, s scenes.Scene) {
		testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
			h, summary := countScene(t, s, hist.Options{Compute: o})
			noise, photons := peaksOf(h)
			noise.CheckAgainst(t, cleanNoise, 0.5)
			photons.CheckAgainst(t, cleanPhotons, 2)
			s.CheckCorrections(t, summary.Corrections)
		})
	})
}

func TestExactWithCorrectionsForAnyThreadsAndBatch(t *testing.T) {
	s := scenes.Mixed(t)
	want, wanted := countScene(t, s, hist.Options{Compute: compute.Options{Device: compute.CPU, Plain: true, Threads: 1}})
	if c := wanted.Corrections; len(c.Hot) <= s.Noisy.Pixels || c.SaturatedValues == 0 || want.Masked+want.Absent != c.HotValues {
		t.Errorf("%+v, with the corrections %+v", want.Totals, c)
	}
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		for _, o := range scenes.Divisions(o) {
			if got, summary := countScene(t, s, hist.Options{Compute: o}); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(summary.Corrections, wanted.Corrections) {
				t.Errorf("%+v: got %+v, want %+v and the same counts and corrections", o, got.Totals, want.Totals)
			}
		}
	})
}

func TestThePedestalStaysFixedAtAHighFlux(t *testing.T) {
	s, axis := scenes.Of(t, scenes.Bright(), 150, pedestal.Options{}), hist.Axis{Bins: 100, Lo: -100, Hi: 9900}
	fixed, _ := countScene(t, s, hist.Options{Axis: axis, Gate: new(0.0)})
	mean := func(h *hist.Histogram) (mean float64) {
		for i, count := range h.Counts {
			mean += float64(count) * h.Edge(i%h.Bins) / float64(h.InRange)
		}
		return mean
	}
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		h, summary := countScene(t, s, hist.Options{Axis: axis, Compute: o})
		if c, moved := summary.Corrections, mean(h)-mean(fixed); c.BrightFrames != 150 || len(c.Hot) > 0 || c.Restarts > 0 || moved*moved > 0.25 {
			t.Errorf("the spectrum moved by %v, with %+v", moved, c)
		}
	})
}

func TestSaturatedValuesAreInNoBin(t *testing.T) {
	s := scenes.Of(t, scenes.Saturating(), 100, pedestal.Options{})
	full := int64(len(slices.DeleteFunc(slices.Clone(s.Raw), func(value uint16) bool { return value != scenes.Full })))
	testenv.EachBackend(t, func(t *testing.T, _ string, o compute.Options) {
		h, summary := countScene(t, s, hist.Options{Axis: hist.Axis{Bins: 70, Lo: -1000, Hi: 69000}, Compute: o})
		if full < 20 || summary.Corrections.SaturatedValues != full || h.Above != full || h.InRange != int64(len(s.Raw))-full {
			t.Errorf("of %d full values, %d are counted as such, with %+v", full, summary.Corrections.SaturatedValues, h.Totals)
		}
	})
}
