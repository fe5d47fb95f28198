package pileup

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/robust"
)

// Focus is the part of a sensor that has a cluster in nearly every frame, and so few lone photons or none.
type Focus struct {
	Cols   int
	Pixels []int // ascending, with a rim that holds the rest of their photons' charge
	// Frames has the energy in each of those pixels, for each frame in which all are measurements.
	Frames [][]float32
	// HasGaps says that those lack the pixels outside the clusters' windows. A comb survives that, but no variance.
	HasGaps bool
	// Saturated is the number of further frames, whose loss makes the sums vary less.
	Saturated int
}

// fewestFrames tell a focus from chance.
const fewestFrames = 32

// Focus returns one without frames, or nil if there is none, as under even light of any flux.
func (c *Census) Focus() *Focus {
	const crowded, rim = 0.9, 2 // clusters for each frame in 3×3 pixels; pixels
	frames, rows, cols := float64(c.frames), c.Shape.Rows, c.Shape.Cols
	if c.frames < fewestFrames || float64(slices.Max(c.Hits)) < crowded*frames/9 {
		return nil
	}
	around := func(pixel, reach int, visit func(other int)) {
		for y := max(pixel/cols-reach, 0); y <= min(pixel/cols+reach, rows-1); y++ {
			for x := max(pixel%cols-reach, 0); x <= min(pixel%cols+reach, cols-1); x++ {
				visit(y*cols + x)
			}
		}
	}
	const sigmas = 8
	even := 9 * c.clusters / float64(len(c.Hits))
	least := max(crowded*frames, even+sigmas*math.Sqrt(even))
	f, bright := &Focus{Cols: cols}, 0
	for pixel := range c.Hits {
		var hits float64
		around(pixel, 1, func(other int) { hits += float64(c.Hits[other]) })
		if bright += oneIf(hits > crowded*frames/2); hits > least {
			around(pixel, rim, func(other int) { f.Pixels = append(f.Pixels, other) })
		}
	}
	if f.Pixels == nil || 2*bright > len(c.Hits) {
		return nil
	}
	slices.Sort(f.Pixels)
	f.Pixels = slices.Compact(f.Pixels)
	return f
}

// Index returns a pixel's place among the Pixels, if it has one.
func (f *Focus) Index(x, y int) (index int, held bool) {
	index, held = slices.BinarySearch(f.Pixels, y*f.Cols+x)
	return index, held && x >= 0 && x < f.Cols
}

// IsHotPixel reports whether the brightest pixel spills nothing into those around it, as light would.
func (f *Focus) IsHotPixel() bool {
	const leastSpill = 0.02
	sums := f.pixelSums()
	top, ground := slices.Index(sums, slices.Max(sums)), robust.Median(slices.Clone(sums))
	var around float64
	for _, k := range f.neighbours()[top] {
		around += sums[k] - ground
	}
	return around < (1+leastSpill)*(sums[top]-ground)
}

// flux returns the photons of an energy for each pixel and frame, where they land. Clusters cannot show more than a third.
func (f *Focus) flux(energy float64) float64 {
	var all, squares float64
	for _, sum := range f.pixelSums() {
		all, squares = all+sum, squares+float64(sum*sum)
	}
	return Rounded(squares / all / energy / float64(len(f.Frames)))
}

func (f *Focus) pixelSums() []float64 {
	sums := make([]float64, len(f.Pixels))
	for _, energies := range f.Frames {
		for i, value := range energies {
			sums[i] += float64(value)
		}
	}
	return sums
}

// neighbours returns the indices of the 3×3 around each pixel.
func (f *Focus) neighbours() [][]int {
	all := make([][]int, len(f.Pixels))
	for i, pixel := range f.Pixels {
		for cell := range 9 {
			if k, held := f.Index(pixel%f.Cols+cell%3-1, pixel/f.Cols+cell/3-1); held {
				all[i] = append(all[i], k)
			}
		}
	}
	return all
}

