package peaks

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

// density is the expected counts in each unit of x.
type density func(x float64) float64

func line(counts, position, sigma float64) density {
	return func(x float64) float64 {
		return counts * math.Exp(-(x-position)*(x-position)/(2*sigma*sigma)) / (sigma * math.Sqrt(2*math.Pi))
	}
}

func flat(level float64) density { return func(float64) float64 { return level } }

func falling(level, length float64) density {
	return func(x float64) float64 { return level * math.Exp(-x/length) }
}

// plateau ends at a position, or starts there if sigma is negative.
func plateau(level, position, sigma float64) density {
	return func(x float64) float64 { return level * math.Erfc((x-position)/(sigma*math.Sqrt2)) / 2 }
}

func times(a, b density) density { return func(x float64) float64 { return a(x) * b(x) } }

// tail is a line whose values lose an exponentially distributed amount.
func tail(counts, position, sigma, length float64) density {
	return func(x float64) float64 {
		return counts / (2 * length) * math.Exp(min(50, (x-position)/length)+sigma*sigma/(2*length*length)) * math.Erfc(((x-position)/sigma+sigma/length)/math.Sqrt2)
	}
}

// expect integrates densities over bins of width 1 from 0.
func expect(bins int, parts ...density) []float64 {
	const points = 32
	counts := make([]float64, bins)
	for i := range bins * points {
		for _, part := range parts {
			counts[i/points] += part((float64(i)+0.5)/points) / points
		}
	}
	return counts
}

func draw(seed int, expected []float64) []float64 {
	random, counts := rand.New(rand.NewPCG(uint64(seed), 1)), make([]float64, len(expected))
	for i, mean := range expected {
		if mean > 200 {
			counts[i] = math.Round(mean + math.Sqrt(mean)*random.NormFloat64())
			continue
		}
		for time := random.ExpFloat64(); time < mean; time += random.ExpFloat64() {
			counts[i]++
		}
	}
	return counts
}

func find(counts []float64) []Peak { return Find(counts, 0, float64(len(counts)), Options{}) }

type truth struct{ position, sigma float64 }

