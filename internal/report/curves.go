package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

// Limits of what the curves of one quantity put on the page.
const (
	mostCurves    = 2 * plot.MostTraces
	mostMaps      = 6
	mostTableRows = 24
)

// curves is a quantity in each group, for each of several things such as regions.
type curves struct {
	title, quantity string // such as "Photons" and "photons per frame"
	noun            string // of what the names name
	names           []string
	at              func(group, name int) reading
	hasNoZero       bool   // as a position has none, so that a ratio means nothing
	errors          string // a sentence on where they come from
}

// on returns a curve's readings on one side of the steps.
func (c curves) on(d *design, side, name int) func(step int) reading {
	return func(step int) reading {
		if g := d.steps[step][side]; g != group.None {
			return c.at(g, name)
		}
		return unknown
	}
}

func (c curves) compared(d *design, name int, by func(on, off reading) reading) func(step int) reading {
	return func(step int) reading { return by(c.on(d, on, name)(step), c.on(d, off, name)(step)) }
}

// onlyFirst is a sentence if at most so many of all things are shown, and there are more.
func onlyFirst(most, all int, noun string) string {
	if all <= most {
		return ""
	}
	return fmt.Sprintf(" Only the first %d of the %s are shown.", most, words.CountOf(all, noun))
}

func (c curves) leftOut(most int) string { return onlyFirst(most, len(c.names), c.noun) }

// drawCurves shows a quantity in the way that suits the design.
func (b *builder) drawCurves(s *Section, d *design, c curves) {
	switch {
	case len(d.steps) == 1 && d.sides != nil:
		s.addComparison(d, c)
		return
	case len(d.steps) == 1:
	case d.isMap():
		b.drawScanMaps(s, d, c)
	default:
		b.drawScan(s, d, c)
	}
	if len(d.Groups) <= mostTableRows {
		s.addValues(d, c)
	}
}

func (s *Section) addComparison(d *design, c curves) {
	rows, pair := [][]string{{"", d.sides[on], d.sides[off], "Difference", "Ratio", "Change"}}, d.steps[0]
	for i, name := range c.names[:min(len(c.names), maxRows)] {
		a, b := c.at(pair[on], i), c.at(pair[off], i)
		ratio, change := a.over(b), "unknown"
		if isFinite(ratio.value) {
			change = reading{100 * (ratio.value - 1), 100 * ratio.err}.String() + " %"
		}
		rows = append(rows, []string{name, a.String(), b.String(), a.minus(b).String(), ratio.String(), change})
	}
	ratio := ", and the ratio is the first over the second"
	for i := 0; c.hasNoZero && i < len(rows); i++ {
		rows[i], ratio = rows[i][:4], ""
	}
	s.AddRows(c.title+": on and off", rows, fmt.Sprintf("In %s, from %s and %s. The difference is %s%s. %s%s",
		c.quantity, words.Grouped(d.framesOn(on)), words.CountOf(d.framesOn(off), "frame"), d.difference(), ratio, c.errors, c.leftOut(maxRows)))
}

func (s *Section) addValues(d *design, c curves) {
	const mostColumns = 6
	shown := c.names[:min(len(c.names), mostColumns)]
	rows := [][]string{append([]string{"Group", "Frames"}, shown...)}
	for g, one := range d.Groups {
		row := []string{d.name(g), words.Grouped(one.Frames)}
		for i := range shown {
			row = append(row, c.at(g, i).String())
		}
		rows = append(rows, row)
	}
	s.AddRows(c.title+" in each group", rows, "In "+c.quantity+"."+c.leftOut(mostColumns))
}

// drawScan draws curves against the scan's value, and with a switch their differences and ratios.
func (b *builder) drawScan(s *Section, d *design, c curves) {
	a, shown := d.axis(), min(len(c.names), mostCurves)
	caption := c.errors + meansOf(len(d.steps), "step") + c.leftOut(mostCurves)
	draw := func(title, quantity, caption string, traces []plot.Trace, level ...float64) {
		for some := range slices.Chunk(traces, plot.MostTraces) {
			panel := a.graph(title, quantity, some...)
			for _, level := range level {
				panel = panel.WithLevel(level)
			}
			b.draw(s, title, panel, caption)
		}
	}
	var plain, differences, ratios []plot.Trace
	for i, name := range c.names[:shown] {
		if d.sides == nil {
			plain = append(plain, traceOf(name, a.places, c.on(d, off, i)))
			continue
		}
		for _, side := range []int{off, on} {
			label := d.sides[side]
			if len(c.names) > 1 {
				label = name + ", " + label
			}
			plain = append(plain, traceOf(label, a.places, c.on(d, side, i)))
		}
		differences = append(differences, traceOf(name, a.places, c.compared(d, i, reading.minus)))
		ratios = append(ratios, traceOf(name, a.places, c.compared(d, i, reading.over)))
	}
	draw(c.title+" in the scan", c.quantity, caption, plain)
	if d.sides != nil {
		draw(c.title+": on minus off", c.quantity, d.difference()+". "+caption, differences, 0)
	}
	if d.sides != nil && !c.hasNoZero {
		draw(c.title+": on over off", "ratio", fmt.Sprintf("“%s” over “%s”. %s", d.sides[on], d.sides[off], caption), ratios, 1)
	}
}

// meansOf is a sentence if traceOf joins so many points.
func meansOf(points int, noun string) string {
	if each := pointsEach(points); each > 1 {
		return fmt.Sprintf(" A point is the mean of %s.", words.CountOf(each, noun))
	}
	return ""
}

func (b *builder) drawScanMaps(s *Section, d *design, c curves) {
	across, up := d.scanned[0], d.scanned[1]
	if namesY.MatchString(d.Columns[across]) {
		across, up = up, across
	}
	x, y := d.axisOf(across), d.axisOf(up)
	draw := func(title, caption string, at func(step int) reading) {
		values, errors := make([]float64, len(d.steps)), average{}
		for i := range values {
			values[i] = at(i).value
			errors.add(reading{value: at(i).err}, 1)
		}
		if errors.weight > 0 {
			caption += " Their mean error is " + strconv.FormatFloat(errors.reading().value, 'g', 2, 64) + "."
		}
		b.draw(s, title, plot.ScanMap(plot.Axes{Title: title, X: x.label, Y: y.label}, c.quantity, x.places, y.places, values), caption+c.leftOut(mostMaps))
	}
	places := fmt.Sprintf("At %s. Where there is none, the map is grey.", words.CountOf(len(d.steps), "place"))
	for i, name := range c.names[:min(len(c.names), mostMaps)] {
		if d.sides == nil {
			draw("Map: "+name, places, c.on(d, off, i))
		} else {
			draw("Map: "+name, "“"+d.sides[off]+"”. "+places, c.on(d, off, i))
			draw("Map of on minus off: "+name, d.difference()+". "+places, c.compared(d, i, reading.minus))
		}
	}
}
