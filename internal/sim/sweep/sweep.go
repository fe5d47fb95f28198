// Package sweep runs many simulations on all cores, and writes their results as tables.
package sweep

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// Map returns run's result for each point, in order. After an error it starts
// no further point, and returns the error of the earliest one.
func Map[Point, Result any](ctx context.Context, points []Point, run func(context.Context, Point) (Result, error)) ([]Result, error) {
	results, errs := make([]Result, len(points)), make([]error, len(points))
	// A point that has started is left to finish, so the earliest error does not depend on timing.
	stopped := parallel.Each(ctx, len(points), func(i int) error {
		results[i], errs[i] = run(ctx, points[i])
		return errs[i]
	})
	if err := cmp.Or(cmp.Or(errs...), stopped); err != nil {
		return nil, err
	}
	return results, nil
}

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

// Combinations returns each point with every combination of the settings' values, and checks them all.
func Combinations[Point interface{ Check() error }](points []Point, settings []Setting, set func(*Point, string, reflect.Value)) ([]Point, error) {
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
	for _, point := range points {
		if err := point.Check(); err != nil {
			return nil, err
		}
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