func TestPeaksAreFoundWithTrueErrors(t *testing.T) {
	copper := func(counts, sigma float64) []float64 {
		return expect(1000, line(0.88*counts, 296, sigma), line(0.12*counts, 327.5, sigma), plateau(counts/3000, 296, sigma))
	}
	for _, c := range []struct {
		name     string
		expected []float64
		peaks    []truth
	}{
		{"100 counts", expect(1000, line(100, 400.3, 20)), []truth{{400.3, 20}}},
		{"10,000 counts", expect(1000, line(1e4, 400.3, 20)), []truth{{400.3, 20}}},
		{"1e11 counts", expect(1000, line(1e11, 400.3, 20), flat(1e6)), []truth{{400.3, 20}}},
		{"2 bins wide", expect(1000, line(1e4, 400.3, 0.85), flat(20)), []truth{{400.3, 0.85}}},
		{"200 bins wide", expect(1000, line(1e5, 500, 85), flat(20)), []truth{{500, 85}}},
		{"weak on a flat background", expect(1000, line(1200, 400, 10), flat(100)), []truth{{400, 10}}},
		{"on a falling background", expect(1000, line(2e4, 300, 10), falling(1e4, 150)), []truth{{300, 10}}},
		{"no maximum on a steep background", expect(1000, line(1e5, 300, 10), falling(1e7, 60)), []truth{{300, 10}}},
		{"cut above", expect(1000, line(1e5, 980, 20), flat(10)), []truth{{980, 20}}},
		{"cut below", expect(1000, line(1e5, 25, 20), flat(10)), []truth{{25, 20}}},
		{"single pixels", expect(1000, line(1e9, 50, 8), line(1e5, 700, 10), times(plateau(2000, 700, 10), plateau(1, 50, -8))), []truth{{50, 8}, {700, 10}}},
		{"K beta as a shoulder", copper(1e5, 15.5), []truth{{296, 15.5}, {327.5, 15.5}}},
		{"K beta as a shoulder, with many counts", copper(1e9, 15.5), []truth{{296, 15.5}, {327.5, 15.5}}},
		{"K beta resolved", copper(2e4, 6), []truth{{296, 6}, {327.5, 6}}},
		{"a doublet", expect(1000, line(2e4, 400, 10), line(2e4, 422, 10), flat(5)), []truth{{400, 10}, {422, 10}}},
		{"a line on a hump", expect(1000, line(1e4, 400, 3), line(1e6, 500, 80)), []truth{{400, 3}, {500, 80}}},
		{"a threshold and three elements", expect(1000, line(3e4, 300, 12), line(1e4, 380, 13), line(2e3, 700, 16), times(falling(60, 400), plateau(1, 40, -5))),
			[]truth{{300, 12}, {380, 13}, {700, 16}}},
		{"six in a row", expect(400, line(1e4, 100, 8), line(2e4, 135, 8), line(2e4, 170, 8), line(1e4, 205, 8), line(5e3, 240, 8), line(3e3, 275, 8)),
			[]truth{{100, 8}, {135, 8}, {170, 8}, {205, 8}, {240, 8}, {275, 8}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			const trials = 60
			sums, squares, right := make([][2]float64, len(c.peaks)), make([][2]float64, len(c.peaks)), 0.0
			for seed := range trials {
				found := find(draw(seed, c.expected))
				if len(found) != len(c.peaks) {
					continue
				}
				right++
				for i, p := range found {
					for j, pull := range []float64{(p.Position - c.peaks[i].position) / p.PositionError, (p.FWHM - fwhmPerSigma*c.peaks[i].sigma) / p.FWHMError} {
						sums[i][j], squares[i][j] = sums[i][j]+pull, squares[i][j]+pull*pull
					}
				}
			}
			if right < 0.95*trials {
				t.Errorf("%v of %d spectra gave %d peaks; the first gave %v", right, trials, len(c.peaks), find(draw(0, c.expected)))
			}
			for i := range c.peaks {
				for j, name := range []string{"position", "FWHM"} {
					mean, rms := sums[i][j]/right, math.Sqrt(squares[i][j]/right)
					if t.Logf("peak %d, %s: the pulls have a mean of %.2f and an rms of %.2f", i, name, mean, rms); !(math.Abs(mean) < 0.7 && rms > 0.55 && rms < 1.35) {
						t.Fail()
					}
				}
			}
		})
	}
}

func TestBackgroundsGiveNoPeak(t *testing.T) {
	for name, shape := range map[string]density{
		"flat":                     flat(1),
		"falling":                  falling(5, 150),
		"a power law":              func(x float64) float64 { return 100 / (x + 3) },
		"a plateau":                plateau(1, 600, 20),
		"stairs":                   func(x float64) float64 { return plateau(1, 300, 15)(x) + plateau(0.5, 420, 15)(x) + 0.1 },
		"a threshold":              times(falling(2, 300), plateau(1, 60, -10)),
		"a hard threshold":         times(falling(5, 100), plateau(1, 60, -0.01)),
		"a threshold with a hump":  times(func(x float64) float64 { return 1 + falling(3, 40)(x) }, plateau(1, 50, -10)),
		"a threshold that is cut":  times(func(x float64) float64 { return 1 + falling(2, 40)(x) }, plateau(1, 8, -10)),
		"a peak outside the range": line(1000, 1030, 30),
	} {
		for _, scale := range []float64{0.1, 3, 100, 1e4, 1e8} {
			expected, wrong := expect(1000, times(shape, flat(scale))), 0
			for seed := range 30 {
				if found := find(draw(seed, expected)); len(found) > 0 {
					if wrong++; wrong == 2 {
						t.Errorf("%s, times %g: found %v", name, scale, found)
					}
				}
			}
		}
	}
}

