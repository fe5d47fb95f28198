package eta_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
)

// expose draws Poisson counts around mean·response, or rounds that if random is nil.
func expose(random *rand.Rand, mean float64, response func(x, y float64) float64) eta.Image {
	m := eta.Image{Sensor: frame.Shape{Rows: 100, Cols: 120}, Zoom: 4}
	for i := range m.Shape().Pixels() {
		count := mean * response((float64(i%480)+0.5)/4, (float64(i/480)+0.5)/4)
		switch {
		case random != nil && count > 50:
			count += math.Sqrt(count) * random.NormFloat64()
		case random != nil:
			left := count - random.ExpFloat64()
			for count = 0; left > 0; count++ {
				left -= random.ExpFloat64()
			}
		}
		m.Counts = append(m.Counts, uint32(count+0.5))
	}
	return m
}

func TestCorrectionFollowsWhatTheFlatFieldCanShow(t *testing.T) {
	testenv.Long(t)
	random := rand.New(rand.NewPCG(3, 4))
	hash := func(x, y float64) float64 { return rand.New(rand.NewPCG(uint64(x)*7919, uint64(y))).NormFloat64() }
	hot := func(x, y float64) float64 {
		if int(x) == 50 && int(y) == 40 {
			return 2000
		}
		return 1
	}
	for _, c := range []struct {
		name          string
		perBin, error float64 // the flat field's photons, and the rms that may be left
		response      func(x, y float64) float64
	}{
		{"even", 0.08, 1e-4, func(_, _ float64) float64 { return 1 }},
		{"even, from 200 photons", 0.001, 1e-4, func(_, _ float64) float64 { return 1 }},
		{"a slope", 0.08, 0.06, func(x, _ float64) float64 { return 0.5 + x/120 }},
		{"a grid", 0.5, 0.02, func(x, _ float64) float64 { return 1 + 0.3*math.Cos(2*math.Pi*x+1) }},
		{"a hot pixel", 0.08, 0.02, hot},
		{"unequal pixels", 100, 0.03, func(x, y float64) float64 { return 1 + 0.15*hash(x, y) }},
		{"unequal bins", 5000, 0.02, func(x, y float64) float64 { return 1 + 0.1*hash(4*x, 4*y) }},
	} {
		image, _, err := expose(nil, 1e5, c.response).Corrected(expose(random, c.perBin, c.response))
		check(err)
		var sum, squares float64
		for _, v := range image {
			sum, squares = sum+float64(v), squares+float64(v)*float64(v)
		}
		n := float64(len(image))
		if left := math.Sqrt(math.Abs(squares*n/(sum*sum) - 1)); !(left <= c.error) || math.Abs(sum/n/1e5-1) > 0.05 {
			t.Errorf("%s: an rms of %.4f is left, around a mean of %.0f", c.name, left, sum/n)
		}
	}
}

func TestWhereTheFlatFieldIsDarkTheImageIsNaN(t *testing.T) {
	flat := expose(rand.New(rand.NewPCG(5, 6)), 20, func(x, y float64) float64 {
		if x >= 30 && x < 40 && y >= 20 && y < 25 {
			return 0
		}
		return 1
	})
	image, c, err := expose(nil, 100, func(_, _ float64) float64 { return 1 }).Corrected(flat)
	check(err)
	if c.BlindBins != 50*16 || c.BlindPhotons != 50*16*100 || !math.IsNaN(float64(image[90*480+140])) || math.Abs(float64(image[300*480+300])-100) > 5 {
		t.Errorf("%+v, with %v inside the dead block and %v far from it", c, image[90*480+140], image[300*480+300])
	}
}

func TestADeadPixelIsNaNEvenInAThinFlatField(t *testing.T) {
	dead := func(x, y float64) float64 {
		if int(x) == 30 && int(y) == 20 {
			return 0
		}
		return 1
	}
	image, c, err := expose(nil, 100, dead).Corrected(expose(rand.New(rand.NewPCG(11, 12)), 1.6, dead))
	check(err)
	if c.BlindBins != 16 || !math.IsNaN(float64(image[80*480+120])) {
		t.Errorf("%+v, with %v in the dead pixel", c, image[80*480+120])
	}
}

// With an energy window, photons near the edge lose charge and are left out.
func TestADarkRimLeavesNoBrightOneAndNoGrid(t *testing.T) {
	rim := func(x, y float64) float64 {
		if min(x, y, 120-x, 100-y) < 0.25 {
			return 0
		}
		return 1
	}
	for _, perBin := range []float64{1, 50} {
		image, c, err := expose(nil, 1000, rim).Corrected(expose(rand.New(rand.NewPCG(7, 8)), perBin, rim))
		check(err)
		middle := image[200*480+200]
		for i, value := range image {
			if want := middle * float32(rim((float64(i%480)+0.5)/4, (float64(i/480)+0.5)/4)); !(math.Abs(float64(value-want)) <= 5) {
				t.Fatalf("%v photons per bin: bin (%d, %d) is %v, not %v; %+v", perBin, i%480, i/480, value, want, c)
			}
		}
	}
}

// A hot pixel's false clusters share no charge, so they all land in its middle.
func TestAHotPixelOfTheFlatFieldAddsNoGridOrNoise(t *testing.T) {
	even := func(_, _ float64) float64 { return 1 }
	flat := expose(rand.New(rand.NewPCG(9, 10)), 1, even)
	flat.Counts[162*480+202] += 10_000
	image, c, err := expose(nil, 1000, even).Corrected(flat)
	check(err)
	if centre, corner := image[302*480+302], image[300*480+300]; c.PatternWeight+c.BinWeight != 0 || math.Abs(float64(centre-corner)) > 5 {
		t.Errorf("a pixel far away has %v in its middle and %v in its corner; %+v", centre, corner, c)
	}
}
