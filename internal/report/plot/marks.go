package plot

import (
	"image"
	"image/color"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/sluice-xray/sluice/frame"
)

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
