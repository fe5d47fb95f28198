package report

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

// design is what the values of a result's groups say of the experiment.
type design struct {
	group.List
	// scanned are the columns whose value varies, but for the switch.
	scanned []int
	// steps are the settings of those columns, in ascending order.
	steps []step
	// sides are the values of the switch: a column with two of them, such as the laser's. It is nil without one.
	sides  []string
	sideOf []int // of each group
}

// The sides of a switch.
const (
	off = iota
	on
)

// step has the group on each side, or group.None. Without a switch, its one group is on the side off.
type step [2]int

func (s step) any() int { return max(s[off], s[on]) }

// mostNameRunes keeps a user's name or value short enough for a label.
const mostNameRunes = 40

func nameOf(text string) string { return plot.Printable(text, mostNameRunes) }

func designOf(l group.List) *design {
	d := &design{List: l, sideOf: make([]int, len(l.Groups))}
	var pairs []int
	for column := range l.Columns {
		if n := len(d.valuesOf(column, 3)); n > 1 || len(l.Columns) == 1 {
			if d.scanned = append(d.scanned, column); n == 2 && !namesPlace.MatchString(l.Columns[column]) {
				pairs = append(pairs, column)
			}
		}
	}
	if len(l.Groups) == 2 {
		d.setSwitch(d.scanned)
	} else if i := slices.IndexFunc(pairs, d.hasStates); len(pairs) > 0 {
		d.setSwitch(pairs[max(i, 0):][:1])
	}

	order := make([]int, len(l.Groups))
	for g := range order {
		order[g] = g
	}
	compare := func(a, b int) int { return compareIn(d.scanned, l.Groups[a].Value, l.Groups[b].Value) }
	slices.SortStableFunc(order, compare)
	for i, g := range order {
		if i == 0 || d.sides == nil || compare(order[i-1], g) != 0 {
			d.steps = append(d.steps, step{group.None, group.None})
		}
		d.steps[len(d.steps)-1][d.sideOf[g]] = g
	}
	if len(d.scanned) > 1 && !slices.ContainsFunc(d.scanned, func(c int) bool { return !d.isMonotonic(c) }) {
		d.scanned = d.scanned[:1] // the others only follow it, as an angle does the energy
	}
	return d
}

// isMonotonic reports whether a column's numbers rise at every step, or fall.
func (d *design) isMonotonic(column int) bool {
	rises, falls := 0, 0
	for i, s := range d.steps[1:] {
		if change := d.Groups[s.any()].Value[column].Float() - d.Groups[d.steps[i].any()].Value[column].Float(); change > 0 {
			rises++
		} else if change < 0 {
			falls++
		}
	}
	return max(rises, falls) == len(d.steps)-1
}

func compareIn(columns []int, a, b group.Value) int {
	for _, c := range columns {
		if order := a[c : c+1].Compare(b[c : c+1]); order != 0 {
			return order
		}
	}
	return 0
}

// valuesOf returns the first values of a column that differ.
func (d *design) valuesOf(column, most int) (values []group.Cell) {
	for _, g := range d.Groups {
		if cell := g.Value[column]; len(values) < most && !slices.Contains(values, cell) {
			values = append(values, cell)
		}
	}
	return values
}

// These match the names of motors. One with two positions is no switch.
var (
	namesPlace = regexp.MustCompile(`(?i)(^|[^a-z])(x|y|z|row|column)($|[^a-z])`)
	namesY     = regexp.MustCompile(`(?i)(^|[^a-z])(y|row)($|[^a-z])`)
)

// hasStates reports whether a column's two values are texts, or 0 and 1.
func (d *design) hasStates(column int) bool {
	return !slices.ContainsFunc(d.valuesOf(column, 2), func(c group.Cell) bool { return c.IsNumber && c.Text != "0" && c.Text != "1" })
}

// setSwitch takes columns that have two values between them.
func (d *design) setSwitch(columns []int) {
	other := slices.IndexFunc(d.Groups, func(g group.Group) bool { return compareIn(columns, g.Value, d.Groups[0].Value) != 0 })
	if other < 0 {
		return
	}
	two, values := []int{0, other}, make([]group.Group, 2)
	slices.SortFunc(two, func(a, b int) int { return compareIn(columns, d.Groups[a].Value, d.Groups[b].Value) })
	for i, g := range two {
		for _, c := range columns {
			values[i].Value = append(values[i].Value, d.Groups[g].Value[c])
		}
	}
	isOn, isOff := seriescsv.OnAndOff(values)
	d.sides = []string{off: d.label(two[isOff], columns), on: d.label(two[isOn], columns)}
	for g := range d.Groups {
		if compareIn(columns, d.Groups[g].Value, d.Groups[two[isOn]].Value) == 0 {
			d.sideOf[g] = on
		}
	}
	d.scanned = slices.DeleteFunc(slices.Clone(d.scanned), func(c int) bool { return slices.Contains(columns, c) })
}

