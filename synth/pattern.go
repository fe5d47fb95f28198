package synth

import (
	"cmp"
	"math"
	"math/rand/v2"
)

// Pattern is how the light falls on the sensor.
type Pattern string

// The patterns. The empty Pattern means Flat.
const (
	Flat Pattern = "flat" // no absorber
	// Chart is a resolution chart that repeats every ChartSide pixels: a star of
	// 36 spokes, bars with periods of 2, 1, 2/3 and 1/2 pixel, and lettering with
	// strokes of 1/2 and 1/4 pixel. Its dark parts pass a tenth of the light.
	Chart      Pattern = "chart"
	Spot       Pattern = "spot" // a round Gaussian focus
	NarrowLine Pattern = "line" // a Gaussian focus in x, from the first row to the last
	Edge       Pattern = "edge" // flat light, of which a tenth passes to the left of where a NarrowLine would be
)

// Focus is the place and size of a Spot or a NarrowLine, or the place of an Edge.
type Focus struct {
	X, Y       float64 // from the centre of the pixel (Cols/2, Rows/2)
	Width      float64 // σ in pixels; 0.3 by default
	Background float64 // the share of the photons that land evenly instead
	// A line or an edge lies at x = X + tan(Tilt)·dy + Curvature·dy²/2, where dy counts from Y. Tilt is in degrees.
	Tilt, Curvature float64
	Losses          [8]Loss // of a line; zero entries do not count
}

// Loss is a copy of a line, as in an inelastic spectrum.
type Loss struct {
	Offset float64 // in x
	Share  float64 // of the photons, relative to the line's own
	Width  float64 // σ in pixels, besides the line's own
}

// courseAt returns the x of a line or an edge.
func (r *Run) courseAt(y float64) float64 {
	centreX, centreY := r.focusCentre()
	dy := y - centreY
	return centreX + float64(math.Tan(r.Focus.Tilt*math.Pi/180)*dy) + float64(r.Focus.Curvature*dy*dy/2)
}

// loss draws how far a photon lands from the line.
func (f *Focus) loss(random *rand.Rand) float64 {
	total := 1.0
	for _, loss := range f.Losses {
		total += loss.Share
	}
	if total == 1 {
		return 0
	}
	rest := total * random.Float64()
	for _, loss := range f.Losses {
		if rest -= loss.Share; rest < 0 {
			return loss.Offset + loss.Width*random.NormFloat64()
		}
	}
	return 0
}

func (r *Run) focusCentre() (x, y float64) {
	return float64(r.Shape.Cols/2) + 0.5 + r.Focus.X, float64(r.Shape.Rows/2) + 0.5 + r.Focus.Y
}

// Focused reports whether the pattern is a spot or a line.
func (p Pattern) Focused() bool { return p == Spot || p == NarrowLine }

// aim draws the place of a photon, which may be absorbed or miss the sensor.
func (r *Run) aim(generator *rand.PCG) (x, y float64, lands bool) {
	cols, rows := float64(r.Shape.Cols), float64(r.Shape.Rows)
	x, y = uniform(generator)*cols, uniform(generator)*rows
	if r.Pattern.Focused() && uniform(generator) >= r.Focus.Background {
		random, width := rand.New(generator), cmp.Or(r.Focus.Width, 0.3)
		centreX, centreY := r.focusCentre()
		if r.Pattern == Spot {
			x = centreX + width*random.NormFloat64()
			y = centreY + width*random.NormFloat64()
		} else {
			x = r.courseAt(y) + width*random.NormFloat64()
			x += r.Focus.loss(random)
		}
		return x, y, r.onSensor(x, y)
	}
	passing := r.transmission(x, y)
	return x, y, passing == 1 || uniform(generator) < passing
}

func (r *Run) onSensor(x, y float64) bool {
	return x >= 0 && x < float64(r.Shape.Cols) && y >= 0 && y < float64(r.Shape.Rows)
}

// ChartSide is the width and height of Chart, in pixels.
const ChartSide = 32

const darkTransmission = 0.1

// transmission returns the share of the light that reaches a point.
func (r *Run) transmission(x, y float64) float64 {
	if r.Pattern == Chart && chartIsDark(math.Mod(x, ChartSide), math.Mod(y, ChartSide)) || r.Pattern == Edge && x < r.courseAt(y) {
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
