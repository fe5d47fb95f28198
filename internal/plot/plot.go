// Package plot draws Sluice's figures.
package plot

import (
	"image/color"
	"io"

	"gonum.org/v1/plot"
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
	scale *plot.Plot // a colour bar to its right, or nil
}

const (
	panelWidth  = 15 * vg.Centimeter
	panelHeight = 12 * vg.Centimeter
	scaleWidth  = 2.2 * vg.Centimeter
	padding     = 4 * vg.Millimeter
	dotsPerInch = 120
)

func newPlot(axes Axes) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = axes.Title, axes.X, axes.Y
	return p
}

// WritePNG draws the panels side by side.
func WritePNG(w io.Writer, panels ...Panel) error {
	canvas := vgimg.NewWith(vgimg.UseWH(panelWidth*vg.Length(len(panels)), panelHeight),
		vgimg.UseDPI(dotsPerInch), vgimg.UseBackgroundColor(color.White))
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 2 * padding, PadLeft: padding, PadRight: padding, PadTop: padding, PadBottom: padding}
	for i, panel := range panels {
		area := tiles.At(draw.New(canvas), i, 0)
		if panel.scale != nil {
			whole := area
			area = draw.Crop(whole, 0, -scaleWidth, 0, 0)
			data := panel.plot.DataCanvas(area)
			panel.scale.Draw(draw.Crop(whole, area.Size().X+padding, 0, data.Min.Y-area.Min.Y, data.Max.Y-area.Max.Y))
		}
		panel.plot.Draw(area)
	}
	_, err := vgimg.PngCanvas{Canvas: canvas}.WriteTo(w)
	return err
}
