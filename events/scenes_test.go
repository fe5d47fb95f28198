package events

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/testenv/scenes"
	"github.com/sluice-xray/sluice/pedestal"
)

func TestScenesGiveTheCleanEvents(t *testing.T) {
	search := func(t *testing.T, s scenes.Scene, threshold cluster.Threshold) (scenes.Peak, *Summary) {
		found, summary := collect(t, s.Data, s.Start, Options{Neighbour: Sigma(3), Threshold: threshold})
		peak := scenes.PhotonPeak()
		for _, e := range slices.Concat(found...) {
			peak.Add(e.Energy, 1)
		}
		return peak, summary
	}
	cleanPeak, clean := search(t, scenes.Clean(t), cluster.Fixed)
	scenes.EachFlaw(t, func(t *testing.T, s scenes.Scene) {
		peak, summary := search(t, s, "")
		peak.CheckAgainst(t, cleanPeak, 0.004*s.Energy)
		s.CheckCorrections(t, summary.Corrections)
		if math.Abs(float64(summary.Events)/float64(clean.Events)-1) > 0.02 || len(summary.Warnings) > 0 {
			t.Errorf("%d events, but the clean run has %d; %q", summary.Events, clean.Events, summary.Warnings)
		}
	})
}

func TestExactWithCorrectionsForAnyThreadsAndBatch(t *testing.T) {
	s := scenes.Mixed(t)
	want, wanted := collect(t, s.Data, s.Start, Options{Neighbour: Sigma(3), Compute: compute.Options{Plain: true, Threads: 1}})
	if c := wanted.Corrections; len(c.Hot) <= s.Noisy.Pixels || wanted.MaskedPixels != len(c.Hot) || c.SaturatedValues == 0 {
		t.Errorf("%+v, with the corrections %+v", wanted.Totals, c)
	}
	for _, o := range slices.Concat(scenes.Divisions(compute.Options{}), scenes.Divisions(compute.Options{Plain: true})) {
		got, summary := collect(t, s.Data, s.Start, Options{Neighbour: Sigma(3), Compute: o})
		if !reflect.DeepEqual(got, want) || summary.Totals != wanted.Totals || !reflect.DeepEqual(summary.Corrections, wanted.Corrections) {
			t.Errorf("%+v: got %+v, want %+v and the same events and corrections", o, summary.Totals, wanted.Totals)
		}
	}
}

func TestThePedestalStaysFixedAtAHighFlux(t *testing.T) {
	s := scenes.Of(t, scenes.Bright(), 150, pedestal.Options{})
	found, summary := collect(t, s.Data, s.Start, Options{})
	var got, want float64
	for _, e := range found[149] {
		for _, p := range e.Pixels {
			i := int(p.Y)*s.Shape.Cols + int(p.X)
			got, want = got+p.Value, want+float64(s.Raw[149*s.Shape.Pixels()+i])-s.Start.Mean[i]
		}
	}
	if c := summary.Corrections; c.BrightFrames != 150 || len(c.Hot) > 0 || c.Restarts > 0 || !(math.Abs(got/want-1) < 2e-4) {
		t.Errorf("the last frame's events have %v ADU, and %v above the darks; %+v", got, want, c)
	}
}

func TestAnEventWithASaturatedValueIsMarked(t *testing.T) {
	s := scenes.Of(t, scenes.Saturating(), 100, pedestal.Options{})
	found, summary := collect(t, s.Data, s.Start, Options{})
	var marked int64
	for position, events := range found {
		for _, e := range events {
			for _, p := range e.Pixels {
				full := s.Raw[position*s.Shape.Pixels()+int(p.Y)*s.Shape.Cols+int(p.X)] == scenes.Full
				if full != (p.Value == cluster.Saturated) || full && e.Energy < cluster.Saturated {
					t.Fatalf("frame %d has %+v in an event of %v", position, p, e.Energy)
				} else if full {
					marked++
				}
			}
		}
	}
	full := int64(len(slices.DeleteFunc(s.Raw, func(value uint16) bool { return value != scenes.Full })))
	if full < 20 || marked != full || summary.Corrections.SaturatedValues != full {
		t.Errorf("of %d full values, %d are marked and %d counted", full, marked, summary.Corrections.SaturatedValues)
	}
}
