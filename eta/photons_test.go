package eta_test

import (
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/photon"
	"github.com/sluice-xray/sluice/synth"
)

func TestPlacedPhotonsGiveTheImagesOfTheirClusters(t *testing.T) {
	for _, method := range []eta.Method{eta.Resolve, eta.Matched} {
		t.Run(string(method), func(t *testing.T) { comparePhotonsWithClusters(t, method) })
	}
}

func comparePhotonsWithClusters(t *testing.T, method eta.Method) {
	run := synth.Standard().Resized(frame.Shape{Rows: 24, Cols: 32})
	clusters := find(run, 2000)
	clusters.Add(5000, 0)
	addFrames(clusters, find(run, 2), 0, 2).Add(2, 0) // a number that comes twice in a row
	var placed photon.Batch
	o := eta.Options{Shape: run.Shape, Method: method, Zoom: 7, Windows: []cluster.EnergyRange{{Lo: 900, Hi: 1400}, {Lo: 1200, Hi: 3000}}, Sink: &placed}
	o.Compute.Threads = 3
	tables := learn(clusters, o)
	first, _ := place(tables, clusters, o)
	if placed.Len() != clusters.Len() {
		t.Fatalf("%d frames gave %d", clusters.Len(), placed.Len())
	}
	for i := range placed.Len() {
		if f := clusters.Frame(i); placed.Number(i) != f.Number || method != eta.Resolve && len(placed.Frame(i)) > f.Len() {
			t.Fatalf("frame %d with %d clusters became frame %d with %d photons", f.Number, f.Len(), placed.Number(i), len(placed.Frame(i)))
		}
	}

	o.Sink = nil
	second := must(eta.NewPhotonImager(o))
	check(second.AddPhotons(t.Context(), photon.FromMemory(&placed)))
	ofClusters, ofPhotons := must(eta.NewFlat(t.Context(), tables, cluster.FromMemory(clusters), o)), must(eta.NewPhotonFlat(t.Context(), photon.FromMemory(&placed), o))
	for window, want := range must(first.Images()) {
		if got := must(second.Images())[window]; want.Photons() == 0 || !slices.Equal(got.Counts, want.Counts) {
			t.Errorf("window %d has %d photons, not %d, or has them elsewhere", window, got.Photons(), want.Photons())
		}
	}
	if got, want := ofPhotons.Totals(), ofClusters.Totals(); got.Placed != want.Placed || got.Photons != want.Placed {
		t.Errorf("the flat field has %+v, not %+v", got, want)
	}
	if second.Write(clusters) == nil {
		t.Error("clusters were placed without tables")
	}
}

func TestEachGivenPhotonIsKeptOrCounted(t *testing.T) {
	var given, kept photon.Batch
	lone := eta.Photon{Frame: 9, X: 1.5, Y: math.Nextafter(2, 0), Energy: 8, Shared: 1}
	copy(given.Add(9, 5), []eta.Photon{lone, {X: 1, Y: 1, Energy: 8, Shared: 2}, {X: 3, Y: 1, Energy: 8, Shared: 1}, {X: math.NaN(), Shared: 1}, {Energy: 9, Shared: 1}})
	given.Add(11, 0)
	imager := must(eta.NewPhotonImager(eta.Options{Shape: frame.Shape{Rows: 2, Cols: 3}, Zoom: 2, Lone: true, Windows: []cluster.EnergyRange{{Lo: 8, Hi: 9}}, Sink: &kept}))
	check(imager.WritePhotons(&given))
	if got := imager.Totals(); got != (eta.Totals{Frames: 2, Photons: 5, Overlapped: 1, Placed: 1, NotLone: 1, OffSensor: 1, NotFinite: 1, OutsideEnergy: 1}) {
		t.Errorf("the totals are %+v", got)
	}
	if image := must(imager.Images())[0]; image.Photons() != 1 || image.Counts[3*6+3] != 1 || kept.Len() != 2 || !slices.Equal(kept.Photons(), []eta.Photon{lone}) {
		t.Errorf("the image is %v, and the photons are %v", image.Counts, kept)
	}
}
