package plot

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// MostTraces is how many traces or series of one panel have a colour of their own.
const MostTraces = 4

func colourOf(i int) color.Color {
	return []color.Color{lineColours[0], lineColours[1], lineColours[2], color.Black}[i%MostTraces]
}

// Trace is measured points, or a line. A point that is not finite leaves a gap.
type Trace struct {
	Name   string // for the legend; may be empty
	X, Y   []float64
	Errors []float64 // of Y, or nil
	Style  Style
}

// Style is how a Trace is drawn.
type Style int

// The styles.
const (
	Joined Style = iota // marks on a thin line
	Apart               // marks alone
	Line
)

// Graph draws traces with their error bars, on axes that span them.
func Graph(axes Axes, traces ...Trace) Panel {
	panel := Panel{plot: newPlot(axes)}
	panel.addGrid(225)
	for i, t := range traces {
		panel.add(t, i)
	}
	for _, axis := range []*plot.Axis{&panel.plot.X, &panel.plot.Y} {
		if axis.Min > axis.Max {
			axis.Min, axis.Max = 0, 1
		}
		lo, hi := widened(axis.Min, axis.Max)
		axis.Min, axis.Max = lo-(hi-lo)/30, hi+(hi-lo)/30
	}
	return panel
}

func (p *Panel) addGrid(grey uint8) {
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{grey}, color.Gray{grey}
	p.plot.Add(grid)
}

func (p *Panel) add(t Trace, colour int) {
	m := marks{Trace: t, line: draw.LineStyle{Color: colourOf(colour), Width: 0.7}, glyph: draw.GlyphStyle{Color: colourOf(colour), Radius: 2.6,
		Shape: []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}, draw.RingGlyph{}}[colour%MostTraces]}}
	if t.Style == Line {
		m.line.Width = 1.3
	} else if len(t.X) > 80 {
		m.glyph.Radius, m.line.Width = 1.3, 0.5
	}
	p.plot.Add(m)
	if t.Name != "" {
		p.legend = append(p.legend, entry{t.Name, m})
	}
}

// WithFits draws lines in the second colour over a panel, and leaves its axes as they are.
func (p Panel) WithFits(fits ...Trace) Panel {
	x, y := p.plot.X, p.plot.Y
	for _, t := range fits {
		if t.Style = Line; p.log {
			t.Y = logarithms(t.Y)
		}
		p.add(t, 1)
	}
	p.plot.X, p.plot.Y = x, y
	return p
}

// WithLevel marks a value of y, such as the 0 of a difference, and widens the axis to it.
func (p Panel) WithLevel(level float64) Panel {
	x, y := p.plot.X, &p.plot.Y
	p.plot.Add(marks{Trace: Trace{X: []float64{x.Min, x.Max}, Y: []float64{level, level}, Style: Line},
		line: draw.LineStyle{Color: color.Gray{90}, Width: 0.8, Dashes: []vg.Length{4, 3}}})
	margin := (y.Max - y.Min) / 30
	y.Min, y.Max = min(y.Min, level-margin), max(y.Max, level+margin)
	return p
}

// WithCategories labels the x values 0, 1 and so on, or as many of them as have room.
func (p Panel) WithCategories(names []string) Panel {
	const mostLabels, runesAcross = 24, 64
	var ticks plot.ConstantTicks
	longest := 0
	for i := 0; i < len(names); i += (len(names) + mostLabels - 1) / mostLabels {
		label := drawable(names[i], 20)
		ticks, longest = append(ticks, plot.Tick{Value: float64(i), Label: label + " "}), max(longest, len([]rune(label))+1)
	}
	x := &p.plot.X
	x.Min, x.Max, x.Tick.Marker = -0.5, float64(len(names))-0.5, ticks
	if longest*len(ticks) > runesAcross {
		x.Tick.Label.Rotation, x.Tick.Label.XAlign, x.Tick.Label.YAlign, x.Tick.Label.Font.Size = math.Pi/2, draw.XRight, draw.YCenter, 8
	}
	return p
}

// marks draws a Trace.
type marks struct {
	Trace
	line  draw.LineStyle
	glyph draw.GlyphStyle
}

// shows leaves out what would overflow the range of an axis.
func shows(value float64) bool { return math.Abs(value) < 1e150 }

func (m marks) bar(i int) float64 {
	if m.Errors == nil || !shows(m.Errors[i]) {
		return 0
	}
	return math.Abs(m.Errors[i])
}

// DataRange implements plot.DataRanger.
func (m marks) DataRange() (left, right, bottom, top float64) {
	left, right, bottom, top = math.Inf(1), math.Inf(-1), math.Inf(1), math.Inf(-1)
	for i, x := range m.X {
		if y := m.Y[i]; shows(x) && shows(y) {
			left, right, bottom, top = min(left, x), max(right, x), min(bottom, y-m.bar(i)), max(top, y+m.bar(i))
		}
	}
	return left, right, bottom, top
}

// Plot implements plot.Plotter.
func (m marks) Plot(c draw.Canvas, p *plot.Plot) {
	const piece = 32 // the time to stroke a jagged line grows with the square of its length
	toX, toY := p.Transforms(&c)
	var line []vg.Point
	stroke := func() {
		if m.Style != Apart && len(line) > 1 {
			c.StrokeLines(m.line, c.ClipLinesXY(line)...)
		}
	}
	for i, x := range m.X {
		y := m.Y[i]
		if !shows(x) || !shows(y) {
			stroke()
			line = nil
			continue
		}
		at := vg.Point{X: toX(x), Y: toY(y)}
		if line = append(line, at); len(line) > piece {
			stroke()
			line = slices.Clone(line[piece-1:])
		}
		if bar := m.bar(i); bar > 0 {
			c.StrokeLines(m.line, c.ClipLinesXY([]vg.Point{{X: at.X, Y: toY(y - bar)}, {X: at.X, Y: toY(y + bar)}})...)
		}
		if m.Style != Line {
			c.DrawGlyph(m.glyph, at)
		}
	}
	stroke()
}

// Thumbnail implements plot.Thumbnailer.
func (m marks) Thumbnail(c *draw.Canvas) {
	if m.Style != Apart {
		c.StrokeLine2(m.line, c.Min.X, c.Center().Y, c.Max.X, c.Center().Y)
	}
	if m.glyph.Radius = 2.6; m.Style != Line {
		c.DrawGlyph(m.glyph, c.Center())
	}
}

// entry is a part of a legend.
type entry struct {
	name      string
	thumbnail plot.Thumbnailer
}

// drawLegend draws the entries in two columns at the foot of an area, where they hide no data, and returns the rest of it.
func drawLegend(area draw.Canvas, entries []entry) draw.Canvas {
	const rowHeight = 14
	height, half := vg.Length((len(entries)+1)/2*rowHeight), area.Size().X*0.45
	for i, e := range entries {
		key, cell := newKey(), area
		cell.Min.X, cell.Max.Y = area.Max.X-half*vg.Length(2-i%2), area.Min.Y+height-vg.Length(i/2*rowHeight)-4
		key.Legend.Add(drawable(e.name, 30), e.thumbnail)
		key.Legend.Draw(cell)
	}
	area.Min.Y += height
	return area
}
