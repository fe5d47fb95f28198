package fit

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func grid(points int, lo, hi float64) []float64 {
	x := make([]float64, points)
	for i := range x {
		x[i] = lo + (hi-lo)*float64(i)/float64(points)
	}
	return x
}

// draw returns likely parameters of a model for x from 800 to 1600.
func draw(m Model, random *rand.Rand) (p vector) {
	ranges := map[string]Range{"p0": {20, 40}, "p1": {0, 0.01}, "p2": {0, 1e-4}, "A": {300, 1500}, "S": {20, 200},
		"mu": {1050, 1300}, "sigma": {15, 40}, "N": {500, 1500}, "C": {0.05, 0.4}, "kb_mean": {1.1, 1.13}, "kb_frac": {0.1, 0.2}}
	for k, name := range m.Parameters() {
		p[k] = ranges[name].Lo + random.Float64()*(ranges[name].Hi-ranges[name].Lo)
	}
	if m == FallingScurve {
		p[5] *= -1
	}
	return p
}

func count(random *rand.Rand, mean float64) (n float64) {
	if mean > 50 {
		return math.Round(mean + math.Sqrt(mean)*random.NormFloat64())
	}
	for t := random.ExpFloat64(); t < mean; t += random.ExpFloat64() {
		n++
	}
	return n
}

func observe(y []float64, objective Objective, random *rand.Rand) []float64 {
	for i := range y {
		if objective == Poisson {
			y[i] = count(random, y[i])
		} else {
			y[i] += 10 * random.NormFloat64()
		}
	}
	return y
}

func mustFit(o Options, c Curve) Result { return testenv.Must(testenv.Must(New(o)).Fit(c)) }

func TestGradientsAreTheSlopesOfTheValues(t *testing.T) {
	random, x := rand.New(rand.NewPCG(1, 1)), grid(101, 800, 1600)
	for _, d := range definitions {
		p := draw(d.name, random)
		var w workspace
		w.reserve(len(x))
		w.layOut(copy(w.x, x))
		d.evaluate(&w, &p)
		for k, name := range d.parameters {
			up, down, h := p, p, 1e-6*math.Abs(p[k])
			up[k], down[k] = p[k]+h, p[k]-h
			above, below := d.name.Evaluate(x, up), d.name.Evaluate(x, down)
			size := max(slices.Max(w.column(k)), -slices.Min(w.column(k)))
			for i := range x {
				if want := (above[i] - below[i]) / (2 * h); !(math.Abs(w.column(k)[i]-want) < 1e-5*size) {
					t.Fatalf("%s by %s at %v: %v, want %v", d.name, name, x[i], w.column(k)[i], want)
				}
			}
		}
	}
}

// From the data's own start values, fits scatter around the truth as their errors say.
func TestPullsAreStandard(t *testing.T) {
	testenv.Long(t)
	const trials = 300
	random := rand.New(rand.NewPCG(2, 2))
	for _, d := range definitions {
		for _, objective := range []Objective{ChiSquare, Poisson} {
			var squares vector
			for range trials {
				x, p := grid(60+random.IntN(200), 800, 1600), draw(d.name, random)
				r := mustFit(Options{Model: d.name, Objective: objective}, Curve{X: x, Y: observe(d.name.Evaluate(x, p), objective, random)})
				for k := range d.parameters {
					pull := (r.Values[k] - p[k]) / r.Errors[k]
					squares[k] += pull * pull
					if !(math.Abs(pull) < 6) {
						t.Fatalf("%s, %s, %d points: the truth is %v, got %+v", d.name, objective, len(x), p, r)
					}
				}
			}
			for k, name := range d.parameters {
				if rms := math.Sqrt(squares[k] / trials); rms < 0.85 || rms > 1.15 {
					t.Errorf("%s, %s: the pulls of %s have an rms of %.2f", d.name, objective, name, rms)
				}
			}
		}
	}
}

func TestExactCurvesInAnyUnitAndOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, d := range definitions {
		for _, unit := range []float64{1e-9, 1, 1e9} {
			x, p := grid(90, 800, 1600), draw(d.name, random)
			random.Shuffle(len(x), func(i, j int) { x[i], x[j] = x[j], x[i] })
			y := d.name.Evaluate(x, p)
			for i := range y {
				y[i] *= unit
			}
			r := mustFit(Options{Model: d.name}, Curve{X: x, Y: y})
			for i, got := range d.name.Evaluate(x, r.Values) {
				if !(math.Abs(got-y[i]) < 1e-6*unit) {
					t.Fatalf("%s in units of %v: %v for %v; %+v", d.name, unit, got, y[i], r)
				}
			}
		}
	}
}

