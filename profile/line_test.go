package profile_test

import (
	"errors"
	"fmt"
	"image"
	"math"
	"reflect"
	"testing"

	"github.com/sluice-xray/sluice/profile"
	"github.com/sluice-xray/sluice/region"
)

const sigma, fwhm = 0.12, 0.12 * 2.3548

func TestALineIsFoundAtAnyAngle(t *testing.T) {
	for degrees, want := range map[float64]struct {
		along           string
		tilt, curvature float64
	}{0: {"x", 0, 0.003}, 3: {"x", 3, 0.003}, -30: {"x", -30, 0.003}, 44: {"x", 44, 0.003}, 47: {"y", 43, -0.003}, 90: {"y", 0, -0.003}, 95: {"y", -5, -0.003}} {
		t.Run(fmt.Sprint(degrees), func(t *testing.T) {
			s := newScene(degrees, 0.003)
			p := s.line(10000, s.normal(0, sigma)).flat(10000).measure(t, profile.Options{})
			if p.Along != want.along || len(p.Peaks) != 1 || len(p.Ridge) < 16 {
				t.Fatalf("it runs along %s, with the peaks %v and %d points", p.Along, p.Peaks, len(p.Ridge))
			}
			near(t, "the FWHM", p.FWHM, fwhm, 0.012)
			near(t, "the position", p.Position, side/2, 4*p.PositionError)
			near(t, "the tilt", p.Tilt, want.tilt, 0.04)
			near(t, "the curvature", p.Curvature, want.curvature, 1e-4)
		})
	}
}

func TestALineIsFoundInHardLight(t *testing.T) {
	narrow := func(s *scene, photons int) *scene { return s.line(photons, s.normal(0, sigma)) }
	for name, draw := range map[string]func(*scene){
		"few photons": func(s *scene) { narrow(s, 150).flat(300) },
		"mostly even": func(s *scene) { narrow(s, 4000).flat(400000) },
		"bent":        func(s *scene) { s.degrees, s.curvature = 0, 0.01; narrow(s, 2000).flat(5000) },
		"hot spots": func(s *scene) {
			narrow(s, 1500).flat(2000).spot(30000, 20.5, 70.5, 0.1).spot(9000, 70, 50, 0.4).spot(9000, 60, 20, 2)
		},
		"short": func(s *scene) {
			for range 1500 {
				s.addAt(s.between(-8, 12), sigma*s.NormFloat64())
			}
			s.flat(30000)
		},
		"among stronger, wider lines": func(s *scene) {
			narrow(s, 3000).line(1000, s.normal(0.8, sigma)).line(30000, s.normal(7, 0.8)).line(100000, s.normal(20, 4))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(4, 0.002)
			draw(s)
			p := s.measure(t, profile.Options{})
			near(t, "the FWHM", p.FWHM, fwhm, min(3*p.FWHMError+0.01, 0.05))
			near(t, "the position", p.Position, side/2, 0.05)
		})
	}
}

func TestTheFWHMIsThatOfTheLinesOwnShape(t *testing.T) {
	s := newScene(3, 0.001)
	for name, shape := range map[string]struct {
		fwhm float64
		draw func() float64
	}{
		"wide":       {2.3548 * 3, s.normal(0, 3)},
		"flat top":   {1, func() float64 { return s.between(-0.5, 0.5) }},
		"Lorentzian": {0.3, func() float64 { return 0.15 * math.Tan(math.Pi*s.between(-0.5, 0.5)) }},
		"triangle":   {0.5, func() float64 { return s.between(0, 0.5) - s.between(0, 0.5) }},
		// Solved from the two densities.
		"pedestal": {0.2681, func() float64 { return s.NormFloat64() * [...]float64{0.1, 0.5}[s.IntN(2)] }},
		"skewed":   {0.43, func() float64 { return 0.1*s.NormFloat64() + 0.3*s.ExpFloat64() }},
	} {
		s.batch.Reset()
		s.Rand = newScene(3, 0).Rand
		near(t, "the FWHM of "+name, s.line(50000, shape.draw).measure(t, profile.Options{}).FWHM, shape.fwhm, 0.05*shape.fwhm)
	}
}

