package plot

import (
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Curve is the points of a sweep.
type Curve struct {
	Name string
	X, Y []float64
	// Formula, if not nil, is what a closed form gives at each X.
	Formula []float64
}

// Scales says which axes are logarithmic. The others start at zero.
type Scales struct {
	LogX, LogY bool
	Top        float64 // the least end of the y axis, so that panels can share it
}

// Curves draws results as marks on a line, and formulas as dashes. Points that
// an axis cannot show are left out.
func Curves(axes Axes, scales Scales, curves ...Curve) Panel {
	p, key := newPlot(axes), newKey()
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{225}, color.Gray{225}
	p.Add(grid)
	shapes := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.SquareGlyph{}, draw.PyramidGlyph{}, draw.CrossGlyph{}, draw.RingGlyph{}}
	dashed := func(c color.Color) draw.LineStyle {
		return draw.LineStyle{Color: c, Width: 1.2, Dashes: []vg.Length{4, 3}}
	}
	formulas := false
	for i, c := range curves {
		colour := colourOf(i)
		line := &plotter.Line{XYs: scales.points(c.X, c.Y), LineStyle: draw.LineStyle{Color: colour, Width: 1.2}}
		marks := &plotter.Scatter{XYs: line.XYs, GlyphStyle: draw.GlyphStyle{Color: colour, Radius: 3, Shape: shapes[i%len(shapes)]}}
		p.Add(line, marks)
		key.Legend.Add(c.Name, line, marks)
		if points := scales.points(c.X, c.Formula); len(points) > 0 {
			p.Add(&plotter.Line{XYs: points, LineStyle: dashed(colour)})
			formulas = true
		}
	}
	if formulas {
		key.Legend.Add("formula", &plotter.Line{LineStyle: dashed(color.Gray{90})})
	}
	p.Y.Max = max(p.Y.Max, scales.Top)
	fitAxis(&p.X, scales.LogX)
	fitAxis(&p.Y, scales.LogY)
	return Panel{plot: p, key: key.Legend.Draw}
}

// newKey returns a plot whose legend is drawn beside another.
func newKey() *plot.Plot {
	key := newPlot(Axes{})
	key.Legend.Top, key.Legend.Left, key.Legend.ThumbnailWidth, key.Legend.Padding = true, true, 12, 3
	key.Legend.TextStyle.Font.Size = 10
	return key
}

func (s Scales) points(x, y []float64) (points plotter.XYs) {
	for i := range y {
		if finite(x[i]+y[i]) && (x[i] > 0 || !s.LogX) && (y[i] > 0 || !s.LogY) {
			points = append(points, plotter.XY{X: x[i], Y: y[i]})
		}
	}
	return points
}

func fitAxis(axis *plot.Axis, log bool) {
	if !log || axis.Min > axis.Max {
		axis.Min, axis.Max = widened(0, 1.05*max(axis.Max, 0))
		return
	}
	axis.Min, axis.Max, axis.Scale = axis.Min/1.2, axis.Max*1.2, plot.LogScale{}
	axis.Tick.Marker = plot.TickerFunc(powersOfTwo)
}

// powersOfTwo marks at most eight of them.
func powersOfTwo(lo, hi float64) (ticks []plot.Tick) {
	step := math.Ceil(math.Log2(hi/lo) / 7)
	for power := math.Ceil(math.Log2(lo)/step) * step; power <= math.Log2(hi); power += step {
		ticks = append(ticks, plot.Tick{Value: math.Exp2(power), Label: strconv.FormatFloat(math.Exp2(power), 'g', 7, 64)})
	}
	return ticks
}

// Named labels the x values 1, 2 and so on.
func (p Panel) Named(names []string) Panel {
	var ticks plot.ConstantTicks
	for i, name := range names {
		ticks = append(ticks, plot.Tick{Value: float64(i + 1), Label: name})
	}
	x := &p.plot.X
	x.Min, x.Max, x.Tick.Marker, x.Tick.Label.Font.Size = 0.5, float64(len(names))+0.5, ticks, 8
	return p
}

// Part is one colour of a stack of bars: a value for each bar.
type Part struct {
	Name   string
	Values []float64
}

// Bars draws a bar for each label, from the top down, made of up to nine parts.
// A part keeps its colour when others are all zero and so left out.
func Bars(axes Axes, labels []string, parts ...Part) Panel {
	p, key := newPlot(axes), newKey()
	light := func(i int) color.Color { return blends(lineColours[i], lineShades)[6] }
	colours := []color.Color{lineColours[0], light(0), lineColours[2], light(2), light(1), color.Gray{105}, color.Gray{195}, lineColours[1], color.Black}
	ends := make([]float64, len(labels))
	for i, part := range parts {
		shape := &plotter.Polygon{Color: colours[i]}
		for bar, value := range part.Values {
			if left, right, y := ends[bar], ends[bar]+value, -float64(bar); value > 0 {
				shape.XYs = append(shape.XYs, plotter.XYs{{X: left, Y: y - 0.35}, {X: right, Y: y - 0.35}, {X: right, Y: y + 0.35}, {X: left, Y: y + 0.35}})
				ends[bar] = right
			}
		}
		if shape.XYs != nil {
			p.Add(shape)
			key.Legend.Add(part.Name, shape)
		}
	}
	var names plot.ConstantTicks
	for bar, label := range labels {
		if label != "" {
			names = append(names, plot.Tick{Value: -float64(bar), Label: label})
		}
	}
	fitAxis(&p.X, false)
	p.Y.Min, p.Y.Max, p.Y.Tick.Marker = 0.4-float64(len(labels)), 0.6, names
	return Panel{plot: p, key: key.Legend.Draw}
}
