package calib

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/robust"
)

// A peak's σ in bins is at least narrowest, below which the bins cannot tell
// where it lies, and means something from resolved on.
const narrowest, resolved = 0.42, 0.5

// peak is one pixel's fit. All is NaN if that failed.
type peak struct {
	mu, sigma, muError float64
	plateau            float64 // as a share of the height
	significance       float64 // the height over its error
}

// peakFit is a peak with all that it takes to fit it again, or to draw it.
type peakFit struct {
	peak
	first, end int // the fitted bins
	values     [fit.MaxParameters]float64
}

var noPeak = peak{mu: math.NaN(), sigma: math.NaN(), muError: math.NaN(), plateau: math.NaN(), significance: math.NaN()}

func (p peak) found() bool { return !math.IsNaN(p.mu) }

// search finds one peak in each pixel.
type search struct {
	*spectra
	noise  bool // the peak is the noise's, not the photons'
	pinned bool // at 0
	// plateau, if set, is that of every pixel that does not leak, which steadies fits of few photons.
	plateau *float64
	// within returns the values among which a pixel's peak lies.
	within func(pixel int, counts []uint32) (lo, hi float64)
}

func noiseSearch(s *spectra, raw bool) *search {
	return &search{spectra: s, noise: true, within: func(_ int, counts []uint32) (lo, hi float64) {
		var counted int64
		for _, count := range counts {
			counted += int64(count)
		}
		// Without the noise peak, the tallest would be a photon's.
		if raw && 3*counted < s.Frames {
			return math.NaN(), math.NaN()
		}
		return s.Lo, s.Hi
	}}
}

func (s *search) options() fit.Options {
	positive := fit.Range{Lo: 0, Hi: math.Inf(1)}
	o := fit.Options{Model: fit.Gaussian, Objective: fit.Poisson, Bounds: map[string]fit.Range{"sigma": {Lo: narrowest * s.step, Hi: math.Inf(1)}}}
	if !s.noise {
		o.Model, o.Fixed = fit.GaussianChargeSharing, map[string]float64{"p1": 0}
		o.Bounds["p0"] = positive
		// In sums, a negative plateau is the charge that other photons add.
		if s.Quantity != hist.Sums {
			o.Bounds["C"] = positive
		}
		if s.plateau != nil {
			o.Fixed["C"] = *s.plateau
		}
	} else if s.pinned {
		o.Fixed = map[string]float64{"mu": 0}
	}
	return o
}

// window returns the values to fit around a peak. Shared charge lies to the
// right of the noise peak, and to the left of the photons'.
func (s *search) window(mu, sigma, zero float64) (lo, hi float64) {
	if s.noise {
		return mu - max(3*sigma, s.step), mu + max(2*sigma, s.step)
	}
	left := 4 * sigma
	if s.Quantity != hist.Sums {
		// The tail of the noise peak, which is far taller, would pass for plateau.
		left = min(left, max(mu-zero-4.5*cmp.Or(s.spectra.noise, sigma), 2*sigma))
	}
	return mu - max(left, 4*s.step), mu + max(3.5*sigma, 4*s.step)
}

// tallest returns the middle of the fullest stretch of about 2σ from lo to hi, and its counts per bin.
func (s *spectra) tallest(counts []uint32, lo, hi, sigma float64) (x, height float64) {
	side := int(sigma / (s.Edge(1) - s.Lo))
	first, last, best := s.bin(lo), s.bin(hi), -1.0
	var sum, exposure float64
	add := func(bin int, sign float64) {
		if bin >= max(first-side, 0) && bin < len(counts) {
			sum, exposure = sum+sign*float64(counts[bin]), exposure+sign*s.exposures[bin]
		}
	}
	for bin := first - 2*side; bin <= last; bin++ {
		add(bin+side, 1)
		add(bin-side-1, -1)
		if bin >= first && exposure > 0.1 && sum/exposure > best {
			x, best = s.x[bin], sum/exposure
		}
	}
	return x, best
}

// load sets up the fit of a pixel's peak, from an earlier one if there is one.
func (s *search) load(c *fit.Curve, pixel int, counts []uint32, p *peakFit, typical float64) {
	c.X, c.Y, c.Exposures, c.Start = nil, c.Y[:0], nil, nil
	lo, hi := s.within(pixel, counts)
	if !(lo < s.Hi && hi > s.Lo) {
		return
	}
	sigma := typical
	if !p.found() {
		mu, height := s.tallest(counts, lo, hi, typical)
		p.mu, p.values = mu, [fit.MaxParameters]float64{height / 50, 0, mu, typical, height, 0.1}
		if s.noise {
			p.values = [fit.MaxParameters]float64{height, mu, typical}
		}
	} else if s.noise {
		sigma = p.sigma
	}
	lo, hi = s.window(p.mu, sigma, s.zero[pixel])
	p.first, p.end = s.bin(lo), s.bin(hi)+1
	for _, count := range counts[p.first:p.end] {
		c.Y = append(c.Y, float64(count))
	}
	c.X, c.Exposures, c.Start = s.x[p.first:p.end], s.exposures[p.first:p.end], p.values[:6]
	if s.noise {
		c.Start = p.values[:3]
	}
}

