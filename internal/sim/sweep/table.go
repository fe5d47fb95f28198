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
)

const formatVersion = 1

// Table is the results of a sweep, one in each row.
type Table struct {
	Columns []string
	Cells   [][]any // a number, a bool, a string, a fmt.Stringer or nil
	rows    any
}

// NewTable lays out structs, or pointers to them. A column is a field's JSON
// name. Embedded structs add their fields, and others add theirs as
// "outer_inner". Slices and maps are left to the JSON.
func NewTable[Row any](rows []Row) Table {
	t := Table{rows: rows}
	for i, row := range rows {
		var cells []any
		flatten(reflect.Indirect(reflect.ValueOf(row)), "", func(column string, cell any) {
			cells = append(cells, cell)
			if i == 0 {
				t.Columns = append(t.Columns, column)
			}
		})
		t.Cells = append(t.Cells, cells)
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

// Text returns the named columns, or all, for people to read: numbers have at
// most three decimals. The first row is the head.
func (t Table) Text(columns ...string) [][]string {
	if columns == nil {
		columns = t.Columns
	}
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
			if reflect.ValueOf(cell).Kind() == reflect.String && strings.IndexAny(text, "=+-@\t\r") == 0 {
				text = "'" + text
			}
			line = append(line, text)
		}
		lines = append(lines, line)
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// MarshalJSON gives the format's version and the rows, with all their fields.
func (t Table) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"format_version": formatVersion, "rows": t.rows})
}
