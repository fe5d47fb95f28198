package plot

import (
	"image/color"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// Series is a histogram: equal bins over [Lo, Hi). A bin that is not finite
// leaves a gap.
type Series struct {
	Name   string // for the legend; may be empty
	Lo, Hi float64
	Values []float64
}

// These colours stay apart for colour-blind readers.
var lineColours = []color.RGBA{{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}}

// Steps draws histograms over each other.
func Steps(axes Axes, series ...Series) Panel {
	p := newPlot(axes)
	p.Legend.Top = true
	p.Add(plotter.NewGrid())
	for i, s := range series {
		style := plotter.DefaultLineStyle
		style.Color, style.Width = lineColours[i%len(lineColours)], vg.Points(1.2)
		for _, points := range s.stretches() {
			p.Add(&plotter.Line{XYs: points, LineStyle: style})
		}
		if s.Name != "" {
			p.Legend.Add(s.Name, &plotter.Line{LineStyle: style})
		}
		p.X.Min, p.X.Max = min(p.X.Min, s.Lo), max(p.X.Max, s.Hi)
	}
	return Panel{plot: p}
}

// stretches returns the outline of each run of finite bins.
func (s Series) stretches() (all []plotter.XYs) {
	width, open := (s.Hi-s.Lo)/float64(len(s.Values)), false
	for bin, value := range s.Values {
		if !finite(value) {
			open = false
			continue
		}
		if !open {
			all, open = append(all, nil), true
		}
		left, last := s.Lo+float64(bin)*width, &all[len(all)-1]
		*last = append(*last, plotter.XY{X: left, Y: value}, plotter.XY{X: left + width, Y: value})
	}
	return all
}