// accept takes a fit if it shows a peak beyond doubt, and where it should be.
func (s *search) accept(r *fit.Result, pixel int, counts []uint32, p *peakFit, typical float64) {
	height, mu := 4, 2
	if s.noise {
		height, mu = 0, 1
	}
	p.values, p.mu, p.sigma, p.muError, p.plateau = r.Values, r.Values[mu], r.Values[mu+1], r.Errors[mu], r.Values[5]
	p.significance = r.Values[height] / r.Errors[height]
	lo, hi := s.within(pixel, counts)
	good := r.Status.OK() && p.significance > 3 && p.mu > lo-typical && p.mu < hi+typical
	if s.noise {
		// Subtracted values have their noise peak at 0, even if the range cuts it.
		good = good && (s.Quantity != hist.Raw || p.mu-p.sigma > s.Lo) && p.mu+p.sigma < s.Hi
	} else {
		margin := 1.5 * max(p.sigma, typical)
		good = good && p.mu-margin > s.Lo && p.mu+margin < s.Hi &&
			p.sigma < 2*noisyFactor*typical && p.muError < typical && p.plateau < 2
	}
	if !good {
		*p = peakFit{peak: noPeak}
	}
}

// fitter fits a search's pixels on one thread.
type fitter struct {
	*search
	spectrum     reader
	usual, leaky *fit.Fitter
	curve        fit.Curve
	fit          peakFit
}

func (s *search) newFitter() (f *fitter, err error) {
	f = &fitter{search: s, spectrum: s.newReader()}
	if f.usual, err = fit.New(s.options()); err != nil {
		return nil, err
	}
	free := *s
	free.plateau = nil
	f.leaky, err = fit.New(free.options())
	return f, err
}

// fitPixel fits twice: the second window is centred on the first fit or, since a
// wide peak looks flat in a narrow window, is wider where that failed.
func (f *fitter) fitPixel(pixel int, typical float64) (peakFit, error) {
	counts, model, p := f.spectrum(pixel), f.usual, &f.fit
	if f.leaks(pixel) {
		model = f.leaky
	}
	*p = peakFit{peak: noPeak}
	for _, widening := range [...]float64{1, 3} {
		sigma := typical
		if !p.found() {
			sigma *= widening
		}
		f.load(&f.curve, pixel, counts, p, sigma)
		r, err := model.Fit(f.curve)
		if err != nil {
			return *p, err
		}
		f.accept(&r, pixel, counts, p, typical)
	}
	return *p, nil
}

// run returns the peaks of n pixels, which have about a typical σ.
func (s *search) run(ctx context.Context, n int, pixelOf func(i int) int, typical float64) ([]peak, error) {
	const share = 64 // pixels that a thread takes at a time
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	peaks := make([]peak, n)
	var taken atomic.Int64
	var workers parallel.Group
	for range min(parallel.AllThreads(s.threads), n/share+1) {
		workers.Go(func() {
			f, err := s.newFitter()
			for end := 0; end < n && err == nil && ctx.Err() == nil; {
				end = int(taken.Add(share))
				for i := end - share; i < min(end, n) && err == nil; i++ {
					p := peakFit{peak: noPeak}
					if pixel := pixelOf(i); !math.IsNaN(s.zero[pixel]) {
						p, err = f.fitPixel(pixel, typical)
					}
					peaks[i] = p.peak
				}
			}
			if err != nil {
				stop(err)
			}
		})
	}
	workers.Wait()
	return peaks, context.Cause(ctx)
}

func (s *search) runAll(ctx context.Context, typical float64) ([]peak, error) {
	return s.run(ctx, s.Pixels(), func(pixel int) int { return pixel }, typical)
}

func medianOf(peaks []peak, value func(peak) float64) float64 {
	return robust.MedianOf(len(peaks), func(i int) float64 { return value(peaks[i]) })
}

// learn returns the typical σ and plateau of the peak in a few pixels, starting from a guess of σ.
func (s *search) learn(ctx context.Context, guess float64) (sigma, plateau float64, err error) {
	sigma = guess
	pixels := s.some(256)
	for range 8 {
		peaks, err := s.run(ctx, len(pixels), func(i int) int { return pixels[i] }, sigma)
		if err != nil {
			return 0, 0, err
		}
		next := medianOf(peaks, func(p peak) float64 { return p.sigma })
		plateau = medianOf(peaks, func(p peak) float64 { return p.plateau })
		if math.IsNaN(next) {
			next = 3 * sigma
		}
		if settled := math.Abs(next/sigma-1) < 0.03; settled || next > s.Hi-s.Lo {
			return next, plateau, nil
		}
		sigma = next
	}
	return sigma, plateau, nil
}
