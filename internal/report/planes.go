package report

import (
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

// mostGroupImages is how many groups' images a page shows.
const mostGroupImages = 3

// planes joins the images of groups as they are read. Each is a pixel's mean in one frame, or NaN.
type planes struct {
	shape    frame.Shape
	quantity string // such as "photons per pixel and frame"
	design   *design
	// sums and frames are for each side and pixel.
	sums, frames [2][]float64
	listed       []int
}

// planesBytes is the memory that they take for each pixel, with the planes that a figure is drawn from.
const planesBytes = 8 * 8

func newPlanes(shape frame.Shape, quantity string, d *design) *planes {
	p := &planes{shape: shape, quantity: quantity, design: d}
	for side := range p.sums {
		if side == off || d != nil && d.sides != nil {
			p.sums[side], p.frames[side] = make([]float64, shape.Pixels()), make([]float64, shape.Pixels())
		}
	}
	if d != nil && len(d.Groups) > 1 && !d.isMap() {
		p.listed = spaced(len(d.Groups), mostGroupImages)
	}
	return p
}

// addPlane takes a group's means, and the frames that had each pixel. It draws a few of the groups.
func (b *builder) addPlane(s *Section, p *planes, g int, means []float64, frames func(pixel int) float64, caption string) {
	side := off
	if p.design != nil {
		side = p.design.sideOf[g]
	}
	for pixel, mean := range means {
		if n := frames(pixel); isFinite(mean) {
			p.sums[side][pixel] += n * mean
			p.frames[side][pixel] += n
		}
	}
	if slices.Contains(p.listed, g) {
		title := p.design.name(g)
		b.draw(s, "Image of a group", plot.Map(pixelAxes(nameOf(title)), p.quantity, p.shape, means),
			caption+"“"+title+"”, from "+words.CountOf(p.design.Groups[g].Frames, "frame")+"."+someGroups(p.design, len(p.listed)))
	}
}

// mean returns that of all frames.
func (p *planes) mean() []float64 {
	sums, frames := slices.Clone(p.sums[off]), slices.Clone(p.frames[off])
	addTo(sums, p.sums[on])
	addTo(frames, p.frames[on])
	for pixel := range sums {
		sums[pixel] /= frames[pixel]
	}
	return sums
}

// difference returns on minus off.
func (p *planes) difference() []float64 {
	values := make([]float64, p.shape.Pixels())
	for pixel := range values {
		values[pixel] = p.sums[on][pixel]/p.frames[on][pixel] - p.sums[off][pixel]/p.frames[off][pixel]
	}
	return values
}

func (b *builder) drawImageDifference(s *Section, p *planes, caption string) {
	if d := p.design; d != nil && d.sides != nil {
		b.draw(s, "Image: on minus off", plot.SignedMap(pixelAxes("Image: on minus off"), p.quantity, p.shape, p.difference()), caption+d.difference()+allSteps(d)+".")
	}
}
