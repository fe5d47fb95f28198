package plot

import (
	"image/color"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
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

// lineShades is how many blends of each with white a PNG has room for.
const lineShades = 15

// Steps draws histograms over each other.
func Steps(axes Axes, series ...Series) Panel {
	panel := Panel{plot: newPlot(axes)}
	panel.addGrid(210)
	p := panel.plot
	for i, s := range series {
		style := plotter.DefaultLineStyle
		style.Color, style.Width = colourOf(i), vg.Points(1.2)
		for _, points := range s.merged().stretches() {
			// The time to stroke a jagged line grows with the square of its length.
			const piece = 32
			for first := 0; first < len(points); first += piece {
				p.Add(&plotter.Line{XYs: points[first:min(first+piece+2, len(points))], LineStyle: style})
			}
		}
		if s.Name != "" {
			panel.legend = append(panel.legend, entry{s.Name, &plotter.Line{LineStyle: style}})
		}
		p.X.Min, p.X.Max = min(p.X.Min, s.Lo), max(p.X.Max, s.Hi)
	}
	if p.Y.Min <= p.Y.Max {
		p.Y.Min, p.Y.Max = widened(p.Y.Min, p.Y.Max)
	}
	return panel
}

// Counts draws histograms on an axis from zero.
func Counts(axes Axes, series ...Series) Panel {
	panel := Steps(axes, series...)
	panel.plot.Y.Min, panel.plot.Y.Max = widened(0, 1.05*max(panel.plot.Y.Max, 0))
	return panel
}

// LogCounts draws histograms on a logarithmic axis. Empty bins leave gaps.
func LogCounts(axes Axes, series ...Series) Panel {
	const mostTicks = 14
	series = slices.Clone(series)
	for i, s := range series {
		series[i] = s.merged()
		series[i].Values = logarithms(series[i].Values)
	}
	panel := Steps(axes, series...)
	y := &panel.plot.Y
	if y.Min > y.Max {
		y.Min, y.Max = 0, 0
	}
	y.Min, y.Max, panel.log = math.Floor(min(y.Min+0.01, 0)), math.Floor(y.Max)+1, true
	y.Tick.Marker = plot.TickerFunc(func(bottom, top float64) (ticks []plot.Tick) {
		for power := bottom; power <= top; power += math.Ceil((top - bottom) / mostTicks) {
			ticks = append(ticks, plot.Tick{Value: power, Label: strconv.FormatFloat(math.Pow(10, power), 'g', 5, 64)})
		}
		return ticks
	})
	return panel
}

func logarithms(values []float64) []float64 {
	logs := make([]float64, len(values))
	for i, value := range values {
		logs[i] = math.Log10(value)
	}
	return logs
}

// merged returns the means of neighbouring bins, if there are many more bins
// than dots.
func (s Series) merged() Series {
	const mostBins = 2048
	size := (len(s.Values) + mostBins - 1) / mostBins
	if size <= 1 {
		return s
	}
	var means []float64
	for bins := range slices.Chunk(s.Values, size) {
		var sum, count float64
		for _, value := range bins {
			if finite(value) {
				sum, count = sum+value, count+1
			}
		}
		means = append(means, sum/count)
	}
	return Series{s.Name, s.Lo, s.Lo + (s.Hi-s.Lo)*float64(size*len(means))/float64(len(s.Values)), means}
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
