// Package plot draws Sluice's figures.
package plot

import (
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"slices"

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
	plot  *plot.Plot
	key   func(draw.Canvas) // draws a colour bar or a legend to its right; or nil
	ratio float64           // of the data's width to its height, where there is a key; 0 fills the room
}

const (
	dotsPerInch = 144
	panelWidth  = 6 * vg.Inch
	panelHeight = 4.75 * vg.Inch
	keyWidth    = 2.4 * vg.Centimeter
	barWidth    = 4 * vg.Millimeter
	padding     = 4 * vg.Millimeter
)

func newPlot(axes Axes) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = axes.Title, axes.X, axes.Y
	sans := func(size vg.Length) font.Font { return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size} }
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
		p.plot.Draw(area)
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
