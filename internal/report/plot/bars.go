package plot

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
)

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
