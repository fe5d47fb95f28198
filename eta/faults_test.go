package eta_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func withGain(gain float64) eta.Options {
	return eta.Options{Shape: sensor.Shape, Gain: slices.Repeat([]float64{gain}, sensor.Shape.Pixels())}
}

func TestGainCorrectionKeepsFractions(t *testing.T) {
	for method, within := range map[eta.Method]float64{eta.Matched: 1e-6, eta.Resolve: 1e-4} {
		o := withGain(147)
		o.Method = method
		_, photons := place(learn(smallFlat(), o), one(int3x3, 5, 5, 0, 0, 0, 0, 100, 0, 0, 0, 0), o)
		if math.Abs(photons[0].Energy-100.0/147) > within {
			t.Errorf("%s: 100 ADU at a gain of 147 became %v keV", method, photons[0].Energy)
		}
	}
}

func TestAClusterThatLeavesTheGainMapKeepsItsEnergy(t *testing.T) {
	o, values, want := withGain(100), make([]float64, 25), 0.0
	o.Method = eta.Matched
	for y := range 4 {
		for x := range 4 {
			gain, value := float64(100+10*x+50*y), float64(10+x+7*y)
			if x == 1 && y == 1 {
				value = 900
			}
			o.Gain[y*sensor.Shape.Cols+x], values[(y+1)*5+x+1], want = gain, value, want+value/gain
		}
	}
	_, photons := place(learn(smallFlat(), o), one(cluster.Layout{Size: 5, Type: frame.Int32}, 1, 1, values...), o)
	if p := photons[0]; math.Abs(p.Energy-want) > 1e-5 || int(p.X) != 1 || int(p.Y) != 1 {
		t.Errorf("got %+v, want %v keV in pixel (1, 1)", p, want)
	}
}

func TestChargeSharedWithTheNextRowMovesThePhotonDown(t *testing.T) {
	for _, m := range methods {
		o := eta.Options{Shape: sensor.Shape, Method: m}
		_, photons := place(learn(smallFlat(), o), one(int3x3, 7, 20, 0, 0, 0, 0, 800, 0, 0, 380, 0), o)
		if p := photons[0]; p.Y < 20.8 || p.Y > 21 || math.Abs(p.X-7.5) > 0.1 {
			t.Errorf("%s places it at %+v", m, p)
		}
	}
}

func TestPrecomputedEtasGiveTheSamePositions(t *testing.T) {
	for _, m := range methods {
		o := eta.Options{Shape: sensor.Shape, Method: m, Dither: eta.NoDither}
		tables, f := learn(smallFlat(), o), smallFlat().Frame(0)
		_, photons := place(tables, addFrames(newBatch(int3x3), smallFlat(), 0, 1), o)
		for i, value := range must(m.Append(nil, f)) {
			x, y := tables.Place(f.At(i), value)
			if got := (eta.Photon{Frame: f.Number, X: x, Y: y, Energy: value.Sum, Shared: 1}); got != photons[i] && len(inner(photons[i:i+1])) > 0 {
				t.Fatalf("%s: %+v from η, and %+v from the cluster", m, got, photons[i])
			}
		}
	}
}

func TestClustersReducedTo2x2GiveTheSamePositions(t *testing.T) {
	// 2×2 cannot say which of two equal cells was the centre.
	unambiguous := newBatch(int3x3)
	for position := range smallFlat().Len() {
		f := smallFlat().Frame(position)
		var records []byte
		for i := range f.Len() {
			if c := f.At(i); !slices.ContainsFunc([]int{0, 1, 2, 3}, func(cell int) bool { return c.Value(cell) == c.Value(4) }) {
				records = append(records, f.Records[i*40:][:40]...)
			}
		}
		copy(unambiguous.Add(f.Number, len(records)/40).Records, records)
	}
	reduced := addFrames(newBatch(cluster.Layout{Size: 2, Type: frame.Int32}), unambiguous, 0, unambiguous.Len())
	for _, m := range []eta.Method{eta.Eta2, eta.FullEta2} {
		o := withGain(147)
		o.Method = m
		_, want := place(learn(unambiguous, o), unambiguous, o)
		if _, got := place(learn(reduced, o), reduced, o); !slices.Equal(got, want) || len(got) < 20000 {
			t.Errorf("%s: the %d photons from 2x2 differ from the %d from 3x3", m, len(got), len(want))
		}
	}
	if m := learn(reduced, eta.Options{Shape: sensor.Shape}).Description().Method; m != eta.FullEta2 {
		t.Errorf("the default for 2x2 is %s", m)
	}
}

