package health

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// hotRadius is how far the pixels reach that a hot one is compared with.
const hotRadius = 2

// HotPixels returns the pixels with far more hits than both the whole sensor
// and their surroundings, so that a lit region does not count.
func HotPixels(hits []uint32, shape frame.Shape) (hot []int) {
	var around []uint32
	for i := 0; i < len(hits); i += len(hits)/(1<<14) | 1 {
		around = append(around, hits[i])
	}
	sensorLimit := hotLimit(around)
	for i, count := range hits {
		if float64(count) <= sensorLimit {
			continue
		}
		x, y := i%shape.Cols, i/shape.Cols
		around = around[:0]
		for row := max(0, y-hotRadius); row <= min(y+hotRadius, shape.Rows-1); row++ {
			around = append(around, hits[row*shape.Cols:][max(0, x-hotRadius):min(x+hotRadius+1, shape.Cols)]...)
		}
		if standsOut(count, around) {
			hot = append(hot, i)
		}
	}
	return hot
}

// standsOut says whether count is above the hotLimit of the others. It spares
// the pixels of a lit region the sort.
func standsOut(count uint32, others []uint32) bool {
	low := 0
	for _, other := range others {
		if other <= count/3 {
			low++
		}
	}
	return low > len(others)/2 && float64(count) > hotLimit(others)
}

// hotLimit is three times the median count, plus more than Poisson noise ever adds.
func hotLimit(counts []uint32) float64 {
	slices.Sort(counts)
	median := float64(counts[len(counts)/2])
	return 3*median + float64(8*math.Sqrt(median)) + 12
}

// sharingFrames is how many frames of a run show whether a pixel shares its charge.
const sharingFrames = 256

// withoutLit leaves out the pixels whose neighbours mostly gain charge when they
// fire, as they do under a focused beam.
func (e *examiner) withoutLit(pixels []int) ([]int, error) {
	shape, frames := e.info.Shape, min(e.info.Frames, sharingFrames)
	votes := make(map[int]int, len(pixels))
	for k := 0; k < frames && len(pixels) > 0; k++ {
		if err := e.read(k * e.info.Frames / frames); err != nil {
			return nil, err
		}
		for _, i := range pixels {
			if !(e.distance(i) > 1) {
				continue
			}
			// A flash raises the pixels at the corners as much as those beside. The noise of this sum is 2.8σ.
			spill := 0.0
			for k, weight := range [...]float64{-1, 1, -1, 1, 0, 1, -1, 1, -1} {
				x, y := i%shape.Cols+k%3-1, i/shape.Cols+k/3-1
				if x >= 0 && x < shape.Cols && y >= 0 && y < shape.Rows && !math.IsNaN(e.distance(y*shape.Cols+x)) {
					spill += float64(weight * e.distance(y*shape.Cols+x) * e.Sigma)
				}
			}
			if spill > 3 {
				votes[i]++
			} else {
				votes[i]--
			}
		}
	}
	return slices.DeleteFunc(pixels, func(i int) bool { return votes[i] > 0 }), nil
}
