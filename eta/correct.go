package eta

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
)

// Correction says what a flat field could tell. Each weight runs from 0, where
// the flat field showed only Poisson noise and was not followed, to 1, where it
// was divided by as it is.
type Correction struct {
	PhotonsPerBin float64 `json:"photons_per_bin"` // in the flat field
	PixelWeight   float64 `json:"pixel_weight"`    // of the differences between single pixels
	PatternWeight float64 `json:"pattern_weight"`  // of the pattern that repeats in every pixel
	BinWeight     float64 `json:"bin_weight"`      // of what is left in single bins
	// BlindBins lie in pixels that saw under a twentieth of the flat field's mean, and are NaN.
	BlindBins    int   `json:"blind_bins"`
	BlindPhotons int64 `json:"blind_photons"` // of the image, in those bins
	// LineEnergy is that of the flat field's main line, if it stood in for the energy window.
	LineEnergy float64 `json:"line_energy,omitempty"`
	// Skipped says that the values are plain counts, since the flat field showed
	// the shape of the light and not the sensor's response.
	Skipped bool `json:"skipped,omitempty"`
}

const (
	blindBelow = 0.05
	// leastShare bounds how far a bin is raised above the rest of its pixel. With an
	// energy window the sensor's outermost bins are nearly empty, and would be all noise.
	leastShare = 0.25
)

// An energy window also darkens the pixels on the sensor's edge. They are judged
// apart, so that they do not make the others follow their noise.
const (
	inside = iota
	onEdge
)

func zoneOf(x, y int, shape frame.Shape) int {
	if x == 0 || y == 0 || x == shape.Cols-1 || y == shape.Rows-1 {
		return onEdge
	}
	return inside
}

// Corrected returns the image divided by the sensor's response, which it takes
// from the image of a flat field. Values stay in photons: the response is 1 on
// average.
//
// A flat field seldom has the photons for a division bin by bin. So the response
// follows it from coarse to fine, through regions, pixels, the pattern within a
// pixel and single bins, at each scale only as far as it shows more than noise.
// With energy windows, use Flat, which also chooses the flat field's image.
func (m Image) Corrected(flat Image) ([]float32, Correction, error) {
	var c Corrector
	values, err := m.correct(flat, &c)
	return values, c.Correction, err
}

// correct fills in a Corrector. That gets what each bin expects only if it has room for it.
func (m Image) correct(flat Image, c *Corrector) ([]float32, error) {
	if m.Sensor != flat.Sensor || m.Zoom != flat.Zoom || len(m.Counts) != m.Shape().Pixels() || len(flat.Counts) != len(m.Counts) {
		return nil, fmt.Errorf("a flat field of %v at a zoom of %d does not fit an image of %v at a zoom of %d", flat.Sensor, flat.Zoom, m.Sensor, m.Zoom)
	}
	pixels, shares := flat.fold()
	photons := total(pixels)
	if photons == 0 {
		return nil, errors.New("the flat field has no photons")
	}
	c.PhotonsPerBin = photons / float64(len(m.Counts))
	if c.Skipped = showsLightOnly(pixels, m.Sensor, slices.Equal(m.Counts, flat.Counts)); c.Skipped {
		counts := hostmem.Large[float32](len(m.Counts))
		for i, count := range m.Counts {
			counts[i] = float32(count)
		}
		return counts, nil
	}
	hot := coolHotPixels(pixels, m.Sensor)
	for i := range hot {
		shares.leaveOut(flat, i)
	}
	var levels [3][3]float64
	levels, c.PatternWeight = shares.smooth(pixels, m.Sensor, m.Zoom)
	pixels, c.PixelWeight = pixelResponse(pixels, m.Sensor, levels)
	mean := seeingMean(pixels) / float64(m.Zoom*m.Zoom)
	for i, count := range hot {
		pixels[i] = count
	}
	if !(mean > 0) {
		return nil, errors.New("the flat field has photons only in a few hot pixels")
	}
	c.mean = mean
	return m.divide(flat, response{pixels, shares, mean}, c), nil
}

// response is what a flat field would hold without noise, down to single bins.
type response struct {
	pixels []float64
	shares patterns // of each place in a pixel
	mean   float64  // of a bin
}

// rowPart is the part of a row of bins whose pixels lie on the same sides.
type rowPart struct {
	sideY, sideX, zone int
	bin                int // its first
	first, end         int // its pixels
	place              int // where its row starts within a pixel
}

