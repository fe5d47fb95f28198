package calib

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/robust"
)

// fitted is a photon peak in every pixel.
type fitted struct {
	peaks           []peak
	positions       []float64 // above the noise peak
	position, sigma float64   // medians
	plateau         *float64  // that the fits were given
	share           float64   // the median plateau, as a share of the height
	kBeta           float64   // photons for each one of the line
	samples         []Sample
	rivals          []bump // other peaks that might be the line
}

// strongest returns the bumps, and the strongest of them or that nearest to a position above 0.
func (s *spectra) strongest(near float64) ([]bump, bump, error) {
	bumps := s.overview(func(int) float64 { return 1 })
	if len(bumps) == 0 {
		advice := "the range must reach well past it, with enough photons"
		if s.Quantity != hist.Sums {
			advice += "; small pixels share so much charge that only clusters show one"
		}
		return nil, bump{}, fmt.Errorf("%w stands out from %.6g to %.6g ADU: %s", ErrNoPeak, s.Lo, s.Hi, advice)
	}
	if near == 0 {
		return bumps, bumps[0], nil
	}
	b, found := nearest(bumps, near, 0.25)
	if !found {
		return nil, b, fmt.Errorf("%w lies near %.4g ADU; there are peaks at %s", ErrNoPeak, near, listed(bumps))
	}
	return bumps, b, nil
}

func (s *spectra) fitStrongest(ctx context.Context, near float64) (*fitted, error) {
	bumps, b, err := s.strongest(near)
	if err != nil {
		return nil, err
	}
	lo, hi := territory(b, bumps)
	_, lineAtHalf := nearest(bumps, b.position/2, 0.2)
	f, err := s.fitLine(ctx, b, !lineAtHalf, func(pixel int, _ []uint32) (float64, float64) { return s.zero[pixel] + lo, s.zero[pixel] + hi })
	if err == nil {
		f.rivals = rivals(b, bumps)
	}
	return f, err
}

// piledUp reports whether a pixel's gain is so low that its peak is that of two photons.
func (s *spectra) piledUp(pixel int, p peak) bool {
	half := (p.mu + s.zero[pixel]) / 2
	if !(p.mu-half > 8*p.sigma) {
		return false // one photon would be lost in the noise
	}
	counts := s.spectrum(pixel)
	_, own := s.tallest(counts, p.mu, p.mu, p.sigma)
	_, other := s.tallest(counts, half-p.sigma, half+p.sigma, p.sigma)
	return own > 0 && other > 3*own
}

func listed(bumps []bump) string {
	var positions []float64
	for _, b := range bumps {
		positions = append(positions, b.position)
	}
	return fmt.Sprintf("%.4g ADU", positions)
}

// Chance makes some fits pass, but barely: where the others are certain, such a one is false.
const likely, certain = 4, 5

func usualSignificance(peaks []peak) float64 {
	return medianOf(peaks, func(p peak) float64 { return p.significance })
}

func checkFits(b bump, found, pixels int, usual float64) error {
	if found == 0 || !(usual > likely) || 2*found < pixels && usual < certain {
		return fmt.Errorf("%w can be fitted in single pixels, although their sum has one at %.4g ADU: there are too few photons, or the range cuts it; %s",
			ErrNoPeak, b.position, photonAdvice)
	}
	return nil
}

// try fits the overview's pixels of a large sensor, since fits that fail are the slowest.
func (s *search) try(ctx context.Context, b bump, typical float64) error {
	if s.kept() < 4*overviewPixels {
		return nil
	}
	pixels, found := s.some(overviewPixels), 0
	peaks, err := s.run(ctx, len(pixels), func(i int) int { return pixels[i] }, typical)
	if err != nil {
		return err
	}
	for _, p := range peaks {
		if p.found() {
			found++
		}
	}
	return checkFits(b, found, len(peaks), usualSignificance(peaks))
}

// fitLine fits a bump in each pixel. Lowest says that no line lies at half its energy.
func (s *spectra) fitLine(ctx context.Context, b bump, lowest bool, within func(pixel int, counts []uint32) (lo, hi float64)) (*fitted, error) {
	search := &search{spectra: s, within: within}
	sigma, plateau, err := search.learn(ctx, max(b.sigma/2, s.step))
	if err != nil {
		return nil, err
	}
	if !math.IsNaN(plateau) {
		search.plateau = &plateau
	}
	if !s.tried {
		if err := search.try(ctx, b, sigma); err != nil {
			return nil, err
		}
		s.tried = true
	}
	f := &fitted{positions: unknown(s.Pixels()), plateau: search.plateau}
	if f.peaks, err = search.runAll(ctx, sigma); err != nil {
		return nil, err
	}
	found, usual := 0, usualSignificance(f.peaks)
	for pixel, p := range f.peaks {
		weak := p.significance < min(certain, usual/2.5) && !s.leaks(pixel)
		f.positions[pixel] = p.mu - s.zero[pixel]
		if weak || lowest && s.piledUp(pixel, p) {
			f.peaks[pixel], f.positions[pixel] = noPeak, math.NaN()
		} else if p.found() {
			found++
		}
	}
	if err := checkFits(b, found, s.kept(), usual); err != nil {
		return nil, err
	}
	dropGarbage(s.Shape)
	f.position, f.sigma = robust.Median(f.positions), medianOf(f.peaks, func(p peak) float64 { return p.sigma })
	f.share = medianOf(f.peaks, func(p peak) float64 { return p.plateau })
	dropGarbage(s.Shape)
	f.samples, err = search.samples(f, sigma)
	return f, err
}

