package report

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

const scatterErrors = "The errors are standard errors, with the scatter between frames."

// regionName tells a label from a rectangle.
func regionName(name string) string {
	if _, err := strconv.ParseUint(name, 10, 64); err == nil {
		return "label " + name
	}
	return nameOf(name)
}

// cellNames returns one for each region and window of a series.
func cellNames(l seriescsv.Layout) (names []string) {
	for _, r := range l.Regions {
		if len(l.Windows) <= 1 {
			names = append(names, regionName(r.Name))
			continue
		}
		for _, window := range l.Windows {
			if name := "energies " + nameOf(window); len(l.Regions) == 1 {
				names = append(names, name)
			} else {
				names = append(names, regionName(r.Name)+", "+name)
			}
		}
	}
	return names
}

func unitOf(l seriescsv.Layout) string { return nameOf(cmp.Or(l.Unit, unknownUnit)) }

// ofOneFrame returns a cell's value for one of its point's frames.
func ofOneFrame(l seriescsv.Layout, p seriescsv.Point, c seriescsv.Cell) reading {
	if l.Mean {
		return reading{c.Value, c.Error}
	}
	return reading{c.Value, c.Error}.per(float64(p.Frames))
}

// drawRegions shows the regions' values in each group, or in one point for the whole run if the design is nil.
func (b *builder) drawRegions(s *Section, d *design, t *seriescsv.Table) {
	names, each := cellNames(t.Layout), t.Layout.Cells()
	if d != nil {
		b.drawCurves(s, d, curves{title: "Regions", quantity: unitOf(t.Layout) + " per frame", noun: "region", names: names, errors: scatterErrors,
			at: func(g, cell int) reading { return ofOneFrame(t.Layout, t.Points[g], t.Cells[g*each+cell]) }})
	} else {
		s.addRegionValues(t.Layout, func(cell int) reading { return ofOneFrame(t.Layout, t.Points[0], t.Cells[cell]) })
	}
	b.drawAcrossRegions(s, d, t.Layout, func(g, cell int) reading {
		return reading{t.Cells[g*each+cell].PerPixel, t.Cells[g*each+cell].PerPixelError}
	})
}

func (s *Section) addRegionValues(l seriescsv.Layout, at func(cell int) reading) {
	names := cellNames(l)
	rows := [][]string{{"Region", "Pixels", unitOf(l) + " per frame"}}
	for i, name := range names[:min(len(names), mostTableRows)] {
		rows = append(rows, []string{name, words.Grouped(l.Regions[i/max(1, len(l.Windows))].Pixels), at(i).String()})
	}
	s.AddRows("Regions", rows, "Means over the run."+onlyFirst(mostTableRows, len(names), "region"))
}

// drawAcrossRegions draws the mean of a pixel against the region's number, which for rings is a radial profile.
// It is for a map of labels, or for more rectangles than have curves of their own.
func (b *builder) drawAcrossRegions(s *Section, d *design, l seriescsv.Layout, perPixel func(g, cell int) reading) {
	a, windows := axis{label: "label"}, max(1, len(l.Windows))
	if first := l.Regions[0].Name; regionName(first) == nameOf(first) {
		if a.label = "region"; len(l.Regions) <= mostCurves {
			return
		}
	} else if len(l.Regions) < 3 {
		return
	}
	for _, r := range l.Regions {
		a.places = append(a.places, float64(r.Number))
	}
	quantity := unitOf(l) + " per pixel and frame"
	for window := range min(windows, plot.MostTraces) {
		title, caption := "Profile over the "+a.label+"s", "For rings, this is the radial profile."+meansOf(len(a.places), a.label)
		if windows > 1 {
			title += ", energies " + nameOf(l.Windows[window])
			caption += onlyFirst(plot.MostTraces, len(l.Windows), "energy window")
		}
		at := func(g, region int) reading { return perPixel(g, region*windows+window) }
		if d == nil {
			b.draw(s, title, a.graph(title, quantity, traceOf("", a.places, func(region int) reading { return at(0, region) })), caption)
			continue
		}
		var traces []plot.Trace
		for _, g := range spaced(len(d.Groups), plot.MostTraces) {
			traces = append(traces, traceOf(d.name(g), a.places, func(region int) reading { return at(g, region) }))
		}
		b.draw(s, title, a.graph(title, quantity, traces...), caption+someGroups(d, len(traces)))
		if d.sides != nil {
			b.draw(s, title+": on minus off", a.graph(title+": on minus off", quantity, traceOf("", a.places, func(region int) reading {
				var sides [2]average
				for g, one := range d.Groups {
					sides[d.sideOf[g]].add(at(g, region), float64(one.Frames))
				}
				return sides[on].reading().minus(sides[off].reading())
			})).WithLevel(0), d.difference()+allSteps(d)+". "+scatterErrors)
		}
		if len(d.Groups) > plot.MostTraces {
			sheet := newSheet(len(d.Groups), len(l.Regions))
			for g := range d.Groups {
				for region := range l.Regions {
					sheet.add(g, region, at(g, region).value)
				}
			}
			b.drawSheet(s, sheet, plot.Axes{Title: title + " in all groups", X: a.label + ", counted from 0"}, quantity, 0, float64(len(l.Regions)))
		}
	}
}

// someGroups is a sentence if a figure has not all groups.
func someGroups(d *design, shown int) string {
	if shown >= len(d.Groups) {
		return ""
	}
	return fmt.Sprintf(" It shows %d of the %s, from the first to the last.", shown, words.CountOf(len(d.Groups), "group"))
}

// allSteps ends a sentence on a difference for which all groups of a side were joined.
func allSteps(d *design) string {
	if len(d.steps) == 1 {
		return ""
	}
	return ", over all " + words.CountOf(len(d.steps), "step")
}

// sheet has a row for each group, and holds the means of neighbours where there are more rows or columns than a figure shows.
type sheet struct {
	full  frame.Shape
	small frame.Shape
	means []average
}

func newSheet(groups, columns int) *sheet {
	small := frame.Shape{Rows: min(groups, mostPoints), Cols: min(columns, mostPoints)}
	return &sheet{frame.Shape{Rows: groups, Cols: columns}, small, make([]average, small.Pixels())}
}

func (t *sheet) add(g, column int, value float64) {
	t.means[g*t.small.Rows/t.full.Rows*t.small.Cols+column*t.small.Cols/t.full.Cols].add(reading{value: value}, 1)
}

func (b *builder) drawSheet(s *Section, t *sheet, axes plot.Axes, quantity string, left, right float64) {
	values, caption := make([]float64, len(t.means)), "A row for each group, in ascending order of their values."
	for i, mean := range t.means {
		values[i] = mean.reading().value
	}
	if axes.Y = "group, counted from 0"; t.small != t.full {
		caption += " Neighbours are averaged."
	}
	b.draw(s, axes.Title, plot.Plane(axes, quantity, t.small, values, plot.Extent{Left: left, Right: right, Bottom: float64(t.full.Rows)}).Filling(), caption)
}
