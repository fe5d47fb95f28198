package plot

import (
	"math"
	"slices"

	"gonum.org/v1/plot"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/timeline"
)

// Timeline draws a lane for each of the 20 busiest engines, as dark as the engine
// was busy. The timeline needs its spans.
func Timeline(title string, line *timeline.Timeline) Panel {
	const columns, mostLanes = 1024, 20
	end, unit := line.Wall.Seconds(), "s"
	if end < 1e-6 {
		end, unit = end*1e9, "ns"
	} else if end < 1e-3 {
		end, unit = end*1e6, "µs"
	} else if end < 1 {
		end, unit = end*1e3, "ms"
	}
	p := newPlot(Axes{Title: title, X: "time (" + unit + ")"})

	// A lane is three rows of the picture between two empty ones.
	var shades []uint8
	var names plot.ConstantTicks
	lanes := line.Profile(columns)
	if len(lanes) > mostLanes {
		busiest := line.Explain().Busiest(mostLanes)
		lanes = slices.DeleteFunc(lanes, func(lane timeline.Lane) bool {
			return !slices.ContainsFunc(busiest, func(load timeline.Load) bool { return load.Engine == lane.Engine })
		})
	}
	for i, lane := range lanes {
		row := make([]uint8, columns)
		for x, share := range lane.Busy {
			row[x] = uint8(math.Ceil(min(share, 1) * (lineShades - 1)))
		}
		shades = slices.Concat(shades, make([]uint8, columns), row, row, row, make([]uint8, columns))
		names = append(names, plot.Tick{Value: -float64(i) - 0.5, Label: lane.Engine})
	}
	if len(names) > 0 {
		p.Add(raster{frame.Shape{Rows: len(shades) / columns, Cols: columns}, shades, blends(lineColours[0], lineShades)})
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, end, -float64(len(names)), 0
	p.Y.Tick.Marker = names
	return Panel{plot: p}
}