// addLines fits the other lines beside the strongest, and fills in the Lines and Status of p.
// It returns the strongest without its Kβ.
func (s *spectra) addLines(ctx context.Context, p *Peaks, strongest *fitted, o Options) (alone *fitted, err error) {
	// With the gains divided out, lines that their spread had merged come apart.
	scale := func(pixel int) float64 { return strongest.positions[pixel] / strongest.position }
	anchor, bumps := 0, []bump{{}}
	if len(o.Energies) == 1 && o.Near == 0 && len(strongest.rivals) > 0 {
		p.warnf("the strongest peak, at %.4g ADU, is taken for %v keV, but there are strong ones at %s too; name every line, or say which peak is meant",
			strongest.position, o.Energies[0], listed(strongest.rivals))
	}
	if len(o.Energies) > 1 {
		all := s.overview(scale)
		anchor, bumps = assign(all, strongest.position, o)
		if bumps == nil {
			return nil, fmt.Errorf("%w pattern fits lines of %v keV; there are peaks at %s", ErrNoPeak, o.Energies, listed(all))
		}
	}
	for i, b := range bumps {
		f := strongest
		if i != anchor {
			slack := min(2*b.sigma, math.Abs(b.position-strongest.position)/3)
			if f, err = s.fitLine(ctx, b, false, func(pixel int, _ []uint32) (lo, hi float64) {
				middle := s.zero[pixel] + b.position*scale(pixel)
				return middle - slack, middle + slack
			}); err != nil {
				return nil, err
			}
		}
		if f, err = s.withoutKBeta(f, o.Energies[i], o.Energies); err != nil {
			return nil, err
		} else if i == anchor {
			alone = f
		}
		line := Line{Energy: o.Energies[i], KBeta: f.kBeta, Position: slices.Clone(f.positions), Errors: unknown(s.Pixels()), Width: s.unbinned(f.sigma), Samples: f.samples}
		for pixel, peak := range f.peaks {
			line.Errors[pixel] = peak.muError
			if !peak.found() {
				p.Status[pixel] = cmp.Or(p.Status[pixel], NoPhotonPeak)
			}
		}
		p.Lines = append(p.Lines, line)
		dropGarbage(s.Shape)
	}
	return alone, nil
}

// assign returns which line lies at a position, and a bump for each line.
func assign(bumps []bump, position float64, o Options) (anchor int, chosen []bump) {
	best := 0.0
	for candidate, own := range o.Energies {
		if o.Near > 0 && candidate > 0 {
			break
		}
		var matched []bump
		area := 0.0
		for _, energy := range o.Energies {
			if b, found := nearest(bumps, position*energy/own, 0.1); found && !slices.Contains(matched, b) {
				matched, area = append(matched, b), area+b.area
			}
		}
		if len(matched) == len(o.Energies) && area > best {
			anchor, chosen, best = candidate, matched, area
		}
	}
	return anchor, chosen
}

// samples fits the pixels with the lowest, the median and the highest position again.
func (s *search) samples(f *fitted, typical float64) (samples []Sample, err error) {
	lowest, median, highest := -1, -1, -1
	for pixel, position := range f.positions {
		if math.IsNaN(position) {
			continue
		}
		if lowest < 0 || position < f.positions[lowest] {
			lowest = pixel
		}
		if position >= f.position && (median < 0 || position < f.positions[median]) {
			median = pixel
		}
		if highest < 0 || position >= f.positions[highest] {
			highest = pixel
		}
	}
	fitter, err := s.newFitter()
	if err != nil {
		return nil, err
	}
	for _, pixel := range []int{lowest, median, highest} {
		p, err := fitter.fitPixel(pixel, typical)
		if err != nil {
			return nil, err
		}
		margin := (p.end - p.first) / 2
		first, end := max(p.first-margin, 0), min(p.end+margin, s.Bins)
		sample := Sample{X: pixel % s.Cols, Y: pixel / s.Cols, Lo: s.Edge(first), Hi: s.Edge(end), Model: unknown(end - first)}
		for _, count := range s.spectrum(pixel)[first:end] {
			sample.Counts = append(sample.Counts, float64(count))
		}
		for i, value := range fit.GaussianChargeSharing.Evaluate(s.x[p.first:p.end], p.values) {
			sample.Model[p.first-first+i] = value * s.exposures[p.first+i]
		}
		samples = append(samples, sample)
	}
	return samples, nil
}
