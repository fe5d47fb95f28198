// Package plot draws Sluice's figures.
package plot

import (
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// Axes labels a panel. Labels carry their units.
type Axes struct {
	Title, X, Y string
}

// Panel is one plot of a figure.
type Panel struct {
	plot   *plot.Plot
	key    func(draw.Canvas) // draws a colour bar or a legend to its right; or nil
	legend []entry           // drawn below it
	log    bool              // y is the logarithm of the values
	ratio  float64           // of the data's width to its height, where there is a key; 0 fills the room
}

// Title returns that of the panel's Axes.
func (p Panel) Title() string { return p.plot.Title.Text }

// Titled returns the panel under another title.
func (p Panel) Titled(title string) Panel {
	p.plot = new(*p.plot)
	p.plot.Title.Text = title
	return p
}

const (
	dotsPerInch = 144
	panelWidth  = 6 * vg.Inch
	panelHeight = 4.75 * vg.Inch
	keyWidth    = 2.4 * vg.Centimeter
	barWidth    = 4 * vg.Millimeter
	padding     = 4 * vg.Millimeter
)

// Printable returns a user's text on one line and in at most so many characters. Those that
// would be invisible, or would turn the text around them, show as "?". Nothing in it is markup to a plot.
func Printable(text string, most int) string {
	runes := make([]rune, 0, min(len(text), most))
	for _, r := range text {
		switch {
		case len(runes) == most:
			return string(runes[:most-1]) + "…"
		case unicode.IsSpace(r):
			r = ' '
		case !unicode.IsGraphic(r):
			r = '?'
		}
		runes = append(runes, r)
	}
	return string(runes)
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

// drawable is Printable that also shows as "?" what the font lacks, and would leave blank.
func drawable(text string, most int) string {
	face := font.DefaultCache.Lookup(sans(10), 10).Face
	return strings.Map(func(r rune) rune {
		if glyph, _ := face.GlyphIndex(nil, r); glyph == 0 {
			return '?'
		}
		return r
	}, Printable(text, most))
}

func newPlot(axes Axes) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = drawable(axes.Title, 80), drawable(axes.X, 80), drawable(axes.Y, 80)
	p.Title.TextStyle.Font, p.Title.Padding, p.Legend.TextStyle.Font = sans(13), 6, sans(11)
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Label.Padding = sans(11), 4
		axis.Tick.Label.Font, axis.Tick.Length, axis.Tick.Marker = sans(10), 5, plot.TickerFunc(roundTicks)
	}
	return p
}

// WritePNG draws the panels side by side, and more than four in rows of three.
func WritePNG(w io.Writer, panels ...Panel) error {
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 2 * padding, PadY: 2 * padding, PadLeft: padding, PadRight: padding, PadTop: padding, PadBottom: padding}
	if len(panels) > 4 {
		tiles.Rows, tiles.Cols = (len(panels)+2)/3, 3
	}
	canvas := vgimg.NewWith(vgimg.UseWH(panelWidth*vg.Length(tiles.Cols), panelHeight*vg.Length(tiles.Rows)),
		vgimg.UseDPI(dotsPerInch), vgimg.UseBackgroundColor(color.White))
	for i, panel := range panels {
		panel.draw(tiles.At(draw.New(canvas), i%tiles.Cols, i/tiles.Cols))
	}
	return png.Encode(w, indexed(canvas.Image()))
}

// blends returns so many colours from white to c.
func blends(c color.RGBA, count int) (all color.Palette) {
	for i := range count {
		mix := func(full uint8) uint8 { return uint8(255 - (255-int(full))*i/(count-1)) }
		all = append(all, color.RGBA{mix(c.R), mix(c.G), mix(c.B), 255})
	}
	return all
}

// indexed returns the picture in the colours that figures are made of, which
// takes a third of the bytes.
func indexed(picture image.Image) *image.Paletted {
	palette := slices.Concat(shadeColours, blends(color.RGBA{}, 18))
	for _, line := range lineColours {
		palette = append(palette, blends(line, lineShades)...)
	}
	out, nearest := image.NewPaletted(picture.Bounds(), palette), map[color.RGBA]uint8{}
	rgba := picture.(*image.RGBA) // what vgimg draws on
	for i := range out.Pix {
		c := rgba.RGBAAt(i%out.Stride, i/out.Stride)
		index, known := nearest[c]
		if !known {
			index = uint8(palette.Index(c))
			nearest[c] = index
		}
		out.Pix[i] = index
	}
	return out
}

func (p Panel) draw(area draw.Canvas) {
	if p.key == nil {
		p.plot.Draw(drawLegend(area, p.legend))
		return
	}
	area = draw.Crop(area, 0, -keyWidth, 0, 0)
	if room := p.plot.DataCanvas(area).Size(); p.ratio > 0 {
		spareX, spareY := max(0, room.X-room.Y*vg.Length(p.ratio))/2, max(0, room.Y-room.X/vg.Length(p.ratio))/2
		area = draw.Crop(area, spareX, -spareX, spareY, -spareY)
	}
	p.plot.Draw(area)

	// The key is as high as the data, unless that is too low for its labels.
	data, key := p.plot.DataCanvas(area), area
	short := max(0, 3*vg.Centimeter-data.Size().Y) / 2
	key.Rectangle = vg.Rectangle{Min: vg.Point{X: area.Max.X + padding/2, Y: data.Min.Y - short}, Max: vg.Point{X: area.Max.X + 2*keyWidth, Y: data.Max.Y + short}}
	p.key(key)
}

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// widened returns a range around lo and hi that is wide enough to label.
func widened(lo, hi float64) (float64, float64) {
	size := max(math.Abs(lo), math.Abs(hi))
	switch {
	case size < 1e-300:
		return 0, 1
	case hi-lo < size*1e-9:
		return lo - size/100, hi + size/100
	}
	return lo, hi
}

// RoundStep returns the first of 1, 2 or 5 times a power of ten that is at least so large.
func RoundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

// roundTicks marks four to eight multiples of a round step.
func roundTicks(lo, hi float64) (ticks []plot.Tick) {
	const most = 8
	step := RoundStep(hi/most - lo/most)
	for i := range most + 1 {
		// Adding zero drops the sign of -0.
		if value := (math.Ceil(lo/step-1e-9)+float64(i))*step + 0; finite(value) && value <= hi+step*1e-9 {
			ticks = append(ticks, plot.Tick{Value: min(max(value, lo), hi), Label: tickLabel(value, step)})
		}
	}
	return ticks
}

func tickLabel(value, step float64) string {
	if step < 1e-5 || step > 1e6 {
		return strconv.FormatFloat(value, 'g', 10, 64)
	}
	return strconv.FormatFloat(value, 'f', max(0, -int(math.Floor(math.Log10(step)+1e-9))), 64)
}
