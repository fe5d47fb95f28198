package plot

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/timeline"
)

// The size of a timeline's picture.
const columns, mostLanes = 1024, 20

// Timeline draws a lane for each engine, as dark as the engine was busy. Where
// there are too many, it draws those that look alike once, and only the busiest.
// The timeline needs its spans.
func Timeline(title string, line *timeline.Timeline) Panel {
	end, unit := line.Wall.Seconds(), "s"
	switch {
	case end < 1e-6:
		end, unit = end*1e9, "ns"
	case end < 1e-3:
		end, unit = end*1e6, "µs"
	case end < 1:
		end, unit = end*1e3, "ms"
	}
	p := newPlot(Axes{Title: title, X: "time (" + unit + ")"})

	// A lane is three rows of the picture between two empty ones.
	var shades []uint8
	var names plot.ConstantTicks
	for i, lane := range shadeLanes(line) {
		shades = slices.Concat(shades, make([]uint8, columns), lane.row, lane.row, lane.row, make([]uint8, columns))
		if lane.alike > 0 {
			lane.name += fmt.Sprintf(" (+%d)", lane.alike)
		}
		names = append(names, plot.Tick{Value: -float64(i) - 0.5, Label: lane.name})
	}
	if len(names) > 0 {
		p.Add(raster{frame.Shape{Rows: len(shades) / columns, Cols: columns}, shades, blends(lineColours[0], lineShades)})
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, end, -float64(len(names)), 0
	p.Y.Tick.Marker = names
	return Panel{plot: p}
}

type shadedLane struct {
	name               string
	row                []uint8
	order, busy, alike int
}

func shadeLanes(line *timeline.Timeline) (lanes []shadedLane) {
	profile, seen := busy.Of(line).Profile(line.Wall, columns), map[string]int{}
	for i, engine := range profile {
		lane := shadedLane{name: engine.Engine, row: make([]uint8, columns), order: i}
		for x, share := range engine.Busy {
			lane.row[x] = uint8(math.Ceil(min(share, 1) * (lineShades - 1)))
			lane.busy += int(lane.row[x])
		}
		if first, alike := seen[string(lane.row)]; alike && len(profile) > mostLanes {
			lanes[first].alike++
		} else {
			seen[string(lane.row)], lanes = len(lanes), append(lanes, lane)
		}
	}
	slices.SortStableFunc(lanes, func(a, b shadedLane) int { return b.busy - a.busy })
	lanes = lanes[:min(len(lanes), mostLanes)]
	slices.SortFunc(lanes, func(a, b shadedLane) int { return a.order - b.order })
	return lanes
}
