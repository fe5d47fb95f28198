package pileup

import (
	"math"
	"os"
	"strconv"

	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
	"github.com/sluice-xray/sluice/photon"
)

var Tune = func(name string, v float64) float64 {
	if s := os.Getenv("T_" + name); s != "" {
		v, _ = strconv.ParseFloat(s, 64)
	}
	return v
}

// Model returns what the fits take for a light and a cloud.
func Model(light photon.Light, cloud photonfit.Cloud) photonfit.Model {
	var (
		// Values are off by these shares. They are the best for clouds and gains as in docs/resolving.md, and little depends on them.
		spread, singleSpread = Tune("spread", 0.07), Tune("single", 0.04)
		// A fit settles a position to about this many pixels², which the chance of a photon there is counted for.
		area = Tune("area", 0.2)
		// A photon off the lines must gain this much more than one in them, and never less than the threshold asks of a cluster.
		offLine, leastOther = Tune("off", 35), Tune("other", 25)
	)
	const unreached = photonfit.Never
	costOf := func(share float64) float64 {
		return -2 * math.Log(area*min(max(light.Flux, 1e-4), 0.1)*max(share, 1e-3))
	}
	single := func(v float64) float32 { return float32(Rounded(v)) }
	m := photonfit.Model{Cloud: cloud, RoughReach: single(Tune("reach", 4) * Width(cloud)), PerEnergy: float32(1 / light.Noise), Spread: single(spread * spread), SingleSpread: single(singleSpread * singleSpread),
		OtherCost: single(leastOther), Highest: single(max(light.Highest/light.Noise, sumNoise)), Divisible: unreached}
	for i := range m.Lines {
		m.Lines[i] = photonfit.Line{Energy: -1e9, Pull: 1, Cost: unreached}
	}
	usualCost, usualVariance := leastOther, light.Spread*light.Spread/(light.Noise*light.Noise)
	for i, line := range light.Lines {
		energy, width := line.Energy/light.Noise, line.Width/light.Noise
		// A fit has the noise of the pixels already.
		own := max(math.Sqrt(max(float64(width*width)-Tune("sub", 9), 0)), Tune("floor", 0.03)*energy, 1.5)
		m.Lines[i] = photonfit.Line{Energy: single(energy), Pull: single(1 / (own * own)), Cost: single(costOf(line.Share))}
		usualCost, usualVariance = min(usualCost, costOf(line.Share)), usualVariance+float64(line.Share*own*own)
		m.Divisible = min(m.Divisible, single(1.5*energy))
	}
	m.Usual = photonfit.Line{Energy: single(max(light.Mean/light.Noise, sumNoise)), Pull: single(1 / max(usualVariance, 1)), Cost: single(usualCost)}
	if len(light.Lines) > 0 {
		m.OtherCost = single(max(usualCost+offLine, leastOther))
	}
	if HasLines(light) {
		// So a heap of three splits into one and a heap of two, but one and a half stay one.
		m.ExcessCost = single(1.5 * usualCost * light.Noise / light.Lines[0].Energy)
	}
	return m
}
