package eta

import (
	"context"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/photon"
)

// spectrum is a few thousand of a flat field's energies, in rising order.
type spectrum []float32

const spectrumSize = 4096

func spectrumOf(sample []sampled) (s spectrum) {
	for i := 0; i < len(sample); i += 1 + len(sample)/spectrumSize {
		s = append(s, sample[i].energy)
	}
	slices.Sort(s)
	return s
}

// wholeSpectrum looks past the energy windows. It is empty if there are none.
func (r reading) wholeSpectrum(ctx context.Context, flat cluster.Source, o Options) (spectrum, error) {
	if len(o.Windows) == 0 {
		return nil, nil
	}
	r.windows = [][2]float32{{math.SmallestNonzeroFloat32, math.MaxFloat32}}
	sample, _, err := r.sample(ctx, flat, 4*spectrumSize, o.threads())
	return spectrumOf(sample), err
}

// photonSpectrum is wholeSpectrum for photons that are placed already.
func photonSpectrum(ctx context.Context, flat photon.Source, o Options) (s spectrum, err error) {
	if len(o.Windows) == 0 {
		return nil, nil
	}
	seen, stride := 0, 1
	err = photon.Copy(ctx, flat, photon.SinkFunc(func(b *photon.Batch) error {
		for _, p := range b.Photons() {
			if energy := float32(p.Energy); energy > 0 && energy < math.MaxFloat32 && (!o.Lone || p.Shared == 1) {
				if seen++; seen%stride == 0 {
					s = append(s, energy)
				}
			}
			if len(s) == spectrumSize {
				for i := range spectrumSize / 2 {
					s[i] = s[2*i+1]
				}
				s, stride = s[:spectrumSize/2], 2*stride
			}
		}
		return nil
	}), nil)
	slices.Sort(s)
	return s, err
}

func (s spectrum) within(window [2]float32) spectrum {
	first, _ := slices.BinarySearch(s, window[0])
	end, _ := slices.BinarySearch(s, window[1])
	return s[first:max(first, end)]
}

// band returns the energies around a centre, whose ends are in a ratio.
func band(centre, ratio float32) [2]float32 {
	half := float32(math.Sqrt(float64(ratio)))
	return [2]float32{centre / half, centre * half}
}

// fullest returns the most energies that a band holds.
func (s spectrum) fullest(ratio float32) (best spectrum) {
	end := 0
	for first, energy := range s {
		for end < len(s) && s[end] <= energy*ratio {
			end++
		}
		if end-first > len(best) {
			best = s[first:end]
		}
	}
	return best
}

func (s spectrum) median() float32 { return s[len(s)/2] }

// mainLine returns the energy of the strongest line.
func (s spectrum) mainLine() float32 { return s.fullest(binRatio).median() }

// filling returns the photons in a window for each one in the main line.
func (s spectrum) filling(window [2]float32) float64 {
	return float64(len(s.within(window))) / float64(len(s.fullest(binRatio)))
}

// wellFilled is the filling from which a window speaks for itself. Far below
// it, a window may hold only the tail of a line, pile-up, and photons that lost
// charge over the edge. None of those lies evenly on the sensor or in a pixel.
const wellFilled = 0.5

// hardlyFills reports whether the main line may stand in for a window. It may
// not for one so far away that its unit must be wrong.
func (s spectrum) hardlyFills(window [2]float32) bool {
	const far = 30
	return len(s) > 0 && s.filling(window) < wellFilled && window[1] > s.mainLine()/far && window[0] < s.mainLine()*far
}

// hasLineIn reports whether a window holds a peak that is not the main line's pile-up.
func (s spectrum) hasLineIn(window [2]float32) bool {
	const leastInPeak, nearPileUp = 20, 0.07
	inside, main := s.within(window), s.mainLine()
	for i := leastInPeak / 2; i < len(inside)-leastInPeak/2; i += leastInPeak / 2 {
		photons := float64(inside[i] / main)
		piledUp := photons > 1.5 && math.Abs(photons/math.Round(photons)-1) < nearPileUp
		if !piledUp && s.peaksAt(inside[i]) {
			return true
		}
	}
	return false
}

// peaksAt allows a line to lean on a stronger one. A tail has no top.
func (s spectrum) peaksAt(energy float32) bool {
	const width, step, sigmas = 1.06, 1.09, 3
	near := func(energy float32) float64 { return float64(len(s.within(band(energy, width)))) }
	top, side := near(energy), max(near(energy/step), near(energy*step))
	return top-side > sigmas*math.Sqrt(top+side)
}

// teaching returns the windows to learn from: the main line takes the place of those without a line.
func (s spectrum) teaching(windows [][2]float32) [][2]float32 {
	kept := slices.DeleteFunc(slices.Clone(windows), func(w [2]float32) bool { return s.hardlyFills(w) && !s.hasLineIn(w) })
	if len(kept) == len(windows) || slices.ContainsFunc(kept, func(w [2]float32) bool { return s.filling(w) >= wellFilled }) {
		return kept
	}
	return append(kept, band(s.mainLine(), binRatio))
}
