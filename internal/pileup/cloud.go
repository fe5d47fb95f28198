package pileup

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

// point is the share of a photon's charge beyond an edge at some distance.
type point struct{ distance, share float64 }

// usualWidth is the σ of a MOENCH's cloud, in pixels.
const usualWidth = 0.27

// Gaussian returns the cloud of a σ in pixels.
func Gaussian(width float64) photonfit.Cloud {
	points := make([]point, 32)
	for i := range points {
		distance := (float64(i) + 0.5) / float64(len(points))
		points[i] = point{distance, Rounded(math.Erfc(distance/width/math.Sqrt2) / 2)}
	}
	return cloudThrough(points)
}

// Width returns the σ of the Gaussian cloud that shares as much charge.
func Width(cloud photonfit.Cloud) float64 {
	const steps = 64
	var shared float64
	for i := range steps {
		before, _, _ := cloud.Shares((float32(i) + 0.5) / steps)
		shared += float64(before) / steps
	}
	return Rounded(shared * math.Sqrt(2*math.Pi))
}

// CloudOfShapes returns the Gaussian that fits the clusters best. It is rougher than CloudOfRanks, but holds for any light.
func CloudOfShapes(clusters []Cluster, noise float64) photonfit.Cloud {
	return cloudOfShapes(clusters, noise, 2)
}

// CloudOfFocus is CloudOfShapes for the few lone photons of a bright focus, some of which have a little of another's charge.
func CloudOfFocus(clusters []Cluster, noise float64) photonfit.Cloud {
	return cloudOfShapes(clusters, noise, 60)
}

// Small clouds all fit alike, so each costs lean times its relative distance from the usual one, in χ².
func cloudOfShapes(clusters []Cluster, noise, lean float64) photonfit.Cloud {
	const (
		enough = 4096
		worst  = 20 // χ², so that clusters of two photons count little
	)
	var some []Cluster
	for i := 0; i < len(clusters); i += 1 + len(clusters)/enough {
		some = append(some, clusters[i])
	}
	best, lowest := photonfit.Cloud{}, math.Inf(1)
	for _, cloud := range gaussians() {
		sum := lean * math.Abs(Width(cloud)/usualWidth-1)
		for _, misfit := range misfits(some, cloud, noise) {
			sum += float64(min(misfit, worst))
		}
		if sum < lowest {
			best, lowest = cloud, sum
		}
	}
	return best
}

var gaussians = sync.OnceValue(func() (all []photonfit.Cloud) {
	for hundredths := 7; hundredths < 60; hundredths += 1 + hundredths/25 {
		all = append(all, Gaussian(float64(hundredths)/100))
	}
	return all
})

// CloudOfRanks takes lone photons that lit their pixels evenly along some axes, x being the first. A photon's rank by
// how much it shares is then its distance from the pixel's middle, and the shares at each rank are the cloud.
func CloudOfRanks(lone []Cluster, axes [2]bool) photonfit.Cloud {
	type profile struct{ key, near, far float64 }
	var profiles []profile
	const enough = 1 << 14
	for i := 0; i < len(lone); i += 1 + len(lone)/enough {
		c, energy := &lone[i].Cells, lone[i].Energy()
		sides := [2][2]float32{{c[0][0] + c[1][0] + c[2][0], c[0][2] + c[1][2] + c[2][2]}, {c[0][0] + c[0][1] + c[0][2], c[2][0] + c[2][1] + c[2][2]}}
		for axis, side := range sides {
			if near, far := float64(max(side[0], side[1]))/energy, float64(min(side[0], side[1]))/energy; axes[axis] {
				profiles = append(profiles, profile{near - far, near, far})
			}
		}
	}
	slices.SortFunc(profiles, func(a, b profile) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.near, b.near)) })
	const steps = 16
	var points []point
	for step := range steps {
		some, off := profiles[step*len(profiles)/steps:(step+1)*len(profiles)/steps], (float64(step)+0.5)/steps/2
		points = append(points, point{0.5 - off, robust.MedianOf(len(some), func(i int) float64 { return some[i].near })},
			point{0.5 + off, robust.MedianOf(len(some), func(i int) float64 { return some[i].far })})
	}
	return cloudThrough(points)
}

// cloudThrough returns the falling curve nearest to some points that leaves half the charge on each side of an edge.
func cloudThrough(points []point) photonfit.Cloud {
	best, lowest := photonfit.Cloud{}, math.Inf(1)
	for reach := 0.15; reach < 4; reach *= 1.06 {
		for terms := range len(best.P) {
			cloud, misfit := fitCloud(points, float32(1/reach), terms), 0.0
			for _, p := range points {
				share, _, _ := cloud.Shares(float32(p.distance))
				misfit += float64((float64(share) - p.share) * (float64(share) - p.share))
			}
			if misfit < lowest && Falls(cloud) {
				best, lowest = cloud, misfit
			}
		}
	}
	return best
}

// Falls reports whether a cloud can be one: its share beyond an edge is a half at first, and then falls, but not below 0.
func Falls(cloud photonfit.Cloud) bool {
	const steps, rounding = 64, 1e-3
	last, _, _ := cloud.Shares(0)
	falls := math.Abs(float64(last)-0.5) < rounding && cloud.Steepness > 0
	for i := 1; i <= steps; i++ {
		share, _, _ := cloud.Shares(float32(i) / steps)
		falls, last = falls && share <= last && share >= 0, share
	}
	return falls
}

// fitCloud adds to g³/2 the best multiples of g³·(gⁿ - 1) for so many n, by least squares.
func fitCloud(points []point, steepness float32, terms int) photonfit.Cloud {
	var system [3][4]float64
	for _, p := range points {
		g := max(1-float64(p.distance*float64(steepness)), 0)
		cube := float64(g * g * g)
		row := [4]float64{cube * (g - 1), cube * (float64(g*g) - 1), cube * (cube - 1), p.share - cube/2}
		for i := range terms {
			for k, value := range row {
				system[i][k] += float64(row[i] * value)
			}
		}
	}
	for i := range terms {
		for other := range terms {
			for k, factor := 0, system[other][i]/system[i][i]; other != i && k < len(system[i]); k++ {
				system[other][k] -= float64(factor * system[i][k])
			}
		}
	}
	cloud := photonfit.Cloud{Steepness: steepness, P: [4]float32{0.5}}
	for i := range terms {
		cloud.P[i+1] = float32(system[i][3] / system[i][i])
		cloud.P[0] -= cloud.P[i+1]
	}
	return cloud
}
