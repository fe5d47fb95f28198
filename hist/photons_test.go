package hist

import (
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/photon"
)

func TestPhotonsCountInTheirPixels(t *testing.T) {
	var b photon.Batch
	copy(b.Add(1, 3), []photon.Photon{{X: 1.99, Y: 0.5, Energy: 3, Shared: 1}, {X: 0, Y: 1, Energy: 1.5, Shared: 2}, {X: 1, Y: 1, Energy: 1, Shared: 1}})
	b.Add(2, 0)
	shape := frame.Shape{Rows: 2, Cols: 2}
	h := testenv.Must(New(shape, Axis{Bins: 2, Hi: 4}, Sums))
	sink := PhotonEnergies{Histogram: h, Mask: frame.Mask{Shape: shape, Bad: []bool{false, false, false, true}}}
	testenv.Check(t, sink.Write(&b))
	if !slices.Equal(h.Counts, []uint32{0, 0, 0, 1, 1, 0, 0, 0}) || h.Totals != (Totals{Frames: 2, InRange: 2, Masked: 1}) || h.Whole {
		t.Errorf("got %+v", h)
	}
	b.Photons()[0].X = 2
	testenv.WantError(t, sink.Write(&b), "outside 2x2 pixels")
}

func TestCoarseEnergiesDrawNoComb(t *testing.T) {
	var b photon.Batch
	for step := range 3000 {
		b.Add(uint64(step), 1)[0] = photon.Photon{Energy: 1100 + float64(step)/4, Shared: 1}
	}
	h := testenv.Must(New(frame.Shape{Rows: 1, Cols: 1}, testenv.Must(GuessPhotonAxis(photon.FromMemory(&b), 1000)), Sums))
	testenv.Check(t, PhotonEnergies{Histogram: h}.Write(&b))
	if inner := h.Counts[1:h.Bin(1840)]; slices.Min(inner) != slices.Max(inner) || h.InRange < 2990 {
		t.Errorf("over %+v, %d even energies give %v", h.Axis, h.InRange, inner)
	}
}
