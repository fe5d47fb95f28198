package photon_test

import (
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/photon"
)

// run has frames numbered from 10, of which frame i holds i%3 photons at x = i.
func run(frames int) *photon.Batch {
	b := new(photon.Batch)
	for i := range frames {
		b.Add(uint64(10+i), 0)
		for k := range i % 3 {
			b.Append(photon.Photon{X: float64(i), Y: 2.5, Energy: 8, Shared: 1 + k})
		}
	}
	return b
}

func TestASliceIsCopiedWithItsEmptyFrames(t *testing.T) {
	all, got, done := run(200), new(photon.Batch), 0
	testenv.Check(t, photon.Copy(t.Context(), photon.Slice(photon.FromMemory(all), 30, 999), got, func(frames int) { done = frames }))
	if got.Len() != 170 || done != 170 {
		t.Fatalf("copied %d frames, and told of %d", got.Len(), done)
	}
	for i := range got.Len() {
		if got.Number(i) != uint64(40+i) || !slices.Equal(got.Frame(i), all.Frame(30+i)) {
			t.Errorf("frame %d is number %d with %v", i, got.Number(i), got.Frame(i))
		}
	}
}

func TestKeepLeavesEveryFrame(t *testing.T) {
	b := run(6)
	b.Keep(func(p photon.Photon) bool { return p.Shared == 2 })
	for i := range 6 {
		if f := b.Frame(i); len(f) != i%3/2 || len(f) == 1 && f[0].Frame != uint64(10+i) {
			t.Errorf("frame %d has %v", i, f)
		}
	}
}

func TestExtentHoldsEveryPhoton(t *testing.T) {
	if got := testenv.Must(photon.Extent(t.Context(), photon.FromMemory(run(7)))); got != (frame.Shape{Rows: 3, Cols: 6}) {
		t.Errorf("got %v", got)
	}
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	for want, p := range map[string]photon.Photon{
		"x = NaN":         {X: math.NaN(), Shared: 1},
		"y = -0.5":        {Y: -0.5, Shared: 1},
		"sensor of 3x4":   {X: 4, Shared: 1},
		"the energy +Inf": {Energy: math.Inf(1), Shared: 1},
		"shared = 0":      {},
		"shared = 256":    {Shared: 256},
	} {
		testenv.WantError(t, p.Check(frame.Shape{Rows: 3, Cols: 4}), want)
	}
}
