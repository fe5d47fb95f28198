// Package grouptable reads a table of frame numbers and values, as people and spreadsheets save it.
package grouptable

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice-xray/sluice/group"
)

// The limits. A row for each frame of a day at 100 Hz fits.
const (
	MaxBytes     = 512 << 20
	maxRows      = 1 << 24
	maxColumns   = 1 << 10
	maxCellBytes = 1 << 10
)

// Read returns the table in a file. Its values are the chosen columns or, without a choice, all but those of frames and remarks.
func Read(name string, file io.Reader, chosen []string) (*group.Table, error) {
	t, err := parse(file, chosen)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	values, err := t.typed()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return group.NewTable(name, t.names, values, t.rows)
}

// table is one whose values are still text.
type table struct {
	layout
	columns []int
	names   []string
	rows    []group.Row
	texts   []row // each distinct value where it first stands
	indices map[string]int

	threeZeros bool // all frame numbers end in them
	thousands  []int
}

func decode(file io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return "", err
	} else if len(text) > MaxBytes {
		return "", fmt.Errorf("it is past the limit of %d MiB", MaxBytes>>20)
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return "", errors.New(`it is not text in UTF-8; save it as "CSV UTF-8"`)
	}
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\x1a", "", "\ufeff", "").Replace(string(text)), nil
}

func parse(file io.Reader, chosen []string) (*table, error) {
	text, err := decode(file)
	if err != nil {
		return nil, err
	}
	t := &table{indices: map[string]int{}, threeZeros: true}
	if t.layout, err = layoutOf(text); err != nil {
		return nil, err
	}
	if err := t.choose(chosen); err != nil {
		return nil, err
	}
	if err := eachRow(text, t.separator, t.add); err != nil {
		return nil, err
	}
	if len(t.rows) == 0 {
		return nil, fmt.Errorf("none of its rows has a value under %q", t.names)
	} else if t.threeZeros {
		for _, at := range t.thousands {
			if row := &t.rows[at/2]; at%2 == 0 {
				row.First /= 1000
			} else {
				row.Last /= 1000
			}
		}
	}
	return t, nil
}

func (t *table) choose(chosen []string) error {
	var names []string
	for column := range t.width {
		name := row{cells: t.head}.cell(column)
		isIndex := name == "" && column < t.first // as pandas and R write it
		if column == t.first || column == t.last || isIndex {
			continue
		}
		if name == "" && t.width == 2 {
			name = "value"
		}
		t.columns, names = append(t.columns, column), append(names, cmp.Or(name, fmt.Sprintf("column %d", column+1)))
		if len(name) > maxCellBytes {
			return fmt.Errorf("the name of its column %d is past the limit of %d bytes", column+1, maxCellBytes)
		}
	}
	if t.names = names; len(names) == 0 {
		return errors.New("it has frame numbers, but no column of values")
	} else if chosen == nil {
		// A remark on one row is not to split that row's group.
		if at := columnNamed(names, remarkNames); at >= 0 && len(names) > 1 {
			t.columns, t.names = slices.Delete(t.columns, at, at+1), slices.Delete(names, at, at+1)
		}
		return nil
	}
	all := t.columns
	t.columns, t.names = nil, nil
	for _, name := range chosen {
		at := slices.Index(names, name)
		if at < 0 {
			at = slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, strings.TrimSpace(name)) })
		}
		if at < 0 {
			return fmt.Errorf("it has no column %q, but %q", name, names)
		}
		t.columns, t.names = append(t.columns, all[at]), append(t.names, names[at])
	}
	return nil
}

