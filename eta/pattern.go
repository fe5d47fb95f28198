package eta

import (
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// A pixel lies at the start, in the middle or at the end of each axis.
const (
	atStart = iota
	inMiddle
	atEnd
)

func sideOf(at, length int) int {
	switch {
	case length < 3 || at > 0 && at < length-1:
		return inMiddle
	case at == 0:
		return atStart
	}
	return atEnd
}

// patterns hold a value for each place within a pixel, by the pixel's side along
// y and along x. The edges are apart, since photons lose charge over them: folded
// in with the rest, they would draw a grid on the whole image.
type patterns [3][3][]float64

// fold returns the photons in each pixel, and at each place within the pixels.
func (m Image) fold() (pixels []float64, p patterns) {
	for i := range 9 {
		p[i/3][i%3] = make([]float64, m.Zoom*m.Zoom)
	}
	whole := make([]int64, m.Sensor.Pixels())
	m.eachRowPart(func(s rowPart) {
		counts, ofPixels := m.Counts[s.bin:], whole[s.first:s.end]
		for place := range m.Zoom {
			var sum int64
			for x := range ofPixels {
				count := int64(counts[x*m.Zoom+place])
				ofPixels[x], sum = ofPixels[x]+count, sum+count
			}
			p[s.sideY][s.sideX][s.place+place] += float64(sum)
		}
	})
	pixels = make([]float64, len(whole))
	for i, count := range whole {
		pixels[i] = float64(count)
	}
	return pixels, p
}

// leaveOut takes a pixel's photons out of the fold.
func (p *patterns) leaveOut(m Image, pixel int) {
	x, y := pixel%m.Sensor.Cols, pixel/m.Sensor.Cols
	counts := p[sideOf(y, m.Sensor.Rows)][sideOf(x, m.Sensor.Cols)]
	for place := range counts {
		counts[place] -= float64(m.Counts[((y*m.Zoom+place/m.Zoom)*m.Sensor.Cols+x)*m.Zoom+place%m.Zoom])
	}
}

// smooth turns the counts into shares of a pixel. It returns how many photons a
// pixel on each side sees for one in the middle, and the weight of the middle's pattern.
func (p *patterns) smooth(pixels []float64, shape frame.Shape, zoom int) (levels [3][3]float64, patternWeight float64) {
	shares := slices.Clone(p[inMiddle][inMiddle])
	patternWeight = smoothPattern(shares)
	var alongY, alongX [3][]float64
	for side := range 3 {
		alongY[side] = edgeProfile(p[side][inMiddle], shares, zoom, zoom, lineBeside(pixels, side, shape.Rows, shape.Cols, shape.Cols, 1))
		alongX[side] = edgeProfile(p[inMiddle][side], shares, zoom, 1, lineBeside(pixels, side, shape.Cols, shape.Rows, 1, shape.Cols))
	}
	for i := range 9 {
		pattern, level := p[i/3][i%3], &levels[i/3][i%3]
		for place, share := range shares {
			pattern[place] = float64(share * alongY[i/3][place/zoom] * alongX[i%3][place%zoom])
			*level += pattern[place]
		}
		for place := range pattern {
			pattern[place] /= *level
		}
	}
	return levels, patternWeight
}

// fewPlaces asks more evidence of a pattern, as if its counts overlapped. Chance
// strays further over few places, and what is followed shows in every pixel.
const fewPlaces = 3

// smoothPattern turns the counts at each place in a pixel into shares.
func smoothPattern(pattern []float64) float64 {
	var s scatter
	photons := max(total(pattern), 1)
	even := photons / float64(len(pattern))
	for _, count := range pattern {
		s = s.with(count, even)
	}
	w := weight(s.trueVariance(fewPlaces), even)
	for i, count := range pattern {
		pattern[i] = (even + float64(w*(count-even))) / photons
	}
	return w
}

// lineBeside returns the mean photons of the few rows or columns next to an edge,
// without their ends. It is 0 where there is no edge.
func lineBeside(pixels []float64, side, lines, length, lineStride, stride int) (mean float64) {
	depth := min(4, lines-2)
	for i := 1; side != inMiddle && i <= depth; i++ {
		line := i
		if side == atEnd {
			line = lines - 1 - i
		}
		for at := range length {
			if sideOf(at, length) == inMiddle {
				mean += pixels[line*lineStride+at*stride] / float64(depth)
			}
		}
	}
	return mean
}

// edgeProfile returns the response across the pixels of an edge, against that of
// the line beside them. stride is the step from one place across to the next.
func edgeProfile(counts, shares []float64, zoom, stride int, beside float64) []float64 {
	const leastResponse = 1e-3 // keeps every share above 0
	seen, due := make([]float64, zoom), make([]float64, zoom)
	for place, count := range counts {
		seen[place/stride%zoom] += count
		due[place/stride%zoom] += float64(beside * shares[place])
	}
	var s scatter
	for i, count := range seen {
		if !isOutlier(count, due[i]) {
			s = s.with(count, due[i])
		}
	}
	profile := slices.Repeat([]float64{1}, zoom)
	for i, count := range seen {
		if due[i] > 0 {
			profile[i] = max(1+follow(s.trueVariance(fewPlaces), count, due[i])*(count-due[i])/due[i], leastResponse)
		}
	}
	return profile
}