// label names a group by some columns, such as "delay = 0.5, laser = on".
func (d *design) label(g int, columns []int) string {
	if name := d.Groups[g].Name; name != "" {
		return nameOf(name[max(0, strings.LastIndexAny(name, `/\`)+1):])
	}
	var parts []string
	for _, c := range columns[:min(len(columns), 4)] {
		parts = append(parts, plot.Printable(d.Columns[c], 16)+" = "+nameOf(d.Groups[g].Value[c].Text))
	}
	return strings.Join(parts, ", ")
}

// name is a group's label by all columns.
func (d *design) name(g int) string { return d.label(g, spaced(len(d.Columns), len(d.Columns))) }

// difference says which side is taken from which.
func (d *design) difference() string {
	return fmt.Sprintf("“%s” minus “%s”", d.sides[on], d.sides[off])
}

// framesOn returns the frames of all groups on a side.
func (d *design) framesOn(side int) (frames int64) {
	for g, one := range d.Groups {
		if d.sideOf[g] == side {
			frames += one.Frames
		}
	}
	return frames
}

func (d *design) isNumeric(column int) bool {
	return !slices.ContainsFunc(d.Groups, func(g group.Group) bool { return !g.Value[column].IsNumber })
}

// isMap reports whether the steps are places in a plane.
func (d *design) isMap() bool {
	return len(d.scanned) == 2 && d.isNumeric(d.scanned[0]) && d.isNumeric(d.scanned[1])
}

// axis is where some steps lie in a figure.
type axis struct {
	label      string
	places     []float64
	categories []string // nil for numbers
}

// axisOf returns the steps' numbers in a column.
func (d *design) axisOf(column int) axis {
	a := axis{label: nameOf(d.Columns[column])}
	for _, s := range d.steps {
		a.places = append(a.places, d.Groups[s.any()].Value[column].Float())
	}
	// Numbers this large, such as timestamps, would leave no room between their labels.
	if lo, hi := slices.Min(a.places), slices.Max(a.places); lo > 1e7 && hi-lo < lo/100 {
		a.label += " − " + strconv.FormatFloat(lo, 'f', -1, 64)
		for i := range a.places {
			a.places[i] -= lo
		}
	}
	return a
}

// axis returns the one scanned number, or else the steps in their order.
func (d *design) axis() axis {
	if len(d.scanned) == 1 && d.isNumeric(d.scanned[0]) && d.Groups[0].Name == "" {
		return d.axisOf(d.scanned[0])
	}
	var a axis
	for i, s := range d.steps {
		var cells []string
		for _, c := range d.scanned {
			cells = append(cells, nameOf(d.Groups[s.any()].Value[c].Text))
		}
		if d.Groups[s.any()].Name != "" {
			cells = []string{d.name(s.any())}
		}
		a.places, a.categories = append(a.places, float64(i)), append(a.categories, strings.Join(cells, ", "))
	}
	for i, c := range d.scanned {
		a.label += []string{"", ", "}[min(i, 1)] + nameOf(d.Columns[c])
	}
	return a
}

func (a axis) graph(title, y string, traces ...plot.Trace) plot.Panel {
	if a.categories == nil {
		return plot.Graph(plot.Axes{Title: title, X: a.label, Y: y}, traces...)
	}
	for i := range traces {
		traces[i].Style = plot.Apart
	}
	return plot.Graph(plot.Axes{Title: title, X: a.label, Y: y}, traces...).WithCategories(a.categories)
}

// addGroups says how the frames were grouped. It returns nil if there are no groups.
func (s *Section) addGroups(l group.List) *design {
	if !l.IsGrouped() {
		return nil
	}
	s.AddFact("Groups", "%s, by %s", words.Grouped(len(l.Groups)), nameOf(strings.Join(l.Columns, ", ")))
	if left := l.LeftOut(); left > 0 {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s leaves out %s in no group", s.File, words.CountOf(left, "frame")))
	}
	if len(l.Groups) == 0 {
		return nil
	}
	return designOf(l)
}
