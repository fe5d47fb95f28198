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

// spectra is a histogram, with what is known of it so far.
type spectra struct {
	hist.Description
	spectrum     reader
	newReader    func() reader // for another thread
	x, exposures []float64
	step         float64 // between the bins that can hold counts
	threads      int
	zero         []float64 // of each pixel; NaN leaves the pixel out
	noise        float64   // the median σ of the noise peak, or 0
	tried        bool      // some pixels have shown that the photons suffice
	// leaks tells the pixels whose clusters lose charge, and so have a plateau of their own.
	leaks func(pixel int) bool
}

func newSpectra(h *hist.Histogram, threads int) *spectra {
	return readSpectra(h.Description, func() reader { return h.Spectrum }, threads)
}

func readSpectra(h hist.Description, newReader func() reader, threads int) *spectra {
	s := &spectra{Description: h, spectrum: newReader(), newReader: newReader, step: (h.Hi - h.Lo) / float64(h.Bins), threads: threads, zero: make([]float64, h.Pixels())}
	s.leaks = func(int) bool { return false }
	s.x, s.exposures = fit.Bins(h)
	if h.Whole {
		s.step = max(s.step, 1)
	}
	return s
}

// bin is Bin for any value: what lies outside goes to the nearest end.
func (s *spectra) bin(value float64) int { return s.Bin(min(max(value, s.Lo), s.Hi)) }

// unbinned takes from a fitted σ what the bins' width adds.
func (s *spectra) unbinned(sigma float64) float64 {
	blur := s.step * s.step
	if s.Whole {
		blur--
	}
	return math.Sqrt(max(sigma*sigma-blur/12, 0))
}

// leaveOutEmpty returns the pixels' first statuses.
func (s *spectra) leaveOutEmpty() []Status {
	statuses := make([]Status, s.Pixels())
	for pixel := range statuses {
		if !slices.ContainsFunc(s.spectrum(pixel), func(count uint32) bool { return count > 0 }) {
			statuses[pixel], s.zero[pixel] = Empty, math.NaN()
		}
	}
	return statuses
}

// some returns at most so many of the pixels that are not left out, from all over the sensor.
func (s *spectra) some(most int) []int {
	all, seen := s.kept(), 0
	count := min(most, all)
	pixels := make([]int, 0, count)
	for pixel, zero := range s.zero {
		if !math.IsNaN(zero) {
			if seen == len(pixels)*all/count {
				pixels = append(pixels, pixel)
			}
			seen++
		}
	}
	return pixels
}

// kept counts the pixels that are not left out.
func (s *spectra) kept() (count int) {
	for _, zero := range s.zero {
		if !math.IsNaN(zero) {
			count++
		}
	}
	return count
}

// Limits of the bins' width, as shares of the way from the noise to the photon peak.
const coarseBins, uselessBins = 0.045, 0.15

// How many σ from the noise peak a line shows enough of its plateau, and how many it needs to be fitted at all.
const leastClear, hidden = 8, 5.5

// FromSpectra finds the lines in each pixel's spectrum: of raw values, of
// pedestal-subtracted ones, or of cluster sums.
func FromSpectra(ctx context.Context, h *hist.Histogram, o Options) (*Peaks, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if err := checkMemory(h.Shape, noisePeakBytes, o); err != nil {
		return nil, err
	}
	s, err := newSpectra(h, o.Threads).uncombed()
	if err != nil {
		return nil, err
	}
	p := &Peaks{Shape: h.Shape, Status: s.leaveOutEmpty()}
	if !slices.Contains(p.Status, Good) {
		return nil, fmt.Errorf("%w: nothing was counted from %.6g to %.6g", ErrNoPeak, h.Lo, h.Hi)
	}
	if err := s.findZeros(ctx, p); err != nil {
		return nil, err
	}
	dropGarbage(s.Shape)
	strongest, err := s.fitStrongest(ctx, o.Near)
	if err != nil {
		return nil, err
	}
	switch share := s.step / strongest.position; {
	case share > uselessBins:
		return nil, fmt.Errorf("%w: bins of %.3g ADU are too wide to place one at %.4g ADU; use bins of at most %.2g", ErrNoPeak, s.step, strongest.position, strongest.position/50)
	case share > coarseBins:
		p.warnf("bins of %.3g ADU are wide for a peak at %.4g ADU, so gains may be off by %.1f%%; use bins of at most %.2g", s.step, strongest.position, 25*share, strongest.position/50)
	case s.beating() && strongest.position < 70:
		p.warnf("bins of %.3g ADU hold unequal numbers of whole values, so gains may be off by %.1f%%; use bins of 1 ADU", s.step, 50/strongest.position)
	}
	switch distance := strongest.position / cmp.Or(s.noise, strongest.sigma); {
	case h.Quantity == hist.Sums:
	case distance < hidden:
		return nil, fmt.Errorf("%w stands clear of the noise: the one at %.4g ADU is only %.1fσ above it; use a higher energy", ErrNoPeak, strongest.position, distance)
	case distance < leastClear:
		p.warnf("the peak is only %.1fσ above the noise, so gains may be too low by a few percent; use a higher energy", distance)
	}
	if strongest, err = s.addLines(ctx, p, strongest, o); err != nil {
		return nil, err
	}
	if zero, reach := robust.Median(s.zero), strongest.position+3*robust.Spread(strongest.positions); zero+reach+2*strongest.sigma > h.Hi {
		p.warnf("the range ends at %.5g, which cuts off the peaks of pixels with high gains; let it reach %.0f", h.Hi, zero+1.3*reach)
	}
	if p.NoiseSource == NoisePeak && s.quietShare() < leastQuiet {
		p.warnf("most frames leave charge in a pixel, which widens and shifts the noise peak, so gains may be off by 1%% and more; use a lower flux")
	}
	if p.Noise == nil {
		p.Noise, p.NoiseSource = unknown(s.Pixels()), PhotonWidth
		for pixel, peak := range strongest.peaks {
			p.Noise[pixel] = s.unbinned(peak.sigma)
		}
		p.warnf("the spectra do not show the noise peak's width, so the noise map holds the photon peak's, which is larger")
	}
	if h.Quantity == hist.Sums {
		p.warnf("a cluster's sum mixes in its neighbours' gains, which smooths this map; calibrate from the file of clusters to undo that")
		return p, nil
	}
	return p, s.undoSharing(p, strongest)
}

