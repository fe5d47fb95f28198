package eta_test

import (
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/synth"
)

type accuracy struct {
	placed    float64
	rms, bias [2]float64
}

// measure compares photons with the true ones that have no other within 4 pixels.
func measure(run synth.Run, photons []eta.Photon) (a accuracy) {
	byFrame := map[uint64][]eta.Photon{}
	for _, p := range photons {
		byFrame[p.Frame] = append(byFrame[p.Frame], p)
	}
	lone := 0.0
	for number, found := range byFrame {
		truth := run.Truth(int(number - 1))
		for _, t := range truth {
			if slices.ContainsFunc(truth, func(o synth.Photon) bool { return o != t && math.Abs(o.X-t.X) < 4 && math.Abs(o.Y-t.Y) < 4 }) {
				continue
			}
			lone++
			if at := slices.IndexFunc(found, func(p eta.Photon) bool { return math.Abs(p.X-t.X) < 1 && math.Abs(p.Y-t.Y) < 1 }); at >= 0 {
				a.placed++
				for axis, off := range [2]float64{found[at].X - t.X, found[at].Y - t.Y} {
					a.rms[axis], a.bias[axis] = a.rms[axis]+off*off, a.bias[axis]+off
				}
			}
		}
	}
	for axis := range a.rms {
		a.rms[axis], a.bias[axis] = math.Sqrt(a.rms[axis]/a.placed), a.bias[axis]/a.placed
	}
	a.placed /= lone
	return a
}

func inner(photons []eta.Photon) []eta.Photon {
	return slices.DeleteFunc(slices.Clone(photons), func(p eta.Photon) bool {
		return min(p.X, p.Y, float64(sensor.Shape.Cols)-p.X, float64(sensor.Shape.Rows)-p.Y) < 1
	})
}

func TestTheDefaultIsAccurateAndBeatsAaresMethods(t *testing.T) {
	testenv.Long(t)
	some := addFrames(newBatch(int3x3), sample(), 0, 600)
	with := func(m eta.Method, transform eta.Transform) accuracy {
		o := eta.Options{Shape: sensor.Shape, Method: m, Transform: transform, Windows: []cluster.EnergyRange{{Lo: 900, Hi: 1500}}}
		_, photons := place(learn(flatField(), o), some, o)
		return measure(sensor, photons)
	}
	// With no window, even the photons that lost charge over the edge count.
	o := eta.Options{Shape: sensor.Shape}
	_, photons := place(learn(flatField(), o), some, o)
	best := measure(sensor, photons)
	if best.placed < 0.999 || max(best.rms[0], best.rms[1]) > 0.0265 || max(math.Abs(best.bias[0]), math.Abs(best.bias[1])) > 0.002 {
		t.Errorf("the default gives %+v", best)
	}
	o.Method = eta.Matched
	_, photons = place(learn(flatField(), o), some, o)
	if a := measure(sensor, photons); a.placed < 0.999 || max(a.rms[0], a.rms[1]) > 0.0265 || max(math.Abs(a.bias[0]), math.Abs(a.bias[1])) > 0.002 {
		t.Errorf("matched gives %+v", a)
	}
	for _, m := range methods[1:] {
		for _, transform := range []eta.Transform{eta.Rosenblatt, eta.Conditional} {
			a := with(m, transform)
			if a.placed < 0.98 || a.rms[0] < best.rms[0] || max(a.rms[0], a.rms[1]) > 0.05 || max(math.Abs(a.bias[0]), math.Abs(a.bias[1])) > 0.003 {
				t.Errorf("%s, %s gives %+v, and the default %+v", m, transform, a, best)
			}
		}
	}
}

