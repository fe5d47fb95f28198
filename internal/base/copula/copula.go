// Package copula smooths the joint distribution of two ranks.
package copula

import (
	"math"
	"math/bits"
)

// Steps is the resolution of each rank.
const Steps = 64

// Grid is a square of values over the two ranks.
type Grid [Steps][Steps]float64

// significance is the σ by which a wave in the joint distribution must stand
// above the noise to be believed.
const significance = 3.5

const bands = 2 * 7

// bandOf groups waves by their octave, and by whether they are symmetric about the
// pixel's middle, as most of a sensor's structure is.
func bandOf(i, j int) int { return 2*bits.Len(uint(max(i, j))) + (i|j)&1 }

// Density returns the density of the two ranks without its Poisson noise.
// It expands the counts in cosines and keeps the significant ones, and of the
// rest what their band has above the noise. So its detail grows with the flat
// field. Each rank by itself is even by definition.
func Density(counts []int64) *Grid {
	var observed, cosines Grid
	for wave := range Steps {
		for step := range Steps {
			observed[wave][step] = float64(counts[wave*Steps+step])
			cosines[wave][step] = math.Sqrt(float64(min(wave+1, 2))) * math.Cos(math.Pi*float64(wave)*(float64(step)+0.5)/Steps)
		}
	}
	var all float64
	for _, count := range counts {
		all += float64(count)
	}
	waves := expand(&cosines, &observed)
	// A wave's power is 1 for noise alone.
	power := func(i, j int) float64 { return waves[i][j] * waves[i][j] / all }
	var powers, members [bands]float64
	for i := 1; i < Steps; i++ {
		for j := 1; j < Steps; j++ {
			if power(i, j) <= significance*significance {
				powers[bandOf(i, j)] += power(i, j)
				members[bandOf(i, j)]++
			}
		}
	}
	for i := range waves {
		for j := range waves[i] {
			band, trust := bandOf(i, j), 0.0
			switch {
			case i == 0 || j == 0:
			case power(i, j) > significance*significance:
				trust = 1
			case powers[band]-members[band] > math.Sqrt(4*members[band]):
				trust = 1 - members[band]/powers[band]
			}
			waves[i][j] *= trust / all
		}
	}
	waves[0][0] = 1
	return expand(Transposed(&cosines), waves)
}

// expand returns basis · g · basisᵀ.
func expand(basis, g *Grid) *Grid {
	for range 2 {
		var product Grid
		for i := range product {
			for j := range product[i] {
				sum := 0.0
				for k, value := range &g[j] {
					sum += float64(basis[i][k] * value)
				}
				product[i][j] = sum
			}
		}
		g = &product
	}
	return g
}

// Transposed swaps the two ranks.
func Transposed(g *Grid) *Grid {
	var t Grid
	for i := range g {
		for j, value := range &g[i] {
			t[j][i] = value
		}
	}
	return &t
}

// AppendConditional appends the cumulative distribution along each border
// between the rows of a density.
func AppendConditional(nodes []float32, density *Grid) []float32 {
	const leastDensity = 1e-3 // keeps positions rising where the cosines undershoot
	for border := range Steps + 1 {
		var below [Steps + 1]float64
		for step := range Steps {
			below[step+1] = below[step] + max(density[max(border-1, 0)][step]+density[min(border, Steps-1)][step], leastDensity)
		}
		for _, sum := range below {
			nodes = append(nodes, float32(sum/below[Steps]))
		}
	}
	return nodes
}