// photonEnergy returns the energy of one photon, or 0 if the frames do not tell it. It is sure if it is the period of a comb.
func (f *Focus) photonEnergy(noise float64) (energy float64, sure bool) {
	if f == nil || len(f.Frames) < fewestFrames {
		return 0, false
	}
	neighbours := f.neighbours()
	sums, energy := f.patchSums(neighbours)
	// A beam that flickers only adds to the variance.
	const chance = 1.3
	highest := chance * energy
	if within, ok := f.energyWithinFrames(neighbours, noise); ok {
		energy = within
	} else if 100*f.Saturated > len(f.Frames) {
		highest, energy = max(highest, slices.Max(sums)/4), 0
	}
	if period := periodOf(sums, faintestLine*noise, highest); period > 0 {
		return period, true
	}
	if f.HasGaps || !(energy > faintestLine*noise) {
		return 0, false
	}
	return energy, false
}

// patchSums returns the energy of each connected part in each frame. Their variance over their mean is that of a photon, if the beam is steady.
func (f *Focus) patchSums(neighbours [][]int) (sums []float64, dispersion float64) {
	var means, variances float64
	seen, frames := make([]bool, len(f.Pixels)), float64(len(f.Frames))
	for first := range f.Pixels {
		if seen[first] {
			continue
		}
		patch := []int{first}
		seen[first] = true
		for i := 0; i < len(patch); i++ {
			for _, k := range neighbours[patch[i]] {
				if !seen[k] {
					patch, seen[k] = append(patch, k), true
				}
			}
		}
		var mean, square float64
		for _, energies := range f.Frames {
			var sum float64
			for _, k := range patch {
				sum += float64(energies[k])
			}
			sums, mean, square = append(sums, sum), mean+sum/frames, square+sum*sum/frames
		}
		means, variances = means+mean, variances+square-float64(mean*mean)
	}
	return sums, variances / means
}

// periodOf returns the energy in a range whose multiples the sums plainly are, or 0.
func periodOf(sums []float64, lo, hi float64) float64 {
	const (
		enough     = 4096
		mostTeeth  = 64 // beyond which the spread of the photons' energies leaves no comb
		stepsEach  = 16 // tooth
		sigmas     = 5
		leastDepth = 0.1
	)
	var some []float64
	var squares float64
	for i := 0; i < len(sums); i += 1 + len(sums)/enough {
		some, squares = append(some, sums[i]), squares+float64(sums[i]*sums[i])
	}
	n := float64(len(some))
	usual := math.Sqrt(squares / n)
	depthAt := func(step int) (depth float64) {
		for _, sum := range some {
			depth += math.Cos(2*math.Pi*sum/usual*float64(step)/stepsEach) / n
		}
		return Rounded(depth)
	}
	if !(hi > lo && usual > lo) {
		return 0
	}
	period, deepest := 0.0, max(sigmas/math.Sqrt(2*n), leastDepth)
	step := max(int(stepsEach*usual/hi), 1)
	for before, depth := depthAt(step-1), depthAt(step); float64(step) < stepsEach*min(usual/lo, mostTeeth); step++ {
		next := depthAt(step + 1)
		if depth > deepest && depth > before && depth >= next {
			period, deepest = usual*stepsEach/(float64(step)+(next-before)/(2*(2*depth-before-next))), depth
		}
		before, depth = depth, next
	}
	return period
}

// energyWithinFrames is the variance over the mean too, but of how each frame's charge is shared out, so the beam may flicker.
// Photons spill into adjacent pixels, whose covariances therefore count. A spot is too small for it.
func (f *Focus) energyWithinFrames(neighbours [][]int, noise float64) (energy float64, ok bool) {
	shares, totals := make([]float64, len(f.Pixels)), make([]float64, len(f.Frames))
	var all, apart, covariances float64
	for n, energies := range f.Frames {
		for i, value := range energies {
			shares[i], totals[n], all = shares[i]+float64(value), totals[n]+float64(value), all+float64(value)
		}
	}
	for i := range shares {
		shares[i] /= all
	}
	apart = 1 // the chance that two photons are not in adjacent pixels
	for i, near := range neighbours {
		for _, k := range near {
			apart -= float64(shares[i] * shares[k])
		}
	}
	excess := make([]float64, len(shares))
	for n, energies := range f.Frames {
		for i, value := range energies {
			excess[i] = float64(value) - float64(shares[i]*totals[n])
		}
		for i, near := range neighbours {
			for _, k := range near {
				covariances += float64(excess[i] * excess[k])
			}
			covariances -= float64(noise * noise)
		}
	}
	frames := float64(len(f.Frames))
	return covariances / (all * apart) * frames / (frames - 1), apart > 0.5
}
