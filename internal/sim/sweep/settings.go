package sweep

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

// MaxRuns limits a sweep.
const MaxRuns = 10_000

// Setting is a flag of sim ring or sim streams that was given.
type Setting struct {
	Field  string // its name in Go
	Option option.Option
	Values []reflect.Value
}

// Given reads a struct of flags, each a list or a pointer with a name tag.
func Given(flags any) (given []Setting) {
	for field, value := range reflect.ValueOf(flags).Fields() {
		if value.IsNil() {
			continue
		}
		s := Setting{Field: field.Name, Option: option.Named(field.Tag.Get("name"))}
		if value.Kind() == reflect.Pointer {
			s.Values = append(s.Values, value.Elem())
		} else {
			for _, item := range value.Seq2() {
				s.Values = append(s.Values, item)
			}
		}
		given = append(given, s)
	}
	return given
}

// SetField sets the field that has the flag's name.
func SetField[Point any](point *Point, field string, value reflect.Value) {
	reflect.ValueOf(point).Elem().FieldByName(field).Set(value)
}

// Combinations returns each point with every combination of the settings' values.
func Combinations[Point any](points []Point, settings []Setting, set func(*Point, string, reflect.Value)) ([]Point, error) {
	for _, s := range settings {
		if len(s.Values) == 0 {
			return nil, fmt.Errorf("%w needs a value", s.Option)
		} else if len(points)*len(s.Values) > MaxRuns {
			return nil, fmt.Errorf("with the values of %w, the sweep is past its limit of %s runs", s.Option, words.Grouped(MaxRuns))
		}
		var next []Point
		for _, point := range points {
			for _, value := range s.Values {
				set(&point, s.Field, value)
				next = append(next, point)
			}
		}
		points = next
	}
	return points, nil
}

// Swept names the settings that have several values.
func Swept(settings []Setting) (columns []string) {
	for _, s := range settings {
		if len(s.Values) > 1 {
			columns = append(columns, strings.ReplaceAll(s.Option.Name, "-", "_"))
		}
	}
	return columns
}

// Panel draws a result and its closed form over the last of the columns
// that tell the rows apart, with a curve for each combination of the others.
func (t Table) Panel(keys []string, axes plot.Axes, result, formula string) plot.Panel {
	last := len(keys) - 1
	var curves []plot.Curve
	var names []string
	for i, labels := range t.Text(keys...)[1:] {
		number := func(column string) (float64, bool) {
			cell := reflect.ValueOf(t.Cells[i][slices.Index(t.Columns, column)])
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