// leastQuiet is the share of values in the noise peak at about 0.7 photons for each pixel and frame.
const leastQuiet = 0.3

// quietShare returns how much of the typical pixel's spectrum lies in the noise peak.
func (s *spectra) quietShare() float64 {
	var shares []float64
	for _, pixel := range s.some(256) {
		var quiet, all float64
		for bin, count := range s.spectrum(pixel) {
			all += float64(count)
			if s.x[bin] < s.zero[pixel]+3*s.noise {
				quiet += float64(count)
			}
		}
		shares = append(shares, quiet/all)
	}
	return robust.Median(shares)
}

// findZeros fits the noise peaks, where they show.
func (s *spectra) findZeros(ctx context.Context, p *Peaks) error {
	raw := s.Quantity == hist.Raw
	if raw && s.Below > s.InRange {
		return fmt.Errorf("%w can be measured from the noise peak, since most raw values lie below %.6g; start the range lower, or subtract the pedestal", ErrNoPeak, s.Lo)
	}
	if !raw && (s.Quantity != hist.Subtracted || s.Lo > 0 || s.Hi <= 0) {
		return nil
	}
	search := noiseSearch(s, raw)
	typical, _, err := search.learn(ctx, 2*s.step)
	if err != nil {
		return err
	}
	if !raw && !(typical > resolved*s.step) {
		return nil
	}
	// Half a peak tells its width, but not its middle.
	search.pinned = !raw && s.Lo > -2*typical
	peaks, err := search.runAll(ctx, typical)
	if err != nil {
		return err
	}
	noise := unknown(s.Pixels())
	for pixel, peak := range peaks {
		noise[pixel] = s.unbinned(peak.sigma)
		if peak.found() && !search.pinned {
			s.zero[pixel] = peak.mu
		} else if raw && p.Status[pixel] == Good {
			s.zero[pixel], p.Status[pixel] = math.NaN(), NoNoisePeak
		}
	}
	if !slices.Contains(p.Status, Good) {
		return fmt.Errorf("%w can be measured from the noise peak, since no pixel shows one in bins of %.3g ADU; use narrower bins, or subtract the pedestal", ErrNoPeak, s.step)
	}
	if !raw && !s.isNoise(peaks) {
		return fmt.Errorf("%w can be measured from the noise peak, since these subtracted values have none although their range holds 0; if they are cluster sums, say so, or else start the range above 0", ErrNoPeak)
	}
	if typical > resolved*s.step {
		s.noise, p.Noise, p.NoiseSource = robust.Median(noise), noise, NoisePeak
	}
	return nil
}

// isNoise reports whether the tallest peaks of subtracted values are the noise's. Stale
// darks move that from 0, but it still has a count for most frames, which photons have not.
func (s *spectra) isNoise(peaks []peak) bool {
	distance := medianOf(peaks, func(p peak) float64 { return math.Abs(p.mu) / p.sigma })
	everyFrame := s.Frames > 0 && 3*s.InRange > s.Frames*int64(s.kept())
	return distance < 5 || everyFrame && !math.IsNaN(distance)
}