func TestShapesThatAreNotGaussian(t *testing.T) {
	for name, shape := range map[string]density{
		"a tail":     func(x float64) float64 { return line(0.75, 500, 10)(x) + tail(0.25, 500, 10, 20)(x) },
		"wings":      func(x float64) float64 { return line(0.7, 500, 10)(x) + line(0.3, 500, 22)(x) },
		"Lorentzian": func(x float64) float64 { return 10 / math.Pi / (100 + (x-500)*(x-500)) },
	} {
		top := bisect(480, 520, func(x float64) bool { return shape(x+1e-4) > shape(x) })
		high := func(x float64) bool { return shape(x) > shape(top)/2 }
		fwhm := bisect(top, 600, high) - bisect(top, 400, high)
		if name == "a tail" { // which counts as background
			top, fwhm = 500, 10*fwhmPerSigma
		}
		for _, counts := range []float64{1e4, 1e5, 1e7, 1e11} {
			expected, wrong := expect(1000, times(shape, flat(counts))), 0
			for seed := range 20 {
				found := find(draw(seed, expected))
				if len(found) != 1 || math.Abs(found[0].Position-top) > 3*found[0].PositionError+0.01*fwhm || math.Abs(found[0].FWHM-fwhm) > 3*found[0].FWHMError+0.08*fwhm {
					if wrong++; wrong == 3 {
						t.Errorf("%s of %g counts at %.2f with an FWHM of %.2f: found %v", name, counts, top, fwhm, found)
					}
				}
			}
		}
	}
}

func TestALineIsNotLostInItsPileUp(t *testing.T) {
	shape := expect(1000, line(0.6, 335, 15), line(0.08, 371, 15), line(0.07, 670, 18), times(plateau(2e-4, 335, 15), plateau(1, 30, -8)),
		times(times(falling(4e-3, 250), plateau(1, 335, -15)), plateau(1, 670, 18)))
	for _, counts := range []float64{300, 3e3, 3e4, 3e5, 3e7} {
		expected := make([]float64, len(shape))
		for i, share := range shape {
			expected[i] = counts * share
		}
		for seed := range 20 {
			if found := find(draw(seed, expected)); len(found) == 0 || math.Abs(found[0].Position-335) > 4*found[0].PositionError+1 {
				t.Errorf("%g counts, seed %d: found %v", counts, seed, found)
			}
		}
	}
}

func TestErrorsGrowWithTheMisfit(t *testing.T) {
	triangle := func(x float64) float64 { return max(0, 1e9*(1-math.Abs(x-500)/40)/40) }
	good, bad := find(draw(1, expect(1000, line(1e9, 500, 17)))), find(draw(1, expect(1000, triangle)))
	if len(good) != 1 || len(bad) != 1 || bad[0].FWHMError < 100*good[0].FWHMError || math.Abs(bad[0].FWHM-40) > 4*bad[0].FWHMError {
		t.Errorf("a Gaussian gave %v, and a triangle with an FWHM of 40 gave %v", good, bad)
	}
}

func TestCombs(t *testing.T) {
	// Entry i is the count of the whole number i.
	values := draw(1, expect(400, line(1e6, 200.5+0.3, 20), flat(100)))
	for _, bins := range []int{57, 290, 400, 630, 1000, 4000} {
		for _, whole := range []bool{true, false} {
			counts := make([]float64, bins)
			for value, count := range values {
				counts[value*bins/400] += count
			}
			found, slack := Find(counts, 0, 400, Options{Whole: whole}), 0.0
			if !whole {
				slack = 0.6
			}
			if len(found) != 1 || math.Abs(found[0].Position-200.3) > 3*found[0].PositionError+slack ||
				math.Abs(found[0].FWHM-20*fwhmPerSigma) > 3*found[0].FWHMError+slack || whole && found[0].PositionError > 0.04 {
				t.Errorf("%d bins, whole %v: found %v", bins, whole, found)
			}
		}
	}
}

