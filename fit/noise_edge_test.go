package fit_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func step(x, mu, sigma float64) float64 { return math.Erfc((x-mu)/sigma/math.Sqrt2) / 2 }

func bell(x, mu, sigma float64) float64 { return math.Exp(-(x - mu) * (x - mu) / 2 / sigma / sigma) }

// scanOf has photons with an edge at 300, and other counts. A sign of -1 mirrors it.
func scanOf(points int, photons, sign float64, others func(x float64) float64) (c fit.Curve) {
	random := rand.New(rand.NewPCG(5, uint64(points)))
	for i := range points {
		x := 600 * float64(i) / float64(points)
		mean := photons*step(x, 300, 18)*(1-(x-300)/400) + others(x)
		c.X, c.Y = append(c.X, sign*x), append(c.Y, math.Round(mean+math.Sqrt(mean)*random.NormFloat64()))
	}
	return c
}

func TestAScanIsFittedAtThePhotonsEdge(t *testing.T) {
	for name, others := range map[string]func(float64) float64{
		"a bell of noise":      func(x float64) float64 { return 6e5 * bell(x, 70, 18) },
		"a flank of noise":     func(x float64) float64 { return 1e6 * bell(x, -35, 18) },
		"a counter that fills": func(x float64) float64 { return 1e7 * step(x, 100, 15) },
		"noise nearby":         func(x float64) float64 { return 1e6 * bell(x, 170, 18) },
		"no noise":             func(float64) float64 { return 0 },
		"pile-up":              func(x float64) float64 { return 15 * step(x, 520, 18) },
	} {
		for model, sign := range map[fit.Model]float64{fit.FallingScurve: 1, fit.RisingScurve: -1} {
			for _, points := range []int{60, 150, 1200} {
				r := testenv.Must(testenv.Must(fit.New(fit.Options{Model: model})).Fit(scanOf(points, 1000, sign, others)))
				if !(math.Abs(sign*r.Values[2]-300) < max(5, 3*r.Errors[2])) || r.Errors[2] > 15 {
					t.Errorf("%s, %s of %d points: mu is %.1f ± %.1f, from %d points", name, model, points, r.Values[2], r.Errors[2], r.Points)
				}
			}
		}
	}
}

func TestTheEdgeOfTheNoiseCanStillBeFitted(t *testing.T) {
	noise := func(x float64) float64 { return 1e7 * step(x, 100, 15) }
	for name, c := range map[string]struct {
		photons float64
		o       fit.Options
	}{
		"in the dark":      {0, fit.Options{}},
		"in a range":       {1000, fit.Options{Range: &fit.Range{Lo: 0, Hi: 600}}},
		"from a start":     {1000, fit.Options{Start: map[string]float64{"mu": 110}}},
		"within its bound": {1000, fit.Options{Bounds: map[string]fit.Range{"mu": {Lo: 0, Hi: 150}}}},
	} {
		c.o.Model = fit.FallingScurve
		r := testenv.Must(testenv.Must(fit.New(c.o)).Fit(scanOf(300, c.photons, 1, noise)))
		if !(math.Abs(r.Values[2]-100) < 0.1) || r.Points != 300 {
			t.Errorf("%s: mu is %v, from %d points", name, r.Values[2], r.Points)
		}
	}
}
