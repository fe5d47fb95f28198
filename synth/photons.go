package synth

import (
	"math"
	"math/rand/v2"
)

// Photon is where a photon landed, and what it gives. Pixel x covers [x, x+1).
type Photon struct{ X, Y, Energy float64 }

// Truth returns the photons of the data frame at a position, counted from 0.
func (r Run) Truth(position int) []Photon {
	return r.appendPhotons(nil, new(rand.PCG), dataStreams, position)
}

// TotalPhotons returns the number of photons in the first so many data frames.
func (r Run) TotalPhotons(frames int) int64 {
	if r.Pump == 0 && r.Raster == (Raster{}) {
		return int64(max(frames-r.Shutter, 0)) * int64(r.Photons)
	}
	var total int64
	for position := range frames {
		total += int64(r.photonsIn(position))
	}
	return total
}

func uniform(generator *rand.PCG) float64 { return float64(generator.Uint64()>>32) / (1 << 32) }

func (r *Run) appendPhotons(photons []Photon, generator *rand.PCG, of streams, position int) []Photon {
	first, count := len(photons), r.DarkPhotons
	if of == dataStreams {
		count = r.photonsIn(position)
	}
	r.seed(generator, of.photons, position)
	for len(photons) < first+count {
		if x, y, lands := r.aim(generator); lands {
			photons = append(photons, Photon{x, y, r.Energy})
		}
	}
	if r.Lines != (Lines{}) {
		r.seed(generator, of.lines, position)
		for i := range photons[first:] {
			photons[first+i].Energy = r.Lines.pick(uniform(generator))
		}
	}
	if of == dataStreams && (r.Pump != 0 || r.Raster != Raster{}) {
		r.stage(photons[first:], generator, position)
	}
	return photons
}

// pick returns the energy at a quantile of the light.
func (l *Lines) pick(quantile float64) (energy float64) {
	total := 0.0
	for _, line := range l {
		total += line.Share
	}
	rest := quantile * total
	for _, line := range l {
		if line.Share > 0 && rest >= 0 {
			energy, rest = line.Energy, rest-line.Share
		}
	}
	return energy
}

// mainEnergy is that of the first line.
func (r *Run) mainEnergy() float64 {
	if r.Lines == (Lines{}) {
		return r.Energy
	}
	return r.Lines.pick(0)
}

// cloudOf draws the depth at which a photon is absorbed. Its charge diffuses
// with the square root of the way that is left.
func (r *Run) cloudOf(p Photon, generator *rand.PCG) float64 {
	if r.Absorption == 0 {
		return r.Cloud
	}
	const shortestWay = 0.01 // since a cloud has a size from the start
	length := r.Absorption * math.Pow(p.Energy/r.mainEnergy(), 3)
	absorbed := -math.Expm1(-1 / length)
	depth := -length * math.Log(1-absorbed*uniform(generator))
	return r.Cloud * math.Sqrt(max(1-depth, shortestWay))
}

// cloudReach is how many σ of a cloud are drawn. The rest is under 0.001 ADU.
const cloudReach = 5

type shares [2*cloudReach*maxCloud + 2]float64

// deposit integrates a photon's cloud over the pixels. Charge outside the sensor is lost.
func (r *Run) deposit(charge []float32, gains []float64, p Photon, cloud float64) {
	var across, down shares
	left, cols := across.split(p.X, cloud, r.Shape.Cols)
	top, rows := down.split(p.Y, cloud, r.Shape.Rows)
	for y, ofRow := range down[:rows] {
		for x, ofColumn := range across[:cols] {
			i := (top+y)*r.Shape.Cols + left + x
			charge[i] += float32(p.Energy * ofRow * ofColumn * gains[i])
		}
	}
}

// split shares out a cloud along one axis.
func (s *shares) split(centre, cloud float64, length int) (first, count int) {
	first = max(0, int(math.Floor(centre-cloudReach*cloud)))
	count = min(length, int(centre+cloudReach*cloud)+1) - first
	below := func(edge int) float64 { return math.Erf((float64(edge)-centre)/(cloud*math.Sqrt2)) / 2 }
	previous := below(first)
	for i := range count {
		next := below(first + i + 1)
		s[i], previous = next-previous, next
	}
	return first, count
}
