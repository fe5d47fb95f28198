package eta

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// Remedy says how tables were learnt from light that was plainly uneven. Ranks
// are positions only if the light, folded into one pixel, is even.
type Remedy string

// The remedies. Even light needs none.
const (
	EvenPart Remedy = "even-part" // only the evenly lit rows and columns taught
	AlongX   Remedy = "along-x"   // the light was even only along x, whose table serves y too
	AlongY   Remedy = "along-y"   // the reverse
	// ShapesOnly is for Resolve: the light was a spot, so the cloud is the Gaussian that fits its photons.
	ShapesOnly Remedy = "shapes-only"
)

// profile counts the photons in each column or row, without the two on the sensor's edge.
type profile []float64

func newProfiles(shape frame.Shape) (x, y profile) {
	return make(profile, max(shape.Cols-2, 0)), make(profile, max(shape.Rows-2, 0))
}

// stands returns a weighted sum around a place, if it is more than both noise
// and a share of the light there, and 0 otherwise.
func (p profile) stands(at int, weights [5]float64, contrast float64) float64 {
	const sigmas = 5
	var sum, variance float64
	for k, weight := range weights {
		count := p[min(max(at+k-2, 0), len(p)-1)]
		sum, variance = sum+float64(weight*count), variance+float64(weight*weight*(count+1))
	}
	if sum = math.Abs(sum); sum > sigmas*math.Sqrt(variance) && sum > contrast*p[at] {
		return sum
	}
	return 0
}

// detail is what a place has of structure as fine as a pixel. Smooth light folds
// to even light however steep it is, so this takes the fourth difference.
func (p profile) detail(at int) float64 {
	return p.stands(at, [5]float64{1. / 16, -4. / 16, 6. / 16, -4. / 16, 1. / 16}, 0.05)
}

// sharpness is about the share of the light that is in such structure.
func (p profile) sharpness() (share float64) {
	for at := range p {
		share += p.detail(at)
	}
	return share / max(total(p), 1)
}

// isNarrow reports whether the light is as concentrated as a focus with a σ of 0.6 pixel, on a sensor that is much wider.
func (p profile) isNarrow() bool {
	const lines = 2.4
	var pairs float64
	for _, count := range p {
		pairs += float64(count * (count - 1))
	}
	return float64(len(p)) > 2*lines && total(p)*total(p) < lines*pairs
}

// Limits of sharpness.
const (
	// harmless is that of a narrow line with about a hundredth of the light.
	harmless = 0.005
	// focused is that of a line or spot with a σ of half a pixel. Wider ones fold to within 1.5% of even.
	focused = 1.0 / 3
)

// unevenLines marks the columns or rows of the whole sensor that have detail or a slope, and their neighbours.
func (p profile) unevenLines() []bool {
	marks := make([]bool, len(p)+2)
	for at := range p {
		if p.detail(at) > 0 || p.stands(at, [5]float64{0, -1, 0, 1, 0}, 0.3) > 0 {
			marks[at], marks[at+1], marks[at+2] = true, true, true
		}
	}
	return marks
}

// lighting is what a sample shows of the light on a flat field.
type lighting struct {
	sharpX, sharpY         float64
	narrowX, narrowY       bool
	unevenCols, unevenRows []bool
	evenPhotons            float64 // in the whole flat field, outside those
	restIsEven             bool    // pixel by pixel too, which a chart is not
}

// lightingOf takes a sample in which each photon stands for so many.
func lightingOf(sample []sampled, each int, shape frame.Shape) lighting {
	alongX, alongY := newProfiles(shape)
	for _, p := range sample {
		x, y := split(p.centre)
		alongX[x-1]++
		alongY[y-1]++
	}
	l := lighting{sharpX: alongX.sharpness(), sharpY: alongY.sharpness(), narrowX: alongX.isNarrow(), narrowY: alongY.isNarrow()}
	if max(l.sharpX, l.sharpY) <= harmless {
		return l
	}
	l.unevenCols, l.unevenRows = alongX.unevenLines(), alongY.unevenLines()
	pixels := make([]float64, shape.Pixels())
	for _, p := range sample {
		x, y := split(p.centre)
		pixels[y*shape.Cols+x]++
	}
	var rest []float64
	for y := 1; y < shape.Rows-1; y++ {
		for x := 1; x < shape.Cols-1; x++ {
			if !l.unevenCols[x] && !l.unevenRows[y] {
				rest = append(rest, pixels[y*shape.Cols+x])
			}
		}
	}
	l.evenPhotons, l.restIsEven = total(rest)*float64(each), areEven(rest)
	return l
}

// areEven reports whether counts differ by no more than a sensor's pixels may, beyond their noise.
func areEven(counts []float64) bool {
	const rms = 0.1
	var s scatter
	mean := total(counts) / float64(len(counts))
	for _, count := range counts {
		s = s.with(count, mean)
	}
	return s.trueVariance(1) <= rms*rms
}

func (l *lighting) isUneven(centre uint32) bool {
	x, y := split(centre)
	return l.unevenCols[x] || l.unevenRows[y]
}

// remedy chooses what leaves the least error, and reports whether tables can be learnt at all.
func (l *lighting) remedy() (r Remedy, possible bool) {
	const plenty, enough = 20_000, 1000 // photons, whose noise moves positions by some 0.003 and 0.013 pixel
	least, most := min(l.sharpX, l.sharpY), max(l.sharpX, l.sharpY)
	// A faint line counts only on an even ground. A chart has faint lines everywhere, which cancel.
	oneAxis := least < most/3 && (l.restIsEven || most > focused/3)
	switch {
	case most <= harmless:
		return "", true
	case l.evenPhotons >= plenty && l.restIsEven:
		return EvenPart, true
	case oneAxis && l.sharpX < l.sharpY:
		return AlongX, true
	case oneAxis:
		return AlongY, true
	// A small rest is worth its noise only if the sharp light would do more harm.
	case l.evenPhotons >= enough && (most >= focused || l.restIsEven && most > 5/math.Sqrt(l.evenPhotons)):
		return EvenPart, true
	}
	return "", most < focused
}

// mirror gives both axes the table of the even one. How they depend on each
// other was not seen, so they are taken as independent.
func (c counts) mirror(r Remedy) {
	if r == AlongX {
		copy(c.Y, c.X)
	} else {
		copy(c.X, c.Y)
	}
	photons, cells := total(c.X), int64(len(c.Joint))
	for i := range cells {
		c.Joint[i] = photons*(i+1)/cells - photons*i/cells
	}
}

// showsLightOnly reports whether a flat field with these photons in its pixels
// shows the shape of the light, and not the sensor's response: if it is a focus
// in the dark, or an uneven sample that stands in as its own flat field.
func showsLightOnly(pixels []float64, shape frame.Shape, isTheSample bool) bool {
	alongX, alongY := newProfiles(shape)
	for y := range alongY {
		for x, count := range pixels[(y+1)*shape.Cols+1:][:len(alongX)] {
			alongX[x] += count
			alongY[y] += count
		}
	}
	if !isTheSample {
		return alongX.isFocusInTheDark() || alongY.isFocusInTheDark()
	}
	var inner []float64
	for y := range alongY {
		inner = append(inner, pixels[(y+1)*shape.Cols+1:][:len(alongX)]...)
	}
	return !areEven(inner) || max(alongX.sharpness(), alongY.sharpness()) > harmless
}

func (p profile) isFocusInTheDark() bool {
	return p.sharpness() >= focused && slices.Sorted(slices.Values(p))[len(p)/2] < blindBelow*total(p)/float64(len(p))
}
