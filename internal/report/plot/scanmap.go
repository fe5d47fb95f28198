package plot

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/plot"

	"github.com/sluice-xray/sluice/frame"
)

// ScanMap draws a value at each of some places, such as those of two motors, with y rising upwards. Places on a
// grid fill its cells, whose steps may be uneven. Others colour what is nearest to them. The rest is grey.
func ScanMap(axes Axes, unit string, x, y, values []float64) Panel {
	shape, cells, e := scanCells(x, y, values)
	panel := Plane(axes, unit, shape, cells, e)
	panel.plot.Y.Scale = plot.LinearScale{}
	// Two motors in one unit give a true picture. Sides that differ much more are not in one unit.
	if panel.ratio = (e.Right - e.Left) / (e.Bottom - e.Top); !(panel.ratio > 0.2 && panel.ratio < 5) {
		panel.ratio = 0
	}
	return panel
}

// scanCells returns the rows from the highest y down.
func scanCells(x, y, values []float64) (frame.Shape, []float64, Extent) {
	const side = mostCells
	cells := slices.Repeat([]float64{math.NaN()}, side*side)
	columns, rows := slices.Compact(slices.Sorted(slices.Values(x))), slices.Compact(slices.Sorted(slices.Values(y)))
	onGrid := len(columns)*len(rows) <= 3*len(values)
	steps := func(places []float64) int {
		if onGrid {
			return len(places)
		}
		return int(math.Sqrt(float64(len(values))))
	}
	left, right := margins(columns, steps(columns))
	low, high := margins(rows, steps(rows))
	// reach returns the dots that a place may colour.
	reach := func(at float64, places []float64, lo, hi float64) (first, end int) {
		from, to := at-0.9*(hi-lo)/float64(steps(places)), at+0.9*(hi-lo)/float64(steps(places))
		if i := sort.SearchFloat64s(places, at); onGrid {
			from, to = lo, hi
			if i > 0 {
				from = places[i-1]/2 + at/2
			}
			if i+1 < len(places) {
				to = places[i+1]/2 + at/2
			}
		}
		first = min(max(int(math.Round((from-lo)/(hi-lo)*side)), 0), side-1)
		return first, min(max(int(math.Round((to-lo)/(hi-lo)*side)), first+1), side)
	}
	nearest := slices.Repeat([]float64{math.Inf(1)}, side*side)
	for i, value := range values {
		firstX, endX := reach(x[i], columns, left, right)
		firstY, endY := reach(y[i], rows, low, high)
		for row := firstY; row < endY; row++ {
			for column := firstX; column < endX; column++ {
				dx, dy := float64(column)+0.5-(x[i]-left)/(right-left)*side, float64(row)+0.5-(y[i]-low)/(high-low)*side
				if cell := (side-1-row)*side + column; dx*dx+dy*dy < nearest[cell] {
					nearest[cell], cells[cell] = dx*dx+dy*dy, value
				}
			}
		}
	}
	return frame.Shape{Rows: side, Cols: side}, cells, Extent{left, right, low, high}
}

// margins returns the range of some ascending places, and half a step beyond.
func margins(places []float64, steps int) (lo, hi float64) {
	lo, hi = widened(max(places[0], -1e150), min(places[len(places)-1], 1e150))
	half := (hi - lo) / float64(max(steps-1, 1)) / 2
	return lo - half, hi + half
}