func (t *table) add(r row) error {
	first, firstOK := parseFrame(r.cell(t.first))
	last, lastOK := parseFrame(r.cell(t.last))
	switch {
	case r.line < t.line || !firstOK && (isComment(r) || slices.Equal(r.cells, t.head)): // files that were joined repeat their names
		return nil
	case !firstOK:
		return fmt.Errorf("line %d has %.40q where a frame number belongs", r.line, r.cell(t.first))
	case !lastOK:
		return fmt.Errorf("line %d has %.40q where a frame number belongs", r.line, r.cell(t.last))
	case len(r.cells) > t.width && t.separator == ',':
		return fmt.Errorf("line %d has %d columns, not %d; if it has decimal commas, put semicolons between the columns", r.line, len(r.cells), t.width)
	case len(r.cells) > t.width:
		return fmt.Errorf("line %d has %d columns, not %d", r.line, len(r.cells), t.width)
	case len(t.rows) == maxRows:
		return fmt.Errorf("it has more than the limit of %d rows", maxRows)
	}
	value, hasValue, err := t.valueOf(r)
	if !hasValue {
		return err
	}
	for end, text := range [2]string{r.cell(t.first), r.cell(t.last)} {
		if t.threeZeros = t.threeZeros && hasThreeZeros(text); t.threeZeros {
			if _, doubtful := decimalMark(text); doubtful != 0 {
				t.thousands = append(t.thousands, 2*len(t.rows)+end)
			}
		}
	}
	t.rows = append(t.rows, group.Row{First: first, Last: last, Value: value})
	return nil
}

// valueOf returns the index of a row's value, unless all its cells are empty.
func (t *table) valueOf(r row) (index int, has bool, err error) {
	cells := make([]string, len(t.columns))
	for i, column := range t.columns {
		if cells[i] = r.cell(column); len(cells[i]) > maxCellBytes || strings.Count(cells[i], "\n") > 0 && strings.ContainsRune(cells[i], t.separator) && t.separator != blanks {
			return 0, false, fmt.Errorf("line %d has a quotation mark that is not closed, or a value past the limit of %d bytes", r.line, maxCellBytes)
		}
	}
	key := strings.Join(cells, "\x00")
	if len(key) < len(cells) {
		return 0, false, nil
	}
	index, known := t.indices[key]
	if !known {
		if len(t.texts) == group.Max {
			return 0, false, fmt.Errorf("it has more than the limit of %d different values; choose its columns with FILE:COLUMN", group.Max)
		}
		index, t.indices[key], t.texts = len(t.texts), len(t.texts), append(t.texts, row{r.line, cells})
	}
	return index, true, nil
}

// typed returns the values, with numbers for the cells that are.
func (t *table) typed() ([]group.Value, error) {
	var file marks
	columns := make([]marks, len(t.columns))
	for i := range columns {
		seen := map[string]bool{}
		for _, r := range t.texts {
			if text := r.cells[i]; !seen[text] {
				seen[text] = true
				columns[i].see(text, r.line)
			}
		}
		file.points, file.commas = file.points || columns[i].points, file.commas || columns[i].commas
	}
	values := make([]group.Value, len(t.texts))
	for i, m := range columns {
		usual := m.usual(file, t.separator)
		if usual == 0 {
			return nil, fmt.Errorf("line %d has %s, which may have decimals or thousands; write the column %q without marks between thousands, and with decimal points and commas between the columns", m.line, m.doubtful, t.names[i])
		}
		cells := map[string]group.Cell{}
		for k, r := range t.texts {
			cell, known := cells[r.cells[i]]
			if !known {
				cell = cellOf(r.cells[i], usual)
				cells[r.cells[i]] = cell
			}
			values[k] = append(values[k], cell)
		}
	}
	return values, nil
}

// Split returns the file and the columns of FILE:COLUMN,COLUMN. A name that is a file has no columns.
func Split(name string) (path string, columns []string) {
	for end := len(name); end >= 0; end = strings.LastIndexByte(name[:end], ':') {
		if _, err := os.Stat(name[:end]); err != nil {
			continue
		} else if end == len(name) {
			break
		}
		return name[:end], strings.Split(name[end+1:], ",")
	}
	return name, nil
}
