package pileup

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
	"github.com/sluice-xray/sluice/photon"
)

// Cluster is the middle 3×3 of one that has no other beside it, as energies.
type Cluster struct {
	Cells [3][3]float32
	X, Y  int
}

// Energy returns the sum of the cells.
func (c *Cluster) Energy() (sum float64) {
	for _, row := range c.Cells {
		sum += float64(row[0] + row[1] + row[2])
	}
	return sum
}

// Sample is clusters from a run, with the estimate of all that were found there.
type Sample struct {
	Clusters []Cluster
	Estimate
	Noise float64 // of a pixel; 0 if only the clusters can tell
	Focus *Focus  // nil without one
}

// noise looks at the corner that lies away from the charge. Other photons can only raise that, so its negative values are noise alone.
func (s *Sample) noise() float64 {
	const (
		enough  = 20
		usually = 1.0 / 60 // of a photon
		// Without a floor, a sensor's smallest flaw would look like a further photon.
		least = 1.0 / 400
	)
	var low, energies []float64
	for i := 0; i < len(s.Clusters); i += 1 + len(s.Clusters)>>15 {
		c := &s.Clusters[i].Cells
		energies = append(energies, math.Abs(s.Clusters[i].Energy()))
		if corner := c[2*oneIf(c[0][1] > c[2][1])][2*oneIf(c[1][0] > c[1][2])]; corner < 0 {
			low = append(low, float64(-corner))
		}
	}
	if len(energies) == 0 {
		return cmp.Or(s.Noise, 1)
	}
	typical, noise := robust.Median(energies), s.Noise
	switch {
	case noise > 0:
	case len(low) < enough:
		noise = usually * typical
	default:
		cut, squares := 6*robust.Median(low), 0.0
		low = slices.DeleteFunc(low, func(v float64) bool { return v > cut })
		for _, v := range low {
			squares += float64(v * v)
		}
		noise = math.Sqrt(squares / float64(len(low)))
	}
	return Rounded(cmp.Or(max(noise, least*typical), 1))
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// misfits returns the χ² of each cluster as one photon of any energy.
func misfits(clusters []Cluster, cloud photonfit.Cloud, noise float64) []float32 {
	kernels := photonfit.NewKernels(new(Model(photon.Light{Noise: noise}, cloud)), false)
	all, singles := make([]float32, 0, len(clusters)), make([]photonfit.Single, 8*simd.Lanes)
	for some := range slices.Chunk(clusters, len(singles)) {
		for i := range some {
			for y, row := range some[i].Cells {
				copy(singles[i].Energies[y][:], row[:])
			}
		}
		kernels.Singles(singles[:len(some)])
		for _, fitted := range singles[:len(some)] {
			all = append(all, fitted.ChiSquared)
		}
	}
	return all
}

// Light returns what a sample shows, and its clusters that look like one photon each.
func (s *Sample) Light() (light photon.Light, lone []Cluster) {
	light, lone = s.lines()
	if s.Focus != nil && len(s.Focus.Frames) > 0 && HasLines(light) {
		light.Flux = max(light.Flux, s.Focus.flux(light.Mean))
	}
	return light, lone
}

// lines takes a focus's line where the lone photons show none, or a wrong one.
func (s *Sample) lines() (light photon.Light, lone []Cluster) {
	const (
		enough = 100 // lone photons, which tell a line's energy better than a focus does
		heap   = 1.5 // photons
	)
	light, lone = s.loneLight()
	// The noise has a floor that is a share of a cluster, which in a focus may be many photons.
	noise := cmp.Or(Rounded(s.Noise), light.Noise)
	energy, sure := s.Focus.photonEnergy(noise)
	showsLines := func() bool { return light.Photons >= enough && HasLines(light) }
	inFocus := func(c Cluster) bool {
		_, held := s.Focus.Index(c.X, c.Y)
		return held
	}
	isNear := func() bool { return math.Abs(light.Lines[nearest(light.Lines, energy)].Energy/energy-1) < apart }
	// In a focus, many a photon that looks lone has a little of another's charge, which raises their line.
	isRaised := func() bool {
		const least, most = 1.02, 1.08
		line := light.Lines[0]
		return 2*len(slices.DeleteFunc(slices.Clone(lone), inFocus)) < len(lone) && len(light.Lines) == 1 && line.Energy > least*energy && line.Energy < most*energy
	}
	if energy == 0 || showsLines() && !isRaised() && (!sure || isNear() && light.Highest < heap*energy) {
		return light, lone
	}
	// Photons that land on one spot look like one of their whole energy.
	rest := *s
	rest.Clusters = slices.DeleteFunc(slices.Clone(s.Clusters), func(c Cluster) bool { return inFocus(c) && c.Energy() > heap*energy })
	rest.Noise = noise
	light, lone = rest.loneLight()
	line := photon.Line{Energy: Rounded(energy), Width: Rounded(light.Noise * widthAt(energy/light.Noise, usualGains)), Share: 1}
	switch {
	case showsLines() && isRaised(): // whose error is about as large as the focus's own
		line.Energy, light.Lines = Rounded((energy+light.Lines[0].Energy)/2), nil
	case showsLines() && isNear():
		return light, lone
	case showsLines(): // of other light around the focus
		light.Lines, line.Share = light.Lines[:min(len(light.Lines), photonfit.MostLines-1)], 0.5
		for i := range light.Lines {
			light.Lines[i].Share /= 2
		}
	case len(slices.DeleteFunc(slices.Clone(lone), inFocus)) > len(s.Focus.Frames)*len(s.Focus.Pixels)/9:
		// Most of the light is around the focus and has no lines, so one line would miscount it.
		return light, lone
	default:
		light.Lines = nil
	}
	light.Lines, light.Mean, light.Highest = slices.Insert(light.Lines, 0, line), 0, 0
	describe(&light, nil)
	light.Mean, light.Spread = Rounded(light.Mean), Rounded(light.Spread)
	if sure {
		light.Photons += len(s.Focus.Frames)
	}
	return light, lone
}

func (s *Sample) loneLight() (light photon.Light, lone []Cluster) {
	const wellFitted = 16 // χ²
	noise := s.noise()
	lone, energies := make([]Cluster, 0, len(s.Clusters)), make([]float64, 0, len(s.Clusters))
	cloud := CloudOfShapes(s.Clusters, noise)
	for i, misfit := range misfits(s.Clusters, cloud, noise) {
		if energy := s.Clusters[i].Energy(); misfit < wellFitted && energy > 0 {
			lone, energies = append(lone, s.Clusters[i]), append(energies, energy/noise)
		}
	}
	light = spectrumOf(energies, s.Estimate, Width(cloud))
	light.Noise, light.Mean, light.Spread, light.Highest = noise, Rounded(light.Mean*noise), Rounded(light.Spread*noise), Rounded(light.Highest*noise)
	for i, line := range light.Lines {
		light.Lines[i] = photon.Line{Energy: Rounded(line.Energy * noise), Width: Rounded(line.Width * noise), Share: Rounded(line.Share)}
	}
	return light, lone
}