func (m Image) eachRowPart(visit func(rowPart)) {
	rows, cols := m.Sensor.Rows, m.Sensor.Cols
	for row := range m.Shape().Rows {
		y, x := row/m.Zoom, 0
		for _, end := range [...]int{1, cols - 1, cols} {
			if x < end {
				visit(rowPart{sideOf(y, rows), sideOf(x, cols), zoneOf(x, y, m.Sensor), (row*cols + x) * m.Zoom, y*cols + x, y*cols + end, row % m.Zoom * m.Zoom})
				x = end
			}
		}
	}
}

func (m Image) divide(flat Image, r response, c *Corrector) []float32 {
	within := func(at rowPart) (pixels, shares []float64) {
		return r.pixels[at.first:at.end], r.shares[at.sideY][at.sideX][at.place:][:m.Zoom]
	}
	var scatters [2]scatter
	m.eachRowPart(func(at rowPart) {
		pixels, shares := within(at)
		s, counts := scatters[at.zone], flat.Counts[at.bin:]
		for place, share := range shares {
			for x, ofPixel := range pixels {
				if count, due := float64(counts[x*len(shares)+place]), float64(ofPixel*share); !isOutlier(count, due) {
					s = s.with(count, due)
				}
			}
		}
		scatters[at.zone] = s
	})
	var variances [2]float64
	if m.Zoom > 1 {
		variances = [2]float64{scatters[inside].trueVariance(1), scatters[onEdge].trueVariance(1)}
	}
	c.BinWeight = weight(variances[inside], c.PhotonsPerBin)

	places := float64(m.Zoom * m.Zoom)
	corrected, blind := hostmem.Large[float32](len(m.Counts)), blindBelow*r.mean*places
	m.eachRowPart(func(at rowPart) {
		pixels, shares := within(at)
		variance := variances[at.zone]
		for place, share := range shares {
			if at.zone == onEdge {
				share = max(share, leastShare/places)
			}
			for x, ofPixel := range pixels {
				bin, expected := at.bin+x*len(shares)+place, float64(ofPixel*share)
				if count := float64(flat.Counts[bin]); m.Zoom > 1 && (variance > 0 || isOutlier(count, expected)) {
					expected = max(expected+float64(follow(variance, count, expected)*(count-expected)), leastShare*expected)
				}
				corrected[bin] = float32(float64(m.Counts[bin]) * r.mean / expected)
				if ofPixel < blind {
					corrected[bin], expected = float32(math.NaN()), math.NaN()
					c.BlindBins++
					c.BlindPhotons += int64(m.Counts[bin])
				}
				if c.expected != nil {
					c.expected[bin] = expected
				}
			}
		}
	})
	return corrected
}

// seeingMean returns the mean of the pixels that are not blind.
func seeingMean(pixels []float64) float64 {
	meanFrom := func(least float64) float64 {
		var sum, count float64
		for _, expected := range pixels {
			if expected >= least {
				sum, count = sum+expected, count+1
			}
		}
		return sum / count
	}
	return meanFrom(blindBelow * meanFrom(0))
}

// scatter measures how far counts stray from what was expected.
type scatter struct{ excess, squares float64 }

// with uses that (n−m)²−n averages 0 for Poisson counts, with a variance of 2m².
func (s scatter) with(count, expected float64) scatter {
	return scatter{s.excess + (float64((count-expected)*(count-expected)) - count), s.squares + float64(expected*expected)}
}

// significance is the σ by which a scatter must stand above the noise to be believed.
const significance = 3.5

// trueVariance returns the relative variance beyond Poisson's, or 0 if chance
// could explain it. The counts were independent one in every overlap.
func (s scatter) trueVariance(overlap float64) float64 {
	const coincidences = 8 // in a very sparse flat field, two photons in one place add 2 by chance
	if s.excess <= float64(significance*math.Sqrt(2*overlap*s.squares))+float64(coincidences*overlap) {
		return 0
	}
	return s.excess / s.squares
}

// weight is how far to follow a count, so that the error is least.
func weight(trueVariance, expected float64) float64 {
	signal := float64(trueVariance * expected)
	return signal / (signal + 1)
}

// outlier is the squared σ past which one place speaks for itself, such as a dead
// block, without making the rest of the sensor follow its noise.
const outlier = 36

// surelySeen is the photons of which chance hides all as seldom as it makes an outlier.
const surelySeen = 20

func isOutlier(count, due float64) bool { return (count-due)*(count-due) > outlier*(due+1) }

