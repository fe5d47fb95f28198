package plot

import (
	"image"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/moreland"
	"gonum.org/v1/plot/plotter"

	"github.com/sluice-xray/sluice/frame"
)

// HeatMap draws a value for each pixel, with row 0 at the top. The colours
// span zero to the 99.9th percentile, so that a hot pixel does not hide the rest.
func HeatMap(axes Axes, unit string, shape frame.Shape, values []float64) Panel {
	top := slices.Sorted(slices.Values(values))[(len(values)-1)*999/1000]
	colours := moreland.ExtendedBlackBody()
	colours.SetMin(0)
	colours.SetMax(max(top, 1))
	palette := colours.Palette(256).Colors()

	picture := image.NewPaletted(image.Rect(0, 0, shape.Cols, shape.Rows), palette)
	for i, value := range values {
		picture.Pix[i] = uint8(255 * min(max(value/colours.Max(), 0), 1))
	}
	p := newPlot(axes)
	// An inverted scale would give the picture a negative height, so the axis
	// runs over -y and its labels drop the sign.
	p.Add(plotter.NewImage(picture, 0, -float64(shape.Rows), float64(shape.Cols), 0))
	p.Y.Tick.Marker = plot.TickerFunc(func(lo, hi float64) []plot.Tick {
		ticks := plot.DefaultTicks{}.Ticks(0-hi, -lo)
		for i := range ticks {
			ticks[i].Value = -ticks[i].Value
		}
		return ticks
	})

	scale := newPlot(Axes{Y: unit})
	scale.HideX()
	scale.Add(&plotter.ColorBar{ColorMap: colours, Vertical: true})
	return Panel{p, scale}
}
