package plot

import "gonum.org/v1/plot"

// Named labels the x values 1, 2 and so on.
func (p Panel) Named(names []string) Panel {
	var ticks plot.ConstantTicks
	for i, name := range names {
		ticks = append(ticks, plot.Tick{Value: float64(i + 1), Label: name})
	}
	x := &p.plot.X
	x.Min, x.Max, x.Tick.Marker, x.Tick.Label.Font.Size = 0.5, float64(len(names))+0.5, ticks, 8
	return p
}