// follow is the weight of a count, which is nearly 1 for an outlier.
func follow(trueVariance, count, due float64) float64 {
	w := weight(trueVariance, due)
	if isOutlier(count, due) {
		ratio := outlier * (due + 1) / ((count - due) * (count - due))
		w = max(w, 1-float64(ratio*ratio/2))
	}
	return w
}

// pixelResponse returns the counts that each pixel would have without noise. It
// starts from the levels of the sensor's sides.
func pixelResponse(counts []float64, shape frame.Shape, levels [3][3]float64) (expected []float64, pixelWeight float64) {
	seen, due := newBoxes(shape), newBoxes(shape)
	seen.sum(counts)
	expected = make([]float64, len(counts))
	for y := range shape.Rows {
		for x := range shape.Cols {
			expected[y*shape.Cols+x] = levels[sideOf(y, shape.Rows)][sideOf(x, shape.Cols)]
		}
	}
	mean := total(counts) / total(expected)
	for i := range expected {
		expected[i] *= mean
	}
	due.sum(expected)
	inBox, dueInBox := make([]float64, len(counts)), make([]float64, len(counts))
	zones := make([]uint8, len(counts))
	for _, reach := range []int{121, 40, 13, 4, 1, 0} { // each box is a third of the last
		for i := 0; reach == 0 && i < len(zones); i++ {
			zones[i] = uint8(zoneOf(i%shape.Cols, i/shape.Cols, shape))
		}
		seen.around(inBox, reach)
		due.around(dueInBox, reach)
		var scatters [2]scatter
		for i, count := range inBox {
			if !isOutlier(count, dueInBox[i]) {
				scatters[zones[i]] = scatters[zones[i]].with(count, dueInBox[i])
			}
		}
		overlap, changed := float64((2*reach+1)*(2*reach+1)), false
		variances := [2]float64{scatters[inside].trueVariance(overlap), scatters[onEdge].trueVariance(overlap)}
		for i, count := range inBox {
			w, off := follow(variances[zones[i]], count, dueInBox[i]), count-dueInBox[i]
			if count == 0 && dueInBox[i] > surelySeen {
				w = 1
			}
			if w > 0 && dueInBox[i] > 0 {
				expected[i], changed = expected[i]*(1+w*off/dueInBox[i]), true
			}
		}
		if changed {
			due.sum(expected)
		}
		pixelWeight = weight(variances[inside], mean)
	}
	return expected, pixelWeight
}

// coolHotPixels gives each pixel far above its neighbours their median, so that
// it does not spread into the regions around it. It returns their true counts.
func coolHotPixels(counts []float64, shape frame.Shape) map[int]float64 {
	const least, factor = 15, 5
	hot, near := map[int]float64{}, make([]float64, 0, 9)
	for i, count := range counts {
		x, y := i%shape.Cols, i/shape.Cols
		// Most pixels are cleared by two neighbours.
		if count <= least || x > 0 && x < shape.Cols-1 && count <= factor*min(counts[i-1], counts[i+1]) {
			continue
		}
		near = near[:0]
		for row := max(y-1, 0); row <= min(y+1, shape.Rows-1); row++ {
			near = append(near, counts[row*shape.Cols+max(x-1, 0):row*shape.Cols+min(x+2, shape.Cols)]...)
		}
		slices.Sort(near)
		if median := near[len(near)/2]; count > least+float64(factor*median) {
			hot[i], counts[i] = count, median
		}
	}
	return hot
}

// boxes adds up squares of any size in constant time.
type boxes struct {
	frame.Shape
	below []float64 // the sum above and left of each corner between pixels
}

func newBoxes(shape frame.Shape) boxes {
	return boxes{shape, make([]float64, (shape.Rows+1)*(shape.Cols+1))}
}

func (b boxes) sum(values []float64) {
	for y := range b.Rows {
		above, row, left := b.below[y*(b.Cols+1)+1:], b.below[(y+1)*(b.Cols+1)+1:], 0.0
		for x, value := range values[y*b.Cols:][:b.Cols] {
			left += value
			row[x] = above[x] + left
		}
	}
}

// around gives each pixel the sum of those within reach of it.
func (b boxes) around(into []float64, reach int) {
	for y := range b.Rows {
		top, bottom := b.below[max(y-reach, 0)*(b.Cols+1):], b.below[min(y+reach+1, b.Rows)*(b.Cols+1):]
		for x := range b.Cols {
			left, right := max(x-reach, 0), min(x+reach+1, b.Cols)
			into[y*b.Cols+x] = bottom[right] - bottom[left] - (top[right] - top[left])
		}
	}
}
