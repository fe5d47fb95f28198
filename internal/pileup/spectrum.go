package pileup

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
	"github.com/sluice-xray/sluice/photon"
)

// Energies in this file are in units of a pixel's noise, so that of a sum of 3×3 is 3.
const sumNoise = 3

// widthAt returns the σ of a line on a sensor whose gains differ by a share.
func widthAt(energy, gains float64) float64 { return math.Hypot(sumNoise, gains*energy) }

// histogram counts energies in bins that are a fixed part of a usual line's width.
type histogram struct {
	counts []float64
	total  float64
}

const (
	usualGains   = 0.035
	binsPerWidth = 4
)

func binOf(energy float64) float64 {
	return binsPerWidth * math.Asinh(usualGains*energy/sumNoise) / usualGains
}
func energyOf(bin float64) float64 {
	return sumNoise / usualGains * math.Sinh(bin/binsPerWidth*usualGains)
}

func newHistogram(energies []float64) histogram {
	h := histogram{make([]float64, int(binOf(slices.Max(energies)))+8*binsPerWidth), float64(len(energies))}
	for _, energy := range energies {
		h.counts[int(binOf(energy))]++
	}
	return h
}

// around returns the counts near a bin, under a triangle that reaches so many bins to each side.
func (h histogram) around(bin, reach int) (sum float64) {
	for i := max(bin-reach+1, 0); i < min(bin+reach, len(h.counts)); i++ {
		sum += float64(h.counts[i] * float64(reach-max(i-bin, bin-i)) / float64(reach))
	}
	return sum
}

// peaks returns the places where the counts stand above those on both sides by more than their noise.
func (h histogram) peaks() (lines []photon.Line) {
	const sigmas, prominent = 3, 0.1
	smooth := make([]float64, len(h.counts))
	for bin := range smooth {
		smooth[bin] = h.around(bin, binsPerWidth+1)
	}
	for bin, top := range smooth {
		// The lowest point on each side, before the counts rise above the peak.
		valleys := [2]float64{top, top}
		for side, step := range []int{-1, 1} {
			for i := bin + step; i >= 0 && i < len(smooth) && (smooth[i] < top || smooth[i] == top && step > 0); i += step {
				valleys[side] = min(valleys[side], smooth[i])
			}
		}
		if valley := max(valleys[0], valleys[1]); top-valley > max(sigmas*math.Sqrt(top+valley), prominent*top) {
			energy := energyOf(float64(bin) + 0.5)
			lines = append(lines, photon.Line{Energy: energy, Width: widthAt(energy, usualGains), Share: min(2*top/h.total, 0.9)})
		}
	}
	return lines
}

// fit adjusts Gaussians and an even ground to the counts, by expectation and maximisation. It returns the counts that they give.
func (h histogram) fit(lines []photon.Line) (fitted histogram) {
	const turns = 40
	span, ground := energyOf(float64(len(h.counts))), 0.1
	parts := make([]float64, len(lines))
	fitted.counts = make([]float64, len(h.counts))
	for range turns {
		moments, inGround := make([][3]float64, len(lines)), 0.0
		for bin, count := range h.counts {
			energy, all := energyOf(float64(bin)+0.5), ground/span
			for i, line := range lines {
				off := (energy - line.Energy) / line.Width
				parts[i] = line.Share * math.Exp(-off*off/2) / (line.Width * math.Sqrt(2*math.Pi))
				all += parts[i]
			}
			for i, part := range parts {
				m, held := &moments[i], count*part/all
				m[0], m[1], m[2] = m[0]+held, m[1]+float64(held*energy), m[2]+float64(held*energy*energy)
			}
			fitted.counts[bin] = h.total * all * (energyOf(float64(bin+1)) - energyOf(float64(bin)))
			inGround += count * ground / span / all
		}
		ground = max(inGround/h.total, 1e-3)
		for i, m := range moments {
			if m[0] > 1 {
				mean := m[1] / m[0]
				lines[i] = photon.Line{Energy: mean, Width: math.Sqrt(max(m[2]/m[0]-float64(mean*mean), sumNoise)), Share: m[0] / h.total}
			}
		}
	}
	return fitted
}

// A weak line that is not this far above a strong one, such as K-beta, only widens it. As a line of its own, it gives the fits more ways to go wrong.
const apart = 0.19

// shoulder returns a line where the counts stand furthest above those fitted, if they do so plainly. A weak line beside a strong one has no peak.
func (h histogram) shoulder(fitted histogram, lines []photon.Line) (line photon.Line, found bool) {
	const plainly, leastShare = 1.4, 0.01
	sigmas := 6.0
	for bin := range h.counts {
		seen, due := h.around(bin, binsPerWidth+1), fitted.around(bin, binsPerWidth+1)
		energy, excess := energyOf(float64(bin)+0.5), (seen-due)/math.Sqrt(due+1)
		if excess > sigmas && seen > plainly*due && 2*seen > leastShare*h.total &&
			!slices.ContainsFunc(lines, func(other photon.Line) bool {
				return math.Abs(energy/other.Energy-1) < apart-0.03 || isBroad(other) && other.Share > 0.3
			}) {
			line, found, sigmas = photon.Line{Energy: energy, Width: widthAt(energy, usualGains), Share: 2 * (seen - due) / h.total}, true, excess
		}
	}
	return line, found
}