func TestErrorsAreTheScatterBetweenRuns(t *testing.T) {
	const runs = 30
	var pulls [3]float64
	for i := range runs {
		s := newScene(2+float64(i)/10, 0.001)
		p := s.line(1000, s.normal(0, sigma)).flat(10000).measure(t, profile.Options{})
		for k, pull := range [...]float64{(p.FWHM - fwhm) / p.FWHMError, (p.Tilt - s.degrees) / p.TiltError, (p.Curvature - 0.001) / p.CurvatureError} {
			pulls[k] += pull * pull / runs
		}
	}
	for k, name := range [...]string{"FWHM", "tilt", "curvature"} {
		near(t, "the rms pull of the "+name, math.Sqrt(pulls[k]), 1, 0.35)
	}
}

func TestEvenLightGivesAnEvenSpectrumAlongASavedCurve(t *testing.T) {
	elastic := newScene(30, 0.004)
	curve := elastic.line(5000, elastic.normal(0, sigma)).measure(t, profile.Options{}).Curve
	parts, err := region.FromRectangles(sensor, image.Rect(0, 0, 40, side), image.Rect(60, 10, side, 70))
	if err != nil {
		t.Fatal(err)
	}
	even := newScene(0, 0).flat(500000)
	for _, regions := range []*region.Set{nil, parts} {
		p := even.measure(t, profile.Options{Curve: &curve, Bin: 1, Regions: regions})
		mean, chiSquare := p.Counts[len(p.Counts)/2], 0.0
		for i, count := range p.Counts {
			chiSquare += squared((count-mean)/p.Errors[i]) / float64(len(p.Counts))
		}
		if chiSquare > 4 || p.Spread != nil || len(p.Peaks) > 0 || p.Bins.Count < side {
			t.Errorf("χ² is %v in %d bins, with the line %v and the peaks %v", chiSquare, p.Bins.Count, p.Spread, p.Peaks)
		}
	}
}

func TestMorePhotonsThanTheSampleHoldsAllCountAndGiveOneAnswer(t *testing.T) {
	s := newScene(5, 0.001)
	s.line(200000, s.normal(0, sigma)).flat(2000000)
	p := s.measure(t, profile.Options{Bin: 2})
	near(t, "the FWHM in wide bins", p.FWHM, fwhm, 0.003)
	near(t, "the line's photons", p.Peaks[0].Photons, 200000, 2000)
	if !reflect.DeepEqual(p, s.measure(t, profile.Options{Bin: 2})) {
		t.Error("a second call differs")
	}
}

func TestOtherLightIsRefused(t *testing.T) {
	both := []profile.Feature{profile.Line, profile.Edge}
	for name, light := range map[string]struct {
		not  []profile.Feature
		draw func(*scene)
	}{
		"none":       {both, func(*scene) {}},
		"dim":        {both, func(s *scene) { s.flat(300) }},
		"even":       {both, func(s *scene) { s.flat(500000) }},
		"small spot": {both, func(s *scene) { s.flat(5000).spot(20000, 40, 50, 2) }},
		"beam":       {both, func(s *scene) { s.spot(20000, 48, 48, 10) }},
		"line":       {both[1:], func(s *scene) { s.flat(10000).line(10000, s.normal(0, sigma)) }},
		"edge": {both[:1], func(s *scene) {
			for range 100000 {
				s.addAt(s.between(-side, side), s.between(0, side)+sigma*s.NormFloat64())
			}
		}},
		"ramp": {both, func(s *scene) {
			for range 200000 {
				s.add(side*math.Sqrt(s.Float64()), s.between(0, side))
			}
		}},
	} {
		s := newScene(4, 0)
		light.draw(s)
		for _, of := range light.not {
			if p, err := s.try(t, profile.Options{Of: of}); !errors.Is(err, profile.ErrNotFound) {
				t.Errorf("%s as %s gives %v, %v", name, of, p != nil, err)
			}
		}
	}
}
