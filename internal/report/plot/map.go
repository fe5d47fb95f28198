package plot

import (
	"image"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/sluice-xray/sluice/frame"
)

const (
	mostCells    = 512 // along a side of a map; about the dots that it gets
	longestRatio = 8   // of a map's sides; a thinner frame is stretched
)

// Map draws a value for each pixel, with row 0 at the top and square pixels.
// The colours span the 0.5th to the 99.5th percentile, so that a hot pixel does
// not hide the rest, and what is not finite is grey. A large frame is drawn as
// the means of square blocks, and a single row or column as a curve.
func Map(axes Axes, unit string, shape frame.Shape, values []float64) Panel {
	return ZoomedMap(axes, unit, shape, values, 1)
}

// ZoomedMap is a Map of an image with zoom values along each side of a pixel.
// Its axes count pixels.
func ZoomedMap(axes Axes, unit string, shape frame.Shape, values []float64, zoom float64) Panel {
	width, height := float64(shape.Cols)/zoom, float64(shape.Rows)/zoom
	switch {
	case shape.Rows == 1:
		return Steps(Axes{axes.Title, axes.X, unit}, Series{Hi: width, Values: values})
	case shape.Cols == 1:
		return Steps(Axes{axes.Title, axes.Y, unit}, Series{Hi: height, Values: values})
	}
	return Plane(axes, unit, shape, values, Extent{Right: width, Bottom: height})
}

// Extent gives the coordinates of a plane's edges. They grow rightwards and
// downwards, as a frame's do.
type Extent struct{ Left, Right, Top, Bottom float64 }

// Plane is a Map with any coordinates, such as a histogram of two variables.
func Plane(axes Axes, unit string, shape frame.Shape, values []float64, e Extent) Panel {
	small, values := blockMeans(shape, values)
	lo, hi := colourRange(values)
	panel := planeOf(axes, shape, shaded(small, values, lo, hi, shadeColours), e)
	panel.key = func(c draw.Canvas) { drawColourBar(c, unit, lo, hi, shadeColours) }
	return panel
}

// shaded takes a ramp whose last colour is for what is not finite.
func shaded(shape frame.Shape, values []float64, lo, hi float64, colours color.Palette) raster {
	shades, none := make([]uint8, len(values)), len(colours)-1
	for i, value := range values {
		shades[i] = uint8(none)
		if finite(value) {
			shades[i] = uint8(math.Round(float64(none-1) * min(max((value/2-lo/2)/(hi/2-lo/2), 0), 1)))
		}
	}
	return raster{shape, shades, colours}
}

// signedColours go from blue through white to orange.
var signedColours = func() color.Palette {
	below := blends(lineColours[0], lineShades)
	slices.Reverse(below)
	return slices.Concat(below, blends(lineColours[1], lineShades)[1:], shadeColours[noValue:])
}()

// SignedMap is a Map of differences, in which 0 is white.
func SignedMap(axes Axes, unit string, shape frame.Shape, values []float64) Panel {
	if shape.Rows == 1 || shape.Cols == 1 {
		return Map(axes, unit, shape, values).WithLevel(0)
	}
	small, values := blockMeans(shape, values)
	lo, hi := colourRange(values)
	hi = max(-lo, hi)
	panel := planeOf(axes, shape, shaded(small, values, -hi, hi, signedColours), Extent{Right: float64(shape.Cols), Bottom: float64(shape.Rows)})
	panel.key = func(c draw.Canvas) { drawColourBar(c, unit, -hi, hi, signedColours) }
	return panel
}

// Filling returns a Plane that fills its room, as its axes have different units.
func (p Panel) Filling() Panel {
	p.ratio = 0
	return p
}

// planeOf returns a panel in the proportions of shape, which still needs its key.
func planeOf(axes Axes, shape frame.Shape, r raster, e Extent) Panel {
	p := newPlot(axes)
	p.Add(r)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = e.Left, e.Right, e.Top, e.Bottom
	p.Y.Scale = plot.InvertedScale{Normalizer: plot.LinearScale{}}
	p.X.Padding, p.Y.Padding = 0, 0
	return Panel{plot: p, ratio: min(max(float64(shape.Cols)/float64(shape.Rows), 1.0/longestRatio), longestRatio)}
}

func drawColourBar(c draw.Canvas, unit string, lo, hi float64, colours color.Palette) {
	ramp := make([]uint8, len(colours)-1)
	for i := range ramp {
		ramp[i] = uint8(len(ramp) - 1 - i)
	}
	bar := newPlot(Axes{Y: unit})
	bar.HideX()
	bar.Add(raster{frame.Shape{Rows: len(ramp), Cols: 1}, ramp, colours})
	bar.X.Min, bar.X.Max, bar.Y.Min, bar.Y.Max = 0, 1, lo, hi
	bar.X.Padding, bar.Y.Padding = 0, 0
	c.Max.X = bar.DataCanvas(c).Min.X + barWidth
	bar.Draw(c)
}