// lines returns all peaks and shoulders, by rising energy.
func (h histogram) lines() []photon.Line {
	const mostShoulders = 3
	lines := h.peaks()
	for fitted, added := h.fit(lines), 0; len(lines) > 0 && added < mostShoulders; added++ {
		line, found := h.shoulder(fitted, lines)
		if !found {
			break
		}
		lines = append(lines, line)
		fitted = h.fit(lines)
	}
	slices.SortFunc(lines, func(a, b photon.Line) int { return cmp.Compare(a.Energy, b.Energy) })
	for i := len(lines) - 1; i > 0; i-- {
		if a, b := lines[i-1], lines[i]; b.Energy < (1+apart)*a.Energy && b.Share < a.Share/3 && !isBroad(b) {
			share, step := b.Share/(a.Share+b.Share), b.Energy-a.Energy
			variance := float64((1-share)*a.Width*a.Width) + float64(share*b.Width*b.Width) + float64(share*(1-share)*step*step)
			lines = slices.Replace(lines, i-1, i+1, photon.Line{Energy: a.Energy + float64(share*step), Width: math.Sqrt(variance), Share: a.Share + b.Share})
		}
	}
	return lines
}

// The noise that passes a usual threshold stays far below this energy, and this flux.
const clearEnergy, noiseFlux = 20, 1e-4

// faintestLine is the least energy by which photons can be counted.
const faintestLine = 11

// isLine reports whether a peak is narrow enough to count photons by, and is not the noise that passes a threshold.
func isLine(peak photon.Line, flux float64) bool {
	return !isBroad(peak) && peak.Energy > faintestLine && (peak.Energy > clearEnergy || peak.Share*flux > noiseFlux)
}

func isBroad(peak photon.Line) bool {
	const widestGains = 0.11
	return peak.Width > 1.1*widthAt(peak.Energy, widestGains)
}

// isPileUp reports whether a peak lies at the sum of two lower ones, and holds no more than chance would put into one cluster.
func isPileUp(peak photon.Line, lower []photon.Line, e Estimate, cloud, photons float64) bool {
	// On synthetic sensors, two photons look like one within two fifths of this many pixels².
	area := min(math.Pow(max(0.25/cloud, 1), 1.5)*max(100/peak.Energy, 1), 4)
	// A cluster is the strongest in its window, which favours those of two photons.
	flux, chance := e.PeakFlux/(1-e.Lost)/(1-e.Lost), 0.0
	for _, a := range lower {
		for _, b := range lower {
			if math.Abs(a.Energy+b.Energy-peak.Energy) < max(0.07*peak.Energy, peak.Width) {
				chance += float64(a.Share * b.Share * flux * area)
			}
		}
	}
	var all float64
	for _, line := range lower {
		all += line.Share
	}
	return chance > 0 && peak.Share < chance/all+3*math.Sqrt(chance/all/photons)
}

// goodPart is a share of the photons that no pile-up gives by chance.
const goodPart = 0.05

// spectrumOf takes the energies of clusters that look like one photon.
func spectrumOf(energies []float64, e Estimate, cloud float64) photon.Light {
	light := photon.Light{Photons: len(energies), Flux: e.LocalFlux, Lines: []photon.Line{}}
	if len(energies) == 0 {
		return light
	}
	h := newHistogram(energies)
	var narrow []photon.Line
	single := 1.0
	for _, peak := range h.lines() {
		switch {
		case isPileUp(peak, narrow, e, cloud, h.total):
			single -= peak.Share
		case isLine(peak, e.LocalFlux):
			light.Lines = append(light.Lines, peak)
		default:
			continue
		}
		narrow = append(narrow, peak)
	}
	slices.SortStableFunc(light.Lines, func(a, b photon.Line) int { return cmp.Compare(b.Share, a.Share) })
	light.Lines = light.Lines[:min(len(light.Lines), photonfit.MostLines)]
	// What is off the lines at a high flux is mostly a photon with part of another.
	single = max(single-min(float64(2*e.LocalFlux), 0.5), light.InLines())
	for i := range light.Lines {
		light.Lines[i].Share /= single
	}
	if !HasLines(light) { // whose tail of pile-up may have a bump
		light.Lines = slices.DeleteFunc(light.Lines, func(line photon.Line) bool { return line.Share < goodPart })
	}
	describe(&light, energies)
	return light
}

// HasLines reports whether a spectrum is known well enough by its lines that energies tell how many photons there are.
func HasLines(light photon.Light) bool { return light.InLines() > 0.7 }

// describe fills in what holds for the whole spectrum.
func describe(light *photon.Light, energies []float64) {
	var squares float64
	for _, line := range light.Lines {
		share := line.Share / light.InLines()
		light.Mean, squares = light.Mean+float64(share*line.Energy), squares+float64(share*line.Energy*line.Energy)
		light.Highest = max(light.Highest, line.Energy)
	}
	if !HasLines(*light) {
		slices.Sort(energies)
		energies = energies[:len(energies)-len(energies)/100]
		light.Mean, squares, light.Highest = 0, 0, energies[len(energies)-1]
		for _, energy := range energies {
			light.Mean, squares = light.Mean+energy/float64(len(energies)), squares+energy*energy/float64(len(energies))
		}
	}
	light.Spread = math.Sqrt(max(squares-float64(light.Mean*light.Mean), 0))
}

// IsMoreThanNoise reports whether a light cannot be what passes the threshold in the dark.
func IsMoreThanNoise(light photon.Light) bool {
	return light.Photons > 0 && (light.Mean > clearEnergy*light.Noise || light.Flux > noiseFlux)
}

// HasOtherLine reports whether a light has a good part of its photons in a line that another lacks.
func HasOtherLine(light, known photon.Light) bool {
	return HasLines(light) && slices.ContainsFunc(light.Lines, func(line photon.Line) bool {
		i := nearest(known.Lines, line.Energy)
		return line.Share > goodPart && (i < 0 || math.Abs(known.Lines[i].Energy-line.Energy) > known.Lines[i].Width)
	})
}
