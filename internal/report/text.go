package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

// rounded writes a measured value with four digits.
func rounded(value float64) string {
	if value >= 1000 && value < 1e15 {
		return words.Grouped(int64(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 4, 64)
}

// Limits of what a file's JSON puts on the page.
const (
	maxRows      = 100
	maxCellRunes = 400
)

// addTable lists the values of a JSON object, but for the named keys. Whatever
// else the text holds gives no table.
func (s *Section) addTable(title string, text []byte, except ...string) {
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&object) != nil {
		return
	}
	for _, key := range except {
		delete(object, key)
	}
	t := table{Title: title, Rows: rowsOf("", object)}
	if len(t.Rows) > maxRows {
		t.Rows, t.Note = t.Rows[:maxRows], fmt.Sprintf("The file has %d more.", len(t.Rows)-maxRows)
	}
	if len(t.Rows) > 0 {
		s.Tables = append(s.Tables, t)
	}
}

func rowsOf(prefix string, object map[string]any) (rows [][]string) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		label := prefix + strings.ReplaceAll(key, "_", " ")
		if inner, ok := object[key].(map[string]any); ok && (prefix == "" || key == "light") {
			rows = append(rows, rowsOf(label+": ", inner)...)
		} else if text := textOf(object[key]); text != "" {
			rows = append(rows, []string{clipped(label), clipped(text)})
		}
	}
	return rows
}

func textOf(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case json.Number:
		if number, err := value.Float64(); err == nil && strings.Contains(value.String(), ".") {
			return strconv.FormatFloat(number, 'g', 7, 64)
		}
	case map[string]any:
		var fields []string
		for _, row := range rowsOf("", value) {
			fields = append(fields, strings.Join(row, " "))
		}
		return "(" + strings.Join(fields, ", ") + ")"
	case []any:
		var items []string
		for _, item := range value[:min(len(value), maxCellRunes)] {
			items = append(items, textOf(item))
		}
		return strings.Join(items, ", ")
	}
	return string(marshalled(value))
}

func clipped(text string) string { return plot.Printable(text, maxCellRunes) }

// marshalled returns the JSON of a value, or nothing if it has none.
func marshalled(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

// ListCounts writes counts by name, such as "3 flat, 1 singular".
func ListCounts(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, words.Grouped(counts[name])+" "+strings.ReplaceAll(name, "_", " "))
	}
	return strings.Join(parts, ", ")
}
