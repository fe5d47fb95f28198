package calib

import (
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/hist"
)

// A single pixel misses a little of most photons' charge, which a flat plateau
// does not describe: the fitted peak lies too low. So the same fit is made to
// the spectrum of a Gaussian cloud, chosen to give the same plateau and width,
// and what it lacks there is added to all positions.

// Clouds are in pixels. Beyond widestCloud no photon leaves its whole charge in one.
const wideCloud, widestCloud = 0.15, 0.24

// widestLine is the most σ beyond the noise, as a share of a line's position.
const widestLine = 0.1

func (s *spectra) undoSharing(p *Peaks, f *fitted) error {
	tooWide := fmt.Errorf("%w holds whole photons: the pixels share too much charge; calibrate from clusters", ErrNoPeak)
	// A hump of shared charge is far wider than a line.
	if s.unbinned(f.sigma) > math.Hypot(s.noise, widestLine*f.position) {
		return tooWide
	}
	search := &search{spectra: s}
	fitter, err := fit.New(search.options())
	if err != nil {
		return err
	}
	lo, hi, seen := 0.0, widestCloud, 1.0
	for range 10 {
		p.Cloud = (lo + hi) / 2
		charges, noise := collected(p.Cloud), s.unbinned(f.sigma)
		var r fit.Result
		for range 4 {
			if r, err = fitter.Fit(search.ideal(charges, f.position/seen, noise, f)); err != nil {
				return err
			} else if !r.Status.OK() {
				break
			}
			seen, noise = seen*r.Values[2]/f.position, noise*s.unbinned(f.sigma)/s.unbinned(r.Values[3])
		}
		if r.Values[5] < f.share {
			lo = p.Cloud
		} else {
			hi = p.Cloud
		}
	}
	if hi == widestCloud {
		return tooWide
	}
	p.Lift = 1/seen - 1
	if p.Cloud > wideCloud {
		p.warnf("the pixels share much charge, so the gains were raised by %.1f%%, and may be too low by as much again; calibrate from clusters to be sure", 100*p.Lift)
	}
	// The loss goes with the peak's width, and so is about as many ADU at every energy.
	for _, line := range p.Lines {
		for pixel := range line.Position {
			line.Position[pixel] += p.Lift * f.positions[pixel]
		}
	}
	return nil
}

const chargeBins = 2000

// collected returns how often a pixel collects each share of a photon's
// charge, for photons that land evenly on it and up to half a pixel beside it.
func collected(cloud float64) []float64 {
	var shares [512]float64
	for i := range shares {
		x := (float64(i)+0.5)/float64(len(shares)) - 0.5
		shares[i] = (math.Erf(x/cloud/math.Sqrt2) + math.Erf((1-x)/cloud/math.Sqrt2)) / 2
	}
	charges := make([]float64, chargeBins+1)
	for _, across := range shares {
		for _, down := range shares {
			charges[int(across*down*chargeBins+0.5)]++
		}
	}
	return charges
}

// ideal returns the spectrum of such photons around a fitted peak, in bins that overlap.
func (s *search) ideal(charges []float64, whole, noise float64, f *fitted) (c fit.Curve) {
	const points = 45
	lo, hi := s.window(f.position, f.sigma, 0)
	if s.Quantity != hist.Raw {
		lo = max(lo, s.x[0]+s.step/2)
	}
	lo, hi, half := lo-s.step/2, hi+s.step/2, s.step/2/noise/math.Sqrt2
	for i := range points {
		x, y := lo+(hi-lo)*(float64(i)+0.5)/points, 0.0
		for bin, count := range charges {
			if z := (x - whole*float64(bin)/chargeBins) / noise / math.Sqrt2; math.Abs(z) < half+4 {
				y += count * (math.Erf(z+half) - math.Erf(z-half))
			}
		}
		c.X, c.Y = append(c.X, x), append(c.Y, y)
	}
	return c
}
