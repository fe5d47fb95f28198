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

// Pattern is an absorber in front of the sensor.
type Pattern string

// The patterns. The empty Pattern means Flat.
const (
	Flat Pattern = "flat" // no absorber
	// Chart is a resolution chart that repeats every ChartSide pixels: a star of
	// 36 spokes, bars with periods of 2, 1, 2/3 and 1/2 pixel, and lettering with
	// strokes of 1/2 and 1/4 pixel. Its dark parts pass a tenth of the light.
	Chart Pattern = "chart"
)

// ChartSide is the width and height of Chart, in pixels.
const ChartSide = 32

const darkTransmission = 0.1

// transmission returns the share of the light that reaches a point.
func (p Pattern) transmission(x, y float64) float64 {
	if p == Chart && chartIsDark(math.Mod(x, ChartSide), math.Mod(y, ChartSide)) {
		return darkTransmission
	}
	return 1
}

func chartIsDark(x, y float64) bool {
	const spokes = 36
	switch {
	case x < 24 && y < 24:
		return math.Hypot(x-12, y-12) < 11 && math.Sin(spokes*math.Atan2(y-12, x-12)) > 0
	case x >= 25 && x < 31 && y >= 1 && y < 23:
		return onBar(y-1, 6)
	case x >= 20 && x < 31 && y >= 25 && y < 31:
		return onBar(x-20, 3)
	}
	return onLetter((x-1)*2, (y-24.5)*2) || onLetter((x-1)*4, (y-29)*4)
}

// onBar lays four groups of bars along t, each a pitch after the last. Bars
// start a quarter of a pixel late, so that the finer ones look even to pixels.
func onBar(t, pitch float64) bool {
	periods := [...]float64{2, 1, 2.0 / 3, 0.5}
	period, within := periods[int(t/pitch)], math.Mod(t, pitch)-0.25
	return within >= 0 && within < pitch*2/3 && math.Mod(within, period) < period/2
}

var lettering = [...]string{
	" #### #     #   #  ###   #### #####",
	"#     #     #   #   #   #     #    ",
	"#     #     #   #   #   #     #    ",
	" ###  #     #   #   #   #     #### ",
	"    # #     #   #   #   #     #    ",
	"    # #     #   #   #   #     #    ",
	"####  #####  ###   ###   #### #####",
}

func onLetter(column, row float64) bool {
	return row >= 0 && int(row) < len(lettering) && column >= 0 && int(column) < len(lettering[0]) && lettering[int(row)][int(column)] == '#'
}
