package calib

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/hist"
)

// Kβ lies a tenth above Kα. Where the noise merges the two, it moves the fit of a
// single peak by up to 1.5%. One pixel has too few photons to show it, but all
// together do. So they are fitted as one curve, and all move by the same share.

// convincing is the fall in χ² that makes a measured Kβ replace the expected one.
const convincing = 6

// mostKBeta bounds the Kβ photons for each Kα photon.
const mostKBeta = 0.3

// withoutKBeta returns a line's fits as they would be for Kα alone.
func (s *spectra) withoutKBeta(f *fitted, energy float64, all []float64) (*fitted, error) {
	e, found := emitterOf(energy)
	ratio := e.beta / e.alpha
	// Another line in this stretch would pass for Kβ, or is it.
	if !found || slices.ContainsFunc(all, func(other float64) bool { return other > energy && other < 1.1*ratio*energy }) {
		return f, nil
	}
	curve := s.pooled(f, ratio)
	var fits [3]fit.Result
	for i, share := range []float64{0, e.share, math.NaN()} {
		fitter, err := fit.New(s.kBetaOptions(ratio, share))
		if err != nil {
			return nil, err
		}
		if fits[i], err = fitter.Fit(curve); err != nil {
			return nil, err
		}
	}
	none, expected, measured := fits[0], fits[1], fits[2]
	chosen := expected
	if !expected.Status.OK() || measured.Cost < expected.Cost-convincing {
		chosen = measured
	}
	mu, sigma, plateau, share := chosen.Values[2], chosen.Values[3], chosen.Values[5], chosen.Values[7]
	// The element's share need only fit better than none. The costs of fits that failed are NaN.
	seen := expected.Cost < none.Cost-1 || measured.Cost < none.Cost-convincing
	if !(share > leastKBeta) || !seen && energy != e.alpha {
		return f, nil
	}
	alone := *f
	alone.position, alone.sigma, alone.share, alone.kBeta = mu, sigma, plateau, share
	alone.positions = slices.Clone(f.positions)
	for pixel := range alone.positions {
		alone.positions[pixel] *= mu / f.position
	}
	return &alone, nil
}

// leastKBeta is too little to move a peak.
const leastKBeta = 0.015

// kBetaOptions fixes Kβ's share, unless that is NaN.
func (s *spectra) kBetaOptions(ratio, share float64) fit.Options {
	o := (&search{spectra: s}).options()
	o.Model, o.Objective, o.Fixed["kb_mean"] = fit.GaussianChargeSharingKb, fit.ChiSquare, ratio
	if math.IsNaN(share) {
		o.Bounds["kb_frac"] = fit.Range{Lo: 0, Hi: mostKBeta}
	} else {
		o.Fixed["kb_frac"] = share
	}
	// The charge of other photons gives sums a tail that falls.
	if s.Quantity == hist.Sums {
		delete(o.Fixed, "p1")
		delete(o.Bounds, "p0")
	}
	return o
}

// pooled adds up the spectra around a line, scaled so that all have it at the median position.
func (s *spectra) pooled(f *fitted, ratio float64) (c fit.Curve) {
	const mostPixels, pointsPerSigma = 8192, 8
	lo, hi := (&search{spectra: s}).window(f.position, f.sigma, 0)
	hi += (ratio - 1) * f.position
	// A point stands at the mean of its bins, so pooling adds next to no blur.
	type point struct{ moment, count, exposure float64 }
	points := make([]point, int(pointsPerSigma*(hi-lo)/f.sigma)+1)
	for _, pixel := range s.some(mostPixels) {
		if !(f.positions[pixel] > 0) || s.leaks(pixel) {
			continue
		}
		zero, scale, photons := s.zero[pixel], f.positions[pixel]/f.position, 0.0
		first, end := s.bin(zero+lo*scale), s.bin(zero+hi*scale)+1
		counts := s.spectrum(pixel)[first:end]
		for _, count := range counts {
			photons += float64(count)
		}
		for i, count := range counts {
			if x := (s.x[first+i] - zero) / scale; x >= lo && x < hi {
				p, exposure := &points[int(pointsPerSigma*(x-lo)/f.sigma)], photons*s.exposures[first+i]/scale
				*p = point{p.moment + exposure*x, p.count + float64(count), p.exposure + exposure}
			}
		}
	}
	for _, p := range points {
		c.X, c.Y = append(c.X, p.moment/p.exposure), append(c.Y, p.count)
		c.Exposures, c.Errors = append(c.Exposures, p.exposure), append(c.Errors, math.Sqrt(p.count+1))
	}
	height := s.step / f.sigma / math.Sqrt(2*math.Pi)
	c.Start = []float64{height / 50, 0, f.position, f.sigma, height, max(f.share, 0), ratio, 0.1}
	return c
}