func TestASecondFlatFieldIsFlat(t *testing.T) {
	testenv.Long(t)
	o := eta.Options{Shape: sensor.Shape, Zoom: 8}
	tables := learn(flatField(), o)
	ofFlat, _ := place(tables, flatField(), o)
	ofSample, photons := place(tables, sample(), o)
	if chi2 := unevenness(inner(photons), 16); chi2 > 1.5 {
		t.Errorf("places within the pixels are uneven, with χ² of %.2f per bin", chi2)
	}

	// The flat field has 0.4 photons in a bin, and must add no noise.
	image, c, err := must(ofSample.Images())[0].Corrected(must(ofFlat.Images())[0])
	check(err)
	var sum, squares float64
	for _, v := range image {
		sum, squares = sum+float64(v), squares+float64(v*v)
	}
	mean := sum / float64(len(image))
	if excess := (squares/float64(len(image)) - mean*mean) / mean; !(math.Abs(excess-1) < 0.02) || math.Abs(sum/float64(len(photons))-1) > 0.005 {
		t.Errorf("the variance is %.3f of Poisson's, and %d photons became %.0f; %+v", excess, len(photons), sum, c)
	}
}

func TestAFewPhotonsStillGiveSmoothTables(t *testing.T) {
	o := eta.Options{Shape: sensor.Shape}
	_, photons := place(learn(addFrames(newBatch(int3x3), smallFlat(), 0, 3), o), smallFlat(), o)
	if a := measure(sensor.FlatField(), photons); a.placed < 0.999 || max(a.rms[0], a.rms[1]) > 0.06 {
		t.Errorf("tables from 350 photons give %+v", a)
	}
}

func TestDitherRemovesTheLinesOfIntegerClusters(t *testing.T) {
	testenv.Long(t)
	// Photons of 40 ADU have few ratios to choose from.
	for dither, whole := range map[eta.Dither]func(float64) float64{eta.Rounded: math.Round, eta.Truncated: math.Trunc} {
		coarse := remade(smallFlat(), frame.Int32, func(v float64) float64 { return whole(v / 29.7) })
		for _, m := range methods[:3] {
			lines := func(d eta.Dither) float64 {
				o := eta.Options{Shape: sensor.Shape, Method: m, Dither: d}
				_, photons := place(learn(coarse, o), coarse, o)
				var counts [100]float64
				for _, p := range inner(photons) {
					counts[int(100*p.X)%100]++
				}
				chi2, mean := 0.0, float64(len(inner(photons)))/100
				for _, count := range counts {
					chi2 += (count - mean) * (count - mean) / mean / 99
				}
				return chi2
			}
			// Counting alone gives 1 ± 0.14.
			if with, without := lines(dither), lines(eta.NoDither); with > 1.6 || without < 3 && m != eta.Matched {
				t.Errorf("%s: χ² per bin is %.2f with %s dither, and %.2f without", m, with, dither, without)
			}
		}
	}
}

func TestAGainMapUndoesUnequalGains(t *testing.T) {
	testenv.Long(t)
	run := sensor
	run.GainSpread = 0.15
	clusters := find(run, 200)
	for _, method := range []eta.Method{eta.Resolve, eta.Matched} {
		o := eta.Options{Shape: run.Shape, Method: method}
		_, plain := place(learn(clusters, o), clusters, o)
		o.Gain = run.Gains()
		_, corrected := place(learn(clusters, o), clusters, o)
		if without, with := measure(run, plain), measure(run, corrected); with.rms[0] > 0.029 || without.rms[0] < 0.035 {
			t.Errorf("%s: %+v with the gain map, and %+v without", method, with, without)
		}
	}
}

func TestEachEnergyHasItsOwnTable(t *testing.T) {
	testenv.Long(t)
	wide := sensor.FlatField()
	wide.Energy, wide.Cloud, wide.Photons = 4000, 0.4, 30
	ofWide := find(wide, 400)
	both := addFrames(addFrames(newBatch(int3x3), ofWide, 0, 400), smallFlat(), 0, 200)
	rms := func(cuts []float64) float64 {
		o := eta.Options{Shape: sensor.Shape, Method: eta.Matched, EnergyCuts: cuts}
		_, photons := place(learn(both, o), ofWide, o)
		return measure(wide, photons).rms[0]
	}
	if byEnergy, together := rms(nil), rms([]float64{}); byEnergy > 0.035 || together < 1.5*byEnergy {
		t.Errorf("%.4f pixel with tables by energy, and %.4f with one", byEnergy, together)
	}
}
