package sweep

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/sluice-xray/sluice/internal/format/csvtext"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

const formatVersion = 1

// Table is the results of a sweep, one in each row.
type Table struct {
	Columns []string
	Cells   [][]any // a number, a bool, a string, a fmt.Stringer or nil
	Rows    []any   // that they came from
}

// NewTable lays out structs, or pointers to them. A column is a field's JSON
// name. Embedded structs add their fields, and others add theirs as
// "outer_inner". Slices and maps are left to the JSON.
func NewTable[Row any](rows []Row) Table {
	var t Table
	for i, row := range rows {
		var cells []any
		flatten(reflect.Indirect(reflect.ValueOf(row)), "", func(column string, cell any) {
			cells = append(cells, cell)
			if i == 0 {
				t.Columns = append(t.Columns, column)
			}
		})
		t.Cells, t.Rows = append(t.Cells, cells), append(t.Rows, row)
	}
	return t
}

func flatten(row reflect.Value, prefix string, add func(column string, cell any)) {
	for field, value := range row.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		column, kind := prefix+cmp.Or(name, field.Name), field.Type.Kind()
		if kind == reflect.Pointer && field.Type.Elem().Kind() != reflect.Struct {
			value, kind = value.Elem(), field.Type.Elem().Kind()
		}
		switch {
		case name == "-":
		case field.Anonymous && kind == reflect.Struct && name == "":
			flatten(value, prefix, add)
		case !field.IsExported() || kind == reflect.Slice || kind == reflect.Map || kind == reflect.Pointer:
		case !value.IsValid():
			add(column, nil)
		case kind == reflect.Struct && !field.Type.Implements(reflect.TypeFor[fmt.Stringer]()):
			flatten(value, column+"_", add)
		default:
			add(column, value.Interface())
		}
	}
}

// Number returns a cell, or NaN if it holds no number.
func (t Table) Number(row int, column string) float64 {
	switch cell := t.Cells[row][slices.Index(t.Columns, column)].(type) {
	case float64:
		return cell
	case int:
		return float64(cell)
	}
	return math.NaN()
}

// Text returns the named columns for people to read: numbers have at
// most three decimals. The first row is the head.
func (t Table) Text(columns ...string) [][]string {
	lines := [][]string{columns}
	for _, cells := range t.Cells {
		var line []string
		for _, column := range columns {
			cell := cells[slices.Index(t.Columns, column)]
			if number, ok := cell.(float64); ok {
				cell = math.Round(number*1e3) / 1e3
			}
			line = append(line, cmp.Or(format(cell), "-"))
		}
		lines = append(lines, line)
	}
	return lines
}

func format(cell any) string {
	switch cell := cell.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(cell, 'f', -1, 64)
	}
	return fmt.Sprint(cell)
}

// WriteText writes Text in aligned columns.
func (t Table) WriteText(w io.Writer, columns ...string) {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, line := range t.Text(columns...) {
		fmt.Fprintln(aligned, strings.Join(line, "\t"))
	}
	_ = aligned.Flush()
}

// WriteCSV writes all columns. Text that a spreadsheet would take for a formula
// gets an apostrophe.
func (t Table) WriteCSV(w io.Writer) error {
	lines := [][]string{t.Columns}
	for _, cells := range t.Cells {
		var line []string
		for _, cell := range cells {
			text := format(cell)
			if reflect.ValueOf(cell).Kind() == reflect.String {
				text = csvtext.Guarded(text)
			}
			line = append(line, text)
		}
		lines = append(lines, line)
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// MarshalJSON gives the format's version and the rows, with all their fields.
func (t Table) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"format_version": formatVersion, "rows": t.Rows})
}

// Panel draws a result and its closed form over the last of the columns
// that tell the rows apart, with a curve for each combination of the others.
func (t Table) Panel(keys []string, axes plot.Axes, result, formula string) plot.Panel {
	last := len(keys) - 1
	var curves []plot.Curve
	var names []string
	for i, labels := range t.Text(keys...)[1:] {
		x := t.Number(i, keys[last])
		if math.IsNaN(x) {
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
		c, y, closed := &curves[at], t.Number(i, result), t.Number(i, formula)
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
