package calib

import (
	"cmp"
	"math"
	"slices"
)

// bump is a peak in the sum of many pixels' spectra, in ADU above the noise peak.
type bump struct {
	position, sigma float64
	height, area    float64 // above the higher of its two valleys
	valley          float64 // the position of that on its left
}

const overviewPixels = 8192

// overview adds up spectra, each counted from its zero and divided by its
// scale, and returns the bumps beyond the noise, strongest first.
func (s *spectra) overview(scale func(pixel int) float64) []bump {
	const mostBins = 2048
	pixels, reach := s.some(overviewPixels), 0.0
	for _, pixel := range pixels {
		reach = max(reach, s.Hi-s.zero[pixel])
	}
	step := s.step * math.Ceil(reach/s.step/mostBins)
	if !(step > 0) {
		return nil
	}
	sums := make([]float64, int(reach/step)+2)
	for _, pixel := range pixels {
		binsPerADU := 1 / (scale(pixel) * step)
		for bin, count := range s.spectrum(pixel) {
			if at := (s.x[bin] - s.zero[pixel]) * binsPerADU; count > 0 && at >= 0 && at < float64(len(sums)-1) && s.exposures[bin] > 0 {
				whole, part := math.Modf(at)
				sums[int(whole)] += (1 - part) * float64(count) / s.exposures[bin]
				sums[int(whole)+1] += part * float64(count) / s.exposures[bin]
			}
		}
	}
	// Where the range starts or ends, the sum falls although no spectrum does.
	first, end := int(max(math.Ceil((s.x[0]-s.zero[pixels[0]])/step), 0)), len(sums)-2
	return findBumps(sums[:max(end, 0)], first, step, max(3*s.noise, 2*s.step))
}

func findBumps(sums []float64, first int, step, least float64) (bumps []bump) {
	// Peaks grow wider with energy, and so does the smoothing.
	side := func(i int) int { return i / 100 }
	y := make([]float64, len(sums))
	for i := first; i < len(y); i++ {
		window := sums[max(i-side(i), first):min(i+side(i)+1, len(y))]
		for _, sum := range window {
			y[i] += sum / float64(len(window))
		}
	}
	for top := first; top < len(y); top++ {
		valley := func(direction int) (lowest int) {
			lowest = top
			for i := top + direction; i >= first && i < len(y) && (y[i] < y[top] || y[i] == y[top] && direction > 0); i += direction {
				if y[i] < y[lowest] {
					lowest = i
				}
			}
			return lowest
		}
		left := valley(-1)
		b := bump{position: float64(top) * step, valley: float64(left) * step, height: y[top] - max(y[left], y[valley(1)])}
		if b.position < least || b.height <= y[top]/6 || b.height < 5*math.Sqrt(y[top]/float64(2*side(top)+1)) {
			continue
		}
		from, to := top, top
		for half := y[top] - b.height/2; y[from] > half || y[to] > half; {
			if y[from] > half {
				from--
			} else {
				to++
			}
		}
		b.sigma = float64(to-from-1) * step / 2.355
		b.area = b.height * b.sigma
		bumps = append(bumps, b)
	}
	slices.SortStableFunc(bumps, func(a, b bump) int { return cmp.Compare(b.area, a.area) })
	return bumps
}

// nearest returns the bump that is closest to a position, if it is within a share of it.
func nearest(bumps []bump, position, share float64) (best bump, found bool) {
	limit := share * position
	for _, b := range bumps {
		if distance := math.Abs(b.position - position); distance < limit {
			best, found, limit = b, true, distance
		}
	}
	return best, found
}

// rivals returns the other bumps that a user might have meant: all strong ones
// but those of several photons at once, and those that the spread of the gains split off.
func rivals(b bump, bumps []bump) []bump {
	return slices.DeleteFunc(slices.Clone(bumps), func(other bump) bool {
		ratio := other.position / b.position
		piled := ratio > 1.5 && math.Abs(ratio/math.Round(ratio)-1) < 0.05 && other.area < b.area/2
		return other.area < b.area/4 || math.Abs(ratio-1) < 0.2 || piled
	})
}

// territory returns where single pixels may have the peak of a bump: as far as
// gains plausibly differ, but not nearer to a rival.
func territory(b bump, bumps []bump) (lo, hi float64) {
	lo, hi = max(0.55*b.position, min(b.valley, 0.75*b.position)), 1.6*b.position
	for _, rival := range bumps {
		switch middle := (b.position + rival.position) / 2; {
		case rival.height < b.height/3:
		case rival.position < b.position:
			lo = max(lo, middle)
		case rival.position > b.position:
			hi = min(hi, middle)
		}
	}
	return lo, hi
}
