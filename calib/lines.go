package calib

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/robust"
)

// fitted is a photon peak in every pixel.
type fitted struct {
	peaks           []peak
	positions       []float64 // above the noise peak
	position, sigma float64   // medians
}

func (f *fitted) drop(pixel int) { f.peaks[pixel], f.positions[pixel] = noPeak, math.NaN() }

// strongest returns the bumps, and the strongest of them or that nearest to a position above 0.
func (s *spectra) strongest(near float64) ([]bump, bump, error) {
	bumps := s.overview(func(int) float64 { return 1 })
	if len(bumps) == 0 {
		advice := "the range must reach well past it, with enough photons"
		if s.Quantity != hist.Sums {
			advice += "; small pixels share so much charge that only clusters show one"
		}
		return nil, bump{}, fmt.Errorf("%w stands out from %v to %v ADU: %s", ErrNoPeak, s.Lo, s.Hi, advice)
	}
	b, found := bumps[0], true
	if near > 0 {
		if b, found = nearest(bumps, near, 0.25); !found {
			return nil, b, fmt.Errorf("%w lies near %.4g ADU; there are peaks at %s", ErrNoPeak, near, listed(bumps))
		}
	}
	return bumps, b, nil
}

func (s *spectra) fitStrongest(ctx context.Context, near float64) (*fitted, error) {
	bumps, b, err := s.strongest(near)
	if err != nil {
		return nil, err
	}
	lo, hi := territory(b, bumps)
	f, err := s.fitLine(ctx, b, func(pixel int) (float64, float64) { return s.zero[pixel] + lo, s.zero[pixel] + hi })
	if _, lineAtHalf := nearest(bumps, b.position/2, 0.2); err == nil && !lineAtHalf && f.position > 16*f.sigma {
		s.dropPileUp(f)
	}
	return f, err
}

// dropPileUp fails the pixels of so low a gain that their peak is that of two photons.
func (s *spectra) dropPileUp(f *fitted) {
	for pixel, p := range f.peaks {
		if !p.found() {
			continue
		}
		half := p.mu - f.positions[pixel]/2
		_, own := s.tallest(s.Spectrum(pixel), p.mu, p.mu, f.sigma)
		if _, other := s.tallest(s.Spectrum(pixel), half-f.sigma, half+f.sigma, f.sigma); other > 3*own {
			f.drop(pixel)
		}
	}
}

func listed(bumps []bump) string {
	var positions []float64
	for _, b := range bumps {
		positions = append(positions, b.position)
	}
	return fmt.Sprintf("%.4g ADU", positions)
}

func (s *spectra) fitLine(ctx context.Context, b bump, within func(pixel int) (lo, hi float64)) (*fitted, error) {
	search := &search{spectra: s, within: within}
	sigma, err := search.width(ctx, max(b.sigma/2, s.step))
	if err != nil {
		return nil, err
	}
	pixels := s.some(s.Pixels())
	f := &fitted{positions: unknown(s.Pixels())}
	if f.peaks, err = search.run(ctx, pixels, sigma); err != nil {
		return nil, err
	}
	// Chance makes some fits pass, but barely: where the others are certain, such a one is false.
	const certain = 5
	found, usual := 0, medianOf(f.peaks, func(p peak) float64 { return p.significance })
	for pixel, p := range f.peaks {
		if f.positions[pixel] = p.mu - s.zero[pixel]; p.significance < min(certain, usual/2.5) {
			f.drop(pixel)
		} else if p.found() {
			found++
		}
	}
	if 2*found < len(pixels) && !(usual > certain) {
		return nil, fmt.Errorf("%w can be fitted in single pixels, although their sum has one at %.4g ADU: there are too few photons, or the range cuts it", ErrNoPeak, b.position)
	}
	f.position, f.sigma = robust.Median(f.positions), medianOf(f.peaks, func(p peak) float64 { return p.sigma })
	return f, nil
}

// addLines fits the other lines beside the strongest, and fills in the Lines and Status of p.
func (s *spectra) addLines(ctx context.Context, p *Peaks, strongest *fitted, o Options) error {
	// With the gains divided out, lines that their spread had merged come apart.
	scale := func(pixel int) float64 { return strongest.positions[pixel] / strongest.position }
	anchor, bumps := 0, []bump{{}}
	if len(o.Energies) > 1 {
		all := s.overview(scale)
		if anchor, bumps = assign(all, strongest.position, o); bumps == nil {
			return fmt.Errorf("%w pattern fits lines of %v keV; there are peaks at %s", ErrNoPeak, o.Energies, listed(all))
		}
	}
	for i, b := range bumps {
		f := strongest
		if i != anchor {
			var err error
			slack := min(2*b.sigma, math.Abs(b.position-strongest.position)/3)
			if f, err = s.fitLine(ctx, b, func(pixel int) (lo, hi float64) {
				middle := s.zero[pixel] + b.position*scale(pixel)
				return middle - slack, middle + slack
			}); err != nil {
				return err
			}
		}
		line := Line{Energy: o.Energies[i], Position: slices.Clone(f.positions), Errors: unknown(s.Pixels()), Width: s.unbinned(f.sigma), Samples: s.samples(f)}
		for pixel, peak := range f.peaks {
			if line.Errors[pixel] = peak.muError; !peak.found() {
				p.Status[pixel] = cmp.Or(p.Status[pixel], NoPhotonPeak)
			}
		}
		p.Lines = append(p.Lines, line)
	}
	return nil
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

func (s *spectra) samples(f *fitted) (samples []Sample) {
	pixels := slices.DeleteFunc(s.some(s.Pixels()), func(pixel int) bool { return !f.peaks[pixel].found() })
	slices.SortStableFunc(pixels, func(a, b int) int { return cmp.Compare(f.positions[a], f.positions[b]) })
	for _, pixel := range []int{pixels[0], pixels[len(pixels)/2], pixels[len(pixels)-1]} {
		p := f.peaks[pixel]
		margin := (p.end - p.first) / 2
		first, end := max(p.first-margin, 0), min(p.end+margin, s.Bins)
		sample := Sample{X: pixel % s.Cols, Y: pixel / s.Cols, Lo: s.Edge(first), Hi: s.Edge(end), Model: unknown(end - first)}
		for _, count := range s.Spectrum(pixel)[first:end] {
			sample.Counts = append(sample.Counts, float64(count))
		}
		for i, value := range fit.GaussianChargeSharing.Evaluate(s.x[p.first:p.end], p.values) {
			sample.Model[p.first-first+i] = value * s.exposures[p.first+i]
		}
		samples = append(samples, sample)
	}
	return samples
}
