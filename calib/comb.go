package calib

import (
	"math"
	"math/cmplx"

	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/robust"
)

// Whole values less a steady pedestal lie 1 ADU apart. In narrower bins a
// spectrum is thus a comb, and each tooth would pass for a peak.

// widestComb is the widest bin that tells which tooth it holds.
const widestComb = 0.6

// beating reports whether the bins hold unequal numbers of teeth, if there are any,
// which moves a peak by about half an ADU.
func (s *spectra) beating() bool {
	return s.Quantity != hist.Sums && !s.Whole && s.step > widestComb && s.step < 3 && math.Abs(s.step-math.Round(s.step)) > 1e-3
}

// wave returns the share of a pixel's spectrum that repeats with a period, and its phase.
func (s *spectra) wave(pixel int, period float64) complex128 {
	var sum complex128
	total := 0.0
	for bin, count := range s.spectrum(pixel) {
		if count > 0 {
			sum, total = sum+cmplx.Rect(float64(count), 2*math.Pi*s.x[bin]/period), total+float64(count)
		}
	}
	return sum / complex(total, 0)
}

// combed tells teeth from one narrow peak, which repeats with longer periods too.
func (s *spectra) combed() bool {
	if s.Quantity == hist.Sums || s.Whole || s.step > widestComb {
		return false
	}
	var excess []float64
	for _, pixel := range s.some(64) {
		excess = append(excess, cmplx.Abs(s.wave(pixel, 1))-cmplx.Abs(s.wave(pixel, 2)))
	}
	return robust.Median(excess) > 0.1
}

// uncombed returns the spectra with a bin for each tooth, if they are combs.
func (s *spectra) uncombed() (*spectra, error) {
	// Teeth that the range may cut are left out.
	first, last := math.Ceil(s.Lo+0.5), math.Floor(s.Hi-0.5)
	if last <= first || !s.combed() {
		return s, nil
	}
	h, err := hist.New(s.Shape, hist.Axis{Bins: int(last-first) + 1, Lo: first, Hi: last + 1}, s.Quantity)
	if err != nil {
		return nil, err
	}
	h.Whole, h.Totals = true, s.Totals
	teeth := newSpectra(h, s.threads)
	for pixel := range teeth.zero {
		shift := cmplx.Phase(s.wave(pixel, 1)) / (2 * math.Pi)
		teeth.zero[pixel] = -shift
		for bin, count := range s.spectrum(pixel) {
			if tooth := math.Round(s.x[bin] - shift); tooth >= first && tooth <= last {
				h.Spectrum(pixel)[int(tooth-first)] += count
			}
		}
	}
	return teeth, nil
}