func TestSparseCountsOverNoBackground(t *testing.T) {
	random, x, failed := rand.New(rand.NewPCG(4, 4)), grid(100, 900, 1400), 0
	for range 300 {
		y := observe(GaussianChargeSharing.Evaluate(x, vector{0, 0, 1180, 20, 20, 0.1}), Poisson, random)
		if r := mustFit(Options{Model: GaussianChargeSharing, Objective: Poisson}, Curve{X: x, Y: y}); !r.Status.OK() {
			failed++
		} else if math.Abs(r.Values[2]-1180) > 10 {
			t.Errorf("mu is %v", r.Values[2])
		}
	}
	if failed > 3 {
		t.Errorf("%d fits failed", failed)
	}
}

func TestFixedAndBoundedParameters(t *testing.T) {
	x := grid(80, 0, 80)
	c := Curve{X: x, Y: Gaussian.Evaluate(x, vector{-100, 40, 5})}
	if r := mustFit(Options{Model: Gaussian, Fixed: map[string]float64{"sigma": 6}}, c); r.Status != Converged ||
		r.Values[2] != 6 || r.Errors[2] != 0 || math.Abs(r.Values[1]-40) > 1e-3 {
		t.Errorf("fixed: %+v", r)
	}
	held := mustFit(Options{Model: Gaussian, Fixed: map[string]float64{"mu": 38}}, c)
	if r := mustFit(Options{Model: Gaussian, Bounds: map[string]Range{"mu": {0, 38}}}, c); r.Status != AtBound ||
		r.Values[1] != 38 || r.Errors[1] != 0 || math.Abs(r.Cost/held.Cost-1) > 1e-5 {
		t.Errorf("bounded: %+v, but fixed there: %+v", r, held)
	}
}

func TestStartAndRangeChooseAPeak(t *testing.T) {
	x := grid(200, 0, 200)
	y := Gaussian.Evaluate(x, vector{100, 40, 5})
	for i, v := range Gaussian.Evaluate(x, vector{60, 150, 5}) {
		y[i] += v
	}
	for _, r := range []Result{
		mustFit(Options{Model: Gaussian, Start: map[string]float64{"mu": 148}}, Curve{X: x, Y: y}),
		mustFit(Options{Model: Gaussian}, Curve{X: x, Y: y, Start: []float64{math.NaN(), 148, 4}}),
		mustFit(Options{Model: Gaussian, Range: &Range{100, 200}}, Curve{X: x, Y: y}),
	} {
		if !(math.Abs(r.Values[1]-150) < 0.01) {
			t.Errorf("%+v", r)
		}
	}
}

