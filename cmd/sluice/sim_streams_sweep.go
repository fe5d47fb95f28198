package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/internal/sim/sweep"
	"github.com/sluice-xray/sluice/timeline"
)

// setting is a flag of sim ring or sim streams that was given.
type setting struct {
	field  string // its name in Go
	flag   option.Option
	values []reflect.Value
}

func (s setting) column() string { return strings.ReplaceAll(s.flag.Name, "-", "_") }

// givenSettings reads a struct of flags, each a list or a pointer with a name tag.
func givenSettings(flags any) (given []setting) {
	for field, value := range reflect.ValueOf(flags).Fields() {
		if value.IsNil() {
			continue
		}
		s := setting{field: field.Name, flag: option.Named(field.Tag.Get("name"))}
		if value.Kind() == reflect.Pointer {
			s.values = append(s.values, value.Elem())
		} else {
			for _, item := range value.Seq2() {
				s.values = append(s.values, item)
			}
		}
		given = append(given, s)
	}
	return given
}

// setField sets the field that has the flag's name.
func setField[Point any](point *Point, field string, value reflect.Value) {
	reflect.ValueOf(point).Elem().FieldByName(field).Set(value)
}

// combinations returns each point with every combination of the settings' values.
func combinations[Point any](points []Point, settings []setting, set func(*Point, string, reflect.Value)) ([]Point, error) {
	const maxRuns = 10_000
	for _, s := range settings {
		if len(s.values) == 0 {
			return nil, usagef("%w needs a value", s.flag)
		} else if len(points)*len(s.values) > maxRuns {
			return nil, usagef("with the values of %w, the sweep is past its limit of %s runs", s.flag, grouped(maxRuns))
		}
		var next []Point
		for _, point := range points {
			for _, value := range s.values {
				set(&point, s.field, value)
				next = append(next, point)
			}
		}
		points = next
	}
	return points, nil
}

// sweptColumns names the settings that have several values.
func sweptColumns(settings []setting) (columns []string) {
	for _, s := range settings {
		if len(s.values) > 1 {
			columns = append(columns, s.column())
		}
	}
	return columns
}

// sweepPanel draws a result and its closed form over the last of the columns
// that tell the rows apart, with a curve for each combination of the others.
func sweepPanel(table sweep.Table, keys []string, axes plot.Axes, result, formula string) plot.Panel {
	last := len(keys) - 1
	var curves []plot.Curve
	var names []string
	for i, labels := range table.Text(keys...)[1:] {
		number := func(column string) (float64, bool) {
			cell := reflect.ValueOf(table.Cells[i][slices.Index(table.Columns, column)])
			if !cell.CanInt() && !cell.CanFloat() {
				return 0, false
			}
			return cell.Convert(reflect.TypeFor[float64]()).Float(), true
		}
		x, numeric := number(keys[last])
		if !numeric {
			if !slices.Contains(names, labels[last]) {
				names = append(names, labels[last])
			}
			x = float64(1 + slices.Index(names, labels[last]))
		}
		name := cmp.Or(strings.Join(labels[:last], ", "), "simulated")
		at := slices.IndexFunc(curves, func(c plot.Curve) bool { return c.Name == name })
		if at < 0 {
			at, curves = len(curves), append(curves, plot.Curve{Name: name})
		}
		y, _ := number(result)
		closed, _ := number(formula)
		c := &curves[at]
		place, _ := slices.BinarySearch(c.X, x)
		c.X, c.Y, c.Formula = slices.Insert(c.X, place, x), slices.Insert(c.Y, place, y), slices.Insert(c.Formula, place, closed)
	}
	axes.X = keys[last]
	panel := plot.Curves(axes, plot.Scales{}, curves...)
	if names != nil {
		return panel.Named(names)
	}
	return panel
}

// tableReport prints some columns of a sweep. Its JSON is the table or, for one run, that row.
type tableReport struct {
	table       sweep.Table
	columns     []string
	notes       []string
	only        any // the row of a single run
	explanation *timeline.Explanation
}

func (r tableReport) MarshalJSON() ([]byte, error) {
	if r.only != nil {
		return json.Marshal(r.only)
	}
	return json.Marshal(r.table)
}

func (r tableReport) WriteText(w io.Writer) {
	r.table.WriteText(w, r.columns...)
	for _, note := range r.notes {
		fmt.Fprintln(w, note)
	}
	if r.explanation != nil {
		fmt.Fprintf(w, "\n%v", r.explanation)
	}
}