// blockMeans shrinks a frame to mostCells a side, by the means of its finite values.
func blockMeans(shape frame.Shape, values []float64) (frame.Shape, []float64) {
	side := (max(shape.Rows, shape.Cols) + mostCells - 1) / mostCells
	if side == 1 {
		return shape, values
	}
	// A thin frame is stretched, and so keeps its few rows or columns.
	down, across := min(side, 1+shape.Rows*longestRatio/mostCells), min(side, 1+shape.Cols*longestRatio/mostCells)
	small := frame.Shape{Rows: (shape.Rows + down - 1) / down, Cols: (shape.Cols + across - 1) / across}
	means, counts := make([]float64, small.Pixels()), make([]float64, small.Pixels())
	for y := range shape.Rows {
		for x, value := range values[y*shape.Cols:][:shape.Cols] {
			if cell := y/down*small.Cols + x/across; finite(value) {
				means[cell] += value
				counts[cell]++
			}
		}
	}
	for i := range means {
		means[i] /= counts[i]
	}
	return small, means
}

func colourRange(values []float64) (lo, hi float64) {
	sorted := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return !finite(v) })
	if len(sorted) == 0 {
		return 0, 1
	}
	slices.Sort(sorted)
	tail, last := len(sorted)/200, len(sorted)-1
	lo, hi = sorted[tail], sorted[last-tail]
	if lo == hi {
		lo, hi = sorted[0], sorted[last] // the few that differ are what there is to see
	}
	if lo > 0 && lo < hi/5 {
		lo = 0
	}
	return widened(lo, hi)
}

// noValue is the shade of what is not finite. Those below it are the ramp.
const noValue = 192

// shadeColours rise in lightness from dark violet through red to pale yellow,
// and stay clear of grey.
var shadeColours = func() color.Palette {
	stops := [][3]float64{{8, 6, 32}, {72, 20, 110}, {160, 45, 105}, {228, 92, 55}, {250, 172, 40}, {253, 250, 180}}
	palette := make(color.Palette, noValue, noValue+1)
	for i := range palette {
		step, part := math.Modf(float64(i*(len(stops)-1)) / noValue)
		from, to := stops[int(step)], stops[int(step)+1]
		mix := func(c int) uint8 { return uint8(from[c] + part*(to[c]-from[c])) }
		palette[i] = color.RGBA{mix(0), mix(1), mix(2), 255}
	}
	return append(palette, color.RGBA{170, 180, 185, 255})
}()

// raster fills a plot with shades.
type raster struct {
	shape   frame.Shape
	shades  []uint8
	colours color.Palette
}

// Plot enlarges the cells to the canvas's own dots, since the canvas would blur them.
func (r raster) Plot(c draw.Canvas, _ *plot.Plot) {
	dots := func(l vg.Length) int { return int(math.Round(l.Dots(dotsPerInch))) }
	length := func(dots int) vg.Length { return vg.Length(dots) * vg.Inch / dotsPerInch }
	left, bottom := dots(c.Min.X), dots(c.Min.Y)
	width, height := max(1, dots(c.Max.X)-left), max(1, dots(c.Max.Y)-bottom)
	picture := image.NewPaletted(image.Rect(0, 0, width, height), r.colours)
	for y := range height {
		row := r.shades[(2*y+1)*r.shape.Rows/(2*height)*r.shape.Cols:]
		for x := range width {
			picture.Pix[y*width+x] = row[(2*x+1)*r.shape.Cols/(2*width)]
		}
	}
	c.DrawImage(vg.Rectangle{Min: vg.Point{X: length(left), Y: length(bottom)},
		Max: vg.Point{X: length(left + width), Y: length(bottom + height)}}, picture)
}

// Marks are pixels of one kind.
type Marks struct {
	Name   string
	Pixels []image.Point
}

// MarkedPixels draws up to five kinds of pixel on an empty frame, each large
// enough to see. Pixels outside the frame are left out.
func MarkedPixels(axes Axes, shape frame.Shape, kinds ...Marks) Panel {
	const cells = 128 // along the longer side, at most
	side := (max(shape.Rows, shape.Cols) + cells - 1) / cells
	small := frame.Shape{Rows: (shape.Rows + side - 1) / side, Cols: (shape.Cols + side - 1) / side}
	colours := color.Palette{color.Gray{240}, lineColours[1], lineColours[0], color.Black, lineColours[2], shadeColours[noValue]}
	shades, key := make([]uint8, small.Pixels()), newPlot(Axes{})
	for i, kind := range kinds {
		for _, p := range kind.Pixels {
			if cell := p.Y/side*small.Cols + p.X/side; p.In(image.Rect(0, 0, shape.Cols, shape.Rows)) && shades[cell] == 0 {
				shades[cell] = uint8(i + 1)
			}
		}
		key.Legend.Add(kind.Name, &plotter.Scatter{GlyphStyle: draw.GlyphStyle{Color: colours[i+1], Radius: 4, Shape: draw.BoxGlyph{}}})
	}
	key.Legend.Top, key.Legend.Left, key.Legend.ThumbnailWidth, key.Legend.Padding = true, true, 12, 3
	panel := planeOf(axes, shape, raster{small, shades, colours}, Extent{Right: float64(shape.Cols), Bottom: float64(shape.Rows)})
	panel.key = key.Legend.Draw
	return panel
}