func TestTheNoisePeakIsMarked(t *testing.T) {
	counts := draw(1, expect(1000, line(1e8, 50, 8), line(1e4, 700, 10), plateau(100, 700, 10)))
	for _, c := range []struct {
		lo    float64
		o     Options
		noise bool
	}{{-50, Options{}, true}, {4000, Options{Raw: true}, true}, {4000, Options{}, false}} {
		if found := Find(counts, c.lo, c.lo+1000, c.o); len(found) != 2 || found[0].Noise != c.noise || found[1].Noise {
			t.Errorf("from %v with %+v: found %v", c.lo, c.o, found)
		}
	}
}

func TestTheFitFollowsTheCounts(t *testing.T) {
	expected := expect(1000, line(1e7, 400, 10), line(1e6, 460, 10), plateau(1e4, 400, 10), flat(1000))
	found := find(draw(1, expected))
	if len(found) != 2 || math.Abs(found[0].Counts-1e7) > 4*found[0].CountsError {
		t.Fatalf("found %v", found)
	}
	for _, p := range found {
		for i, count := range p.Fit.Counts {
			if want := expected[p.Fit.First+i]; math.Abs(count/want-1) > 0.05 {
				t.Fatalf("bin %d: the fit has %v, and the truth %v", p.Fit.First+i, count, want)
			}
		}
	}
}

func TestMeasuredSpectrum(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(os.Getenv("SLUICE_TESTDATA"), "moench", "validation_tiers_cpu_spectrum.json"))
	if err != nil {
		t.Skip("SLUICE_TESTDATA has no MOENCH spectrum")
	}
	var s struct {
		Lo     float64 `json:"edge0"`
		Width  float64 `json:"bin_width"`
		Counts []float64
	}
	if err := json.Unmarshal(text, &s); err != nil {
		t.Fatal(err)
	}
	found := Find(s.Counts, s.Lo, s.Lo+s.Width*float64(len(s.Counts)), Options{})
	near := func(position, within float64) (n int) {
		for _, p := range found {
			if math.Abs(p.Position-position) < within {
				n++
			}
		}
		return n
	}
	// Copper's line, those of two and three photons, and nothing at the threshold.
	if near(1180, 12) != 1 || near(2360, 30) != 1 || near(3540, 50) != 1 || near(0, 1100) != 0 {
		t.Errorf("found %v", found)
	}
}

func TestOddSpectraGiveFiniteAndEqualAnswers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 1500 {
		counts := make([]float64, random.IntN(60))
		for i := range counts {
			counts[i] = []float64{0, 0, 0, 1, 30, 1e3, 1e12, 1e300, -5, math.NaN(), math.Inf(1)}[random.IntN(3+trial%9)] * float64(random.IntN(4))
		}
		hi, o := []float64{0, 0.3, 7, 100, 1e300}[trial%5], Options{Whole: trial%2 == 0}
		found := Find(counts, 0, hi, o)
		if _, err := json.Marshal(found); err != nil || !reflect.DeepEqual(found, Find(counts, 0, hi, o)) {
			t.Fatalf("%v gave %v: %v", counts, found, err)
		}
	}
}

func TestAPeakInOneBin(t *testing.T) {
	counts := make([]float64, 100)
	counts[40] = 5000
	if found := find(counts); len(found) != 1 || math.Abs(found[0].Position-40.5) > 0.1 || found[0].FWHM > 1 || found[0].FWHMError < found[0].FWHM/2 {
		t.Errorf("found %v", found)
	}
}

func TestText(t *testing.T) {
	p := Peak{Position: 8.04812, PositionError: 0.0021, FWHM: 0.95, FWHMError: 0.012, Counts: 51234.2}
	if got, want := p.Text("keV"), "8.0481 ± 0.0021 keV, FWHM 0.950 ± 0.012 keV, 51234 counts"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkFind(b *testing.B) {
	counts := draw(1, expect(1000, line(88e3, 296, 15.5), line(12e3, 327.5, 15.5), line(3e3, 592, 22), times(plateau(25, 592, 22), plateau(1, 30, -8))))
	for b.Loop() {
		find(counts)
	}
}
