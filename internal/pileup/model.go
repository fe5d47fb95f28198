package pileup

import (
	"math"

	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
	"github.com/sluice-xray/sluice/photon"
)

// Model returns what the fits take for a light and a cloud.
func Model(light photon.Light, cloud photonfit.Cloud) photonfit.Model {
	const (
		// Values are off by these shares. They are the best on synthetic sensors, and little depends on them.
		spread, singleSpread = 0.07, 0.04
		// A fit settles a position to about this many pixels², which the chance of a photon there is counted for.
		area = 0.5
		// A photon off the lines must gain this much more than one in them. Without lines, it must gain what the usual threshold asks of a cluster.
		offLine, leastOther = 35, 25.0
		inContinuum         = 5 // what a line gains a photon there
		// A rare line would cost 2 for each factor of e. But a strong photon's misfit looks like a photon of a lower line more often than noise would.
		rare       = 7
		leastGains = 0.03 // by which the energies in a line differ
	)
	const unreached = photonfit.Never
	costOf := func(line photon.Line) float64 {
		if !HasLines(light) { // so that no energy by itself splits a photon
			return leastOther - inContinuum
		}
		main, rarity := light.Lines[0], 2.0
		if line.Energy < main.Energy {
			rarity = rare
		}
		return -2*math.Log(area*min(max(light.Flux, 1e-4), 0.1)*main.Share) - float64(rarity*math.Log(max(line.Share, 1e-3)/main.Share))
	}
	single := func(v float64) float32 { return float32(Rounded(v)) }
	m := photonfit.Model{Cloud: cloud, RoughReach: single(4 * Width(cloud)), PerEnergy: float32(1 / light.Noise), Spread: single(spread * spread), SingleSpread: single(singleSpread * singleSpread),
		OtherCost: single(leastOther), Highest: single(max(light.Highest/light.Noise, sumNoise)), Divisible: unreached}
	for i := range m.Lines {
		m.Lines[i] = photonfit.Line{Energy: -1e9, Pull: 1, Cost: unreached}
	}
	usualCost, usualVariance := leastOther, light.Spread*light.Spread/(light.Noise*light.Noise)
	// Lines differ in width mostly by the weaker ones that they hide. Given its own, the wider would take its neighbour's photons.
	var widths, energies, dearest float64
	for _, line := range light.Lines {
		// A fit has the noise of the pixels already.
		widths += float64(line.Share * max(float64(line.Width*line.Width)-float64(sumNoise*sumNoise*light.Noise*light.Noise), 0))
		energies += float64(line.Share * line.Energy * line.Energy)
	}
	for i, line := range light.Lines {
		energy := line.Energy / light.Noise
		own := max(math.Sqrt(widths/energies)*energy, leastGains*energy, 1.5)
		m.Lines[i] = photonfit.Line{Energy: single(energy), Pull: single(1 / (own * own)), Cost: single(costOf(line))}
		usualCost, usualVariance = min(usualCost, costOf(line)), usualVariance+float64(line.Share*own*own)
		dearest = max(dearest, costOf(line))
		m.Divisible = min(m.Divisible, single(1.5*energy))
	}
	if len(light.Lines) > 0 { // narrow ones show a sensor with equal gains
		even := min(max(math.Sqrt(widths/energies), singleSpread/2), singleSpread)
		m.SingleSpread = single(even * even)
	}
	// A photon whose charge is partly hidden is more often the weaker of two.
	m.Usual = photonfit.Line{Energy: single(max((light.Mean-light.Spread/8)/light.Noise, sumNoise)), Pull: single(1 / max(usualVariance, 1)), Cost: single(usualCost)}
	if HasLines(light) {
		m.OtherCost = single(max(usualCost+offLine, dearest+inContinuum))
		// So a heap of three splits into one and a heap of two, but one and a half stay one.
		m.ExcessCost = single(1.5 * usualCost * light.Noise / light.Lines[0].Energy)
	}
	if IsHeaped(light) { // so that a pixel's tolerance, which grows with its charge, hides no photon
		m.Spread, m.ExcessCost = m.Spread/2, 8*m.ExcessCost
	}
	return m
}

// IsHeaped reports whether a light has a flux that only the charge of a focus can show.
func IsHeaped(light photon.Light) bool { return light.Flux > 0.4 }