func TestSkippedPointsPlayNoPart(t *testing.T) {
	x := grid(50, 0, 50)
	y := observe(Gaussian.Evaluate(x, vector{300, 25, 5}), ChiSquare, rand.New(rand.NewPCG(5, 5)))
	sigmas := slices.Repeat([]float64{10}, 50)
	want := mustFit(Options{Model: Gaussian}, Curve{X: x[3:], Y: y[3:], Errors: sigmas[3:]})
	y[0], sigmas[0], y[1], y[2], sigmas[2] = math.NaN(), 0, math.Inf(1), 1e9, 0
	want.Skipped = 3
	if got := mustFit(Options{Model: Gaussian}, Curve{X: x, Y: y, Errors: sigmas}); got != want || !got.Status.OK() {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFailuresAreNaNWithAStatus(t *testing.T) {
	x := grid(20, 0, 20)
	for want, r := range map[Status]Result{
		Flat:         mustFit(Options{Model: Gaussian}, Curve{X: x, Y: make([]float64, 20)}),
		TooFewPoints: mustFit(Options{Model: Gaussian}, Curve{X: x[:2], Y: x[:2]}),
		Singular:     mustFit(Options{Model: Pol1}, Curve{X: make([]float64, 20), Y: x}),
		NotConverged: mustFit(Options{Model: Gaussian, Iterations: 1}, Curve{X: x, Y: x}),
	} {
		if r.Status != want || !math.IsNaN(r.Values[0]) || !math.IsNaN(r.Errors[1]) || !math.IsNaN(r.Cost) {
			t.Errorf("want %v, got %+v", want, r)
		}
	}
}

func TestAnyCurveGivesNumbersOrAStatus(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	odd := []float64{0, 0, 1, 1, 2, -1, 1e300, -1e300, 1e-300, math.NaN(), math.Inf(1)}
	for _, d := range definitions {
		for _, objective := range []Objective{ChiSquare, Poisson} {
			f, _ := New(Options{Model: d.name, Objective: objective})
			for range 300 {
				x, choices := grid(random.IntN(70), 0, 10), 1+random.IntN(len(odd))
				y := make([]float64, len(x))
				for i := range y {
					y[i] = odd[random.IntN(choices)]
					if random.IntN(50) == 0 {
						x[i] = odd[random.IntN(choices)]
					}
				}
				r, err := f.Fit(Curve{X: x, Y: y})
				if err != nil || r.Status.OK() != finite(r.Values[0]+r.Values[1]+r.Cost) {
					t.Fatalf("%s of %v at %v: %+v, %v", d.name, y, x, r, err)
				}
			}
		}
	}
}

func TestWrongOptionsAndLengths(t *testing.T) {
	for want, o := range map[string]Options{
		"no model":        {Model: "Lorentz"},
		"it has A, mu":    {Model: Gaussian, Start: map[string]float64{"mean": 1}},
		"sigma cannot be": {Model: Gaussian, Fixed: map[string]float64{"sigma": -1}},
		"A cannot be":     {Model: Gaussian, Start: map[string]float64{"A": 5}, Bounds: map[string]Range{"A": {0, 1}}},
		"LO < HI":         {Model: Gaussian, Range: &Range{2, 1}},
	} {
		if err := o.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	_, err := Each(t.Context(), 500, func(_ int, c *Curve) { c.X, c.Y = grid(5, 0, 1), grid(6, 0, 1) }, Options{Model: Pol1, Threads: 2})
	testenv.WantError(t, err, "5 values of x for 6")
}

func curves(m Model, objective Objective, pixels int) func(int, *Curve) {
	random, x, ys := rand.New(rand.NewPCG(7, 7)), grid(100, 800, 1600), make([][]float64, pixels)
	for i := range ys {
		ys[i] = observe(m.Evaluate(x, draw(m, random)), objective, random)
	}
	return func(pixel int, c *Curve) { c.X, c.Y = x[pixel/50%7:], ys[pixel%pixels][pixel/50%7:] }
}

func TestThreadsDoNotChangeResults(t *testing.T) {
	o, load := Options{Model: GaussianChargeSharing}, curves(GaussianChargeSharing, ChiSquare, 333)
	o.Threads = 1
	one, err1 := Each(t.Context(), 333, load, o)
	o.Threads = 5
	five, err5 := Each(t.Context(), 333, load, o)
	if err1 != nil || err5 != nil || !slices.Equal(one, five) || one[332].Points == 0 {
		t.Errorf("the results differ; %v, %v", err1, err5)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Each(ctx, 333, load, o); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestFitsAllocateNothing(t *testing.T) {
	for _, d := range definitions {
		f, _ := New(Options{Model: d.name, Objective: Poisson})
		var c Curve
		curves(d.name, Poisson, 1)(0, &c)
		slices.Reverse(c.X)
		slices.Reverse(c.Y)
		if n := testing.AllocsPerRun(5, func() { _, _ = f.Fit(c) }); n != 0 {
			t.Errorf("%s allocates %v times", d.name, n)
		}
	}
}

func TestBinsOfWholeValuesStandForThoseInThem(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	for range 500 {
		lo := float64(random.IntN(400)-200) / float64(1+random.IntN(3))
		axis := hist.Axis{Bins: 1 + random.IntN(150), Lo: lo, Hi: lo + float64(1+random.IntN(300))}
		sums, counts := make([]float64, axis.Bins), make([]float64, axis.Bins)
		for v := math.Ceil(lo); v < axis.Hi; v++ {
			sums[axis.Bin(v)] += v
			counts[axis.Bin(v)]++
		}
		x, exposures := Bins(hist.Description{Axis: axis, Whole: true})
		for bin, n := range counts {
			if n > 0 && x[bin] != sums[bin]/n || exposures[bin] != n/max(1, (axis.Hi-lo)/float64(axis.Bins)) {
				t.Fatalf("%+v: bin %d holds %v numbers that sum to %v, got x %v and exposure %v", axis, bin, n, sums[bin], x[bin], exposures[bin])
			}
		}
	}
}

func BenchmarkFit(b *testing.B) {
	for _, d := range definitions {
		for _, objective := range []Objective{ChiSquare, Poisson} {
			b.Run(string(d.name)+"/"+string(objective), func(b *testing.B) {
				f, _ := New(Options{Model: d.name, Objective: objective})
				load, c := curves(d.name, objective, 1000), Curve{}
				b.SetBytes(8 * 97)
				b.ReportAllocs()
				for pixel := 0; b.Loop(); pixel++ {
					load(pixel, &c)
					_, _ = f.Fit(c)
				}
			})
		}
	}
}

func TestUnknownStatusHasAName(t *testing.T) {
	if got := Status(99).String(); got != "status 99" {
		t.Errorf("got %q", got)
	}
}

func TestBoundsChooseTheLowerPeak(t *testing.T) {
	var c Curve
	for x := -100.0; x < 500; x += 6 {
		c.X, c.Y = append(c.X, x), append(c.Y, 5000*math.Exp(-x*x/288)+130*math.Exp(-(x-340)*(x-340)/392))
	}
	r := mustFit(Options{Model: Gaussian, Bounds: map[string]Range{"mu": {Lo: 200, Hi: math.Inf(1)}}}, c)
	if r.Status != Converged || math.Abs(r.Values[1]-340) > 1 {
		t.Errorf("got %+v", r)
	}
}