func TestWhatIsLeftOutIsCounted(t *testing.T) {
	o := withGain(100)
	o.Gain[9], o.Zoom, o.Method = math.NaN(), 1, eta.Eta2
	o.Windows = []cluster.EnergyRange{{Lo: 5, Hi: 12}, {Lo: 10, Hi: 20}}
	b := newBatch(cluster.Layout{Size: 3, Type: frame.Float32})
	f := b.Add(1, 7)
	for i, c := range []struct {
		x, y           int
		centre, beside float64
	}{{5, 5, 600, 0}, {6, 6, 1100, 0}, {7, 7, 5000, 0}, {9, 0, 1100, 0}, {8, 8, math.NaN(), 0}, {8, 9, math.Inf(1), 0}, {8, 0, 1300, 50}} {
		set(f, i, c.x, c.y, 0, 0, 0, 0, c.centre, c.beside, 0, 0, 0)
	}
	imager, photons := place(learn(smallFlat(), o), b, o)
	if got, want := imager.Totals(), (eta.Totals{Frames: 1, Clusters: 7, Placed: 3, OutsideEnergy: 1, NoGain: 1, NotFinite: 2}); got != want || len(photons) != 3 {
		t.Errorf("got %+v and %d photons, want %+v", got, len(photons), want)
	}
	if images := must(imager.Images()); images[0].Photons() != 2 || images[1].Photons() != 2 || images[0].Counts[505] != 1 || images[1].Counts[505] != 0 {
		t.Errorf("the windows hold %d and %d photons", images[0].Photons(), images[1].Photons())
	}

	o = eta.Options{Shape: sensor.Shape, Method: eta.Eta2}
	imager, _ = place(learn(smallFlat(), o), one(int3x3, 0, 5, 0, 0, 0, 900, 300, 0, 0, 0, 0), o)
	if got := imager.Totals(); got != (eta.Totals{Frames: 1, Clusters: 1, OffSensor: 1}) {
		t.Errorf("a photon left of the sensor gives %+v", got)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	shape := sensor.Shape
	tables := learn(smallFlat(), eta.Options{Shape: shape})
	learning := func(flat *cluster.Batch, o eta.Options) error {
		_, err := eta.Learn(ctx, cluster.FromMemory(flat), o)
		return err
	}
	imaging := func(b *cluster.Batch, o eta.Options) error {
		imager, err := eta.NewImager(tables, o)
		if err != nil {
			return err
		}
		return imager.Write(b)
	}
	full := errors.New("the disk is full")
	for want, err := range map[string]error{
		"nothing to learn from":       learning(newBatch(int3x3), eta.Options{Shape: shape, Method: eta.Matched}),
		"energy bin 1":                learning(smallFlat(), eta.Options{Shape: shape, EnergyCuts: []float64{1e9}}),
		"finite and rising":           learning(smallFlat(), eta.Options{Shape: shape, EnergyCuts: []float64{2, 1}}),
		"has no pixels":               learning(smallFlat(), eta.Options{}),
		"does not fit a sensor":       learning(smallFlat(), eta.Options{Shape: shape, Gain: []float64{1}}),
		"x=100, y=3, outside":         imaging(one(int3x3, 100, 3), eta.Options{Shape: shape}),
		"needs clusters of 3x3":       imaging(one(cluster.Layout{Size: 2, Type: frame.Int32}, 1, 1), eta.Options{Shape: shape}),
		"learnt without a gain map":   imaging(smallFlat(), withGain(1)),
		"of memory":                   imaging(smallFlat(), eta.Options{Shape: frame.Shape{Rows: 16000, Cols: 16000}, Zoom: 256}),
		"the disk is full":            imaging(smallFlat(), eta.Options{Shape: shape, Photons: func([]eta.Photon) error { return full }}),
		"the zoom must be from 1 to ": imaging(smallFlat(), eta.Options{Shape: shape, Zoom: 1 << 40}),
	} {
		testenv.WantError(t, err, want)
	}
	stopped, stop := context.WithCancel(ctx)
	stop()
	if _, err := eta.Learn(stopped, cluster.FromMemory(smallFlat()), eta.Options{Shape: shape}); !errors.Is(err, context.Canceled) {
		t.Errorf("a stopped context gives %v", err)
	}
}

func TestImagerNeedsTables(t *testing.T) {
	_, err := eta.NewImager(new(eta.Tables), eta.Options{Shape: frame.Shape{Rows: 4, Cols: 4}})
	testenv.WantError(t, err, "tables are empty")
}

func TestSaturatedClustersAreCountedAndTeachNothing(t *testing.T) {
	for _, layout := range []cluster.Layout{int3x3, {Size: 3, Type: frame.Float32}, {Size: 5, Type: frame.Int32}, {Size: 2, Type: frame.Float64}} {
		cells := layout.Size * layout.Size
		marked := newBatch(layout)
		f := marked.Add(1, 2*cells+1)
		for i := range 2 * cells {
			values := make([]float64, cells)
			values[cells/2], values[i%cells] = 1180, cluster.Saturated
			set(f, i, 5, 5, values...)
		}
		set(f, 2*cells, 20, 20, slices.Repeat([]float64{100}, cells)...)
		// A gain of 0 would hide the mark, and a large one would make a photon of it.
		noGains := withGain(cluster.Saturated / 8)
		noGains.Gain[5*sensor.Shape.Cols+4] = 0
		if layout.Size == 3 { // in a larger window, a photon beside the mark can still be resolved
			for _, o := range []eta.Options{{Shape: sensor.Shape}, noGains} {
				sound := one(layout, 20, 20, slices.Repeat([]float64{100}, cells)...)
				imager, got := place(learn(marked, o), marked, o)
				if _, want := place(learn(sound, o), sound, o); imager.Totals().Saturated != int64(2*cells) || len(want) == 0 || !slices.Equal(got, want) {
					t.Errorf("%v: by default %+v, and the photons %v, not %v", layout, imager.Totals(), got, want)
				}
			}
		}
		if layout.Size > 2 {
			noGains.Method = eta.Matched
		}
		for _, o := range []eta.Options{{Shape: sensor.Shape, Method: noGains.Method}, {Shape: sensor.Shape, Method: eta.Eta2}, noGains} {
			tables := learn(marked, o)
			imager, _ := place(tables, marked, o)
			if got := imager.Totals(); got != (eta.Totals{Frames: 1, Clusters: int64(f.Len()), Placed: 1, Saturated: int64(2 * cells)}) || tables.Description().Photons[0] != 1 {
				t.Errorf("%v: %+v, with tables of %+v", layout, got, tables.Description())
			}
		}
	}
}
