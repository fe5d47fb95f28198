package synth

import (
	"math"
	"math/rand/v2"
)

// Photon is where a photon landed: pixel x covers [x, x+1).
type Photon struct{ X, Y float64 }

// Truth returns the photons of the data frame at a position, counted from 0.
func (r Run) Truth(position int) []Photon { return r.appendPhotons(nil, new(rand.PCG), position) }

func (r Run) appendPhotons(photons []Photon, generator *rand.PCG, position int) []Photon {
	r.seed(generator, photonStream, position)
	uniform := func(length int) float64 { return float64(generator.Uint64()>>32) / (1 << 32) * float64(length) }
	for end := len(photons) + r.Photons; len(photons) < end; {
		p := Photon{uniform(r.Shape.Cols), uniform(r.Shape.Rows)}
		if passing := r.Pattern.transmission(p.X, p.Y); passing == 1 || uniform(1) < passing {
			photons = append(photons, p)
		}
	}
	return photons
}

// cloudReach is how many σ of a cloud are drawn. The rest is under 0.001 ADU.
const cloudReach = 5

type shares [2*cloudReach*maxCloud + 2]float64

// deposit integrates a photon's cloud over the pixels. Charge outside the sensor is lost.
func (r Run) deposit(charge []float32, gains []float64, p Photon) {
	var across, down shares
	left, cols := r.share(&across, p.X, r.Shape.Cols)
	top, rows := r.share(&down, p.Y, r.Shape.Rows)
	for y, ofRow := range down[:rows] {
		for x, ofColumn := range across[:cols] {
			i := (top+y)*r.Shape.Cols + left + x
			charge[i] += float32(r.Energy * ofRow * ofColumn * gains[i])
		}
	}
}

// share splits a cloud along one axis.
func (r Run) share(into *shares, centre float64, length int) (first, count int) {
	first = max(0, int(math.Floor(centre-cloudReach*r.Cloud)))
	count = min(length, int(centre+cloudReach*r.Cloud)+1) - first
	below := func(edge int) float64 { return math.Erf((float64(edge)-centre)/(r.Cloud*math.Sqrt2)) / 2 }
	previous := below(first)
	for i := range count {
		next := below(first + i + 1)
		into[i], previous = next-previous, next
	}
	return first, count
}
