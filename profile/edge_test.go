package profile_test

import (
	"math"
	"testing"

	"github.com/sluice-xray/sluice/profile"
)

func gaussianMTF(sigma float64) func(float64) float64 {
	return func(f float64) float64 { return math.Exp(-2 * squared(math.Pi*f*sigma)) }
}

func TestAnEdgeGivesTheMTFOfItsBlur(t *testing.T) {
	normal := func(sigma float64) func(*scene) float64 {
		return func(s *scene) float64 { return sigma * s.NormFloat64() }
	}
	for name, c := range map[string]struct {
		degrees, curvature, dark float64
		blur                     func(*scene) float64
		mtf                      func(float64) float64
		light                    func(along, across float64) float64
	}{
		"sharp":                 {degrees: 5, blur: normal(0.04), mtf: gaussianMTF(0.04)},
		"falling, by a column":  {degrees: 93, curvature: 0.004, blur: normal(0.3), mtf: gaussianMTF(0.3)},
		"diagonal, half as dim": {degrees: 225, dark: 0.5, blur: normal(0.6), mtf: gaussianMTF(0.6)},
		"uneven": {degrees: -4, dark: 0.1, blur: normal(0.4), mtf: gaussianMTF(0.4), light: func(along, across float64) float64 {
			return (0.7 + along/200) * (0.7 + across/30)
		}},
		"whole pixels": {degrees: 5, blur: func(s *scene) float64 { return s.between(-0.5, 0.5) }, mtf: func(f float64) float64 {
			return math.Abs(math.Sin(math.Pi*f+1e-9) / (math.Pi*f + 1e-9))
		}},
		"core and tail": {degrees: 5, blur: func(s *scene) float64 { return s.NormFloat64() * [...]float64{0.03, 0.03, 0.03, 0.5}[s.IntN(4)] },
			mtf: func(f float64) float64 { return 0.75*gaussianMTF(0.03)(f) + 0.25*gaussianMTF(0.5)(f) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(c.degrees, c.curvature)
			s.edge(1000000, c.dark, func() float64 { return c.blur(s) }, c.light)
			// The band's own borders are edges too.
			p := s.measure(t, profile.Options{Of: profile.Edge, Regions: s.band(t, 7)})
			for i := 0; p.Frequencies[i] <= 2; i += 10 {
				near(t, "the MTF", p.MTF[i], c.mtf(p.Frequencies[i]), max(0.02, min(2.5*p.MTFErrors[i], 0.06)))
			}
			near(t, "the MTF at MTF50", c.mtf(*p.MTF50), 0.5, 0.06)
			near(t, "the dark side", p.DarkShare, c.dark, 0.02)
			near(t, "the position", p.Position, side/2, 0.06)
			var area, misfit float64
			for i, height := range p.LSF {
				area += height * p.Bins.Width
				misfit += squared((p.ESF[i]-p.FittedESF[i])/p.ESFErrors[i]) / float64(len(p.LSF))
			}
			if near(t, "the LSF's area", area, 1, 0.001); misfit > 1.3 || len(p.Warnings) > 0 {
				t.Errorf("the ESF has a χ² of %v, and the warnings are %v", misfit, p.Warnings)
			}
		})
	}
}

func TestAnAlignedEdgeIsMeasuredWithAWarning(t *testing.T) {
	s := newScene(0, 0)
	p := s.edge(400000, 0, s.normal(0, 0.3), nil).measure(t, profile.Options{Of: profile.Edge, Regions: s.band(t, 7)})
	near(t, "the 10% to 90% width", p.Rise, 0.3*2.563, 0.03)
	near(t, "the FWHM", p.FWHM, 0.3*2.3548, 0.03)
	if len(p.Warnings) != 1 {
		t.Errorf("the warnings are %v", p.Warnings)
	}
}

func TestASensorsTailsCountThoughALitDarkSideHidesThem(t *testing.T) {
	const runs, scale = 6, 0.04 // of errors with an exponential tail
	var bias [2]float64
	for run := range runs {
		s := newScene(3+float64(run)/2, 0)
		s.edge(6000*16, 0.1, func() float64 { return scale * (s.ExpFloat64() - s.ExpFloat64()) }, nil)
		p := s.measure(t, profile.Options{Of: profile.Edge, Regions: s.band(t, 7)})
		for i, f := range [...]float64{1, 2} {
			bias[i] += (p.MTF[100*(i+1)] - 1/(1+squared(2*math.Pi*f*scale))) / runs
		}
	}
	near(t, "the mean error at 1 cycle per pixel", bias[0], 0, 0.015)
	near(t, "the mean error at 2 cycles per pixel", bias[1], 0, 0.03)
}

func squared(x float64) float64 { return x * x }
