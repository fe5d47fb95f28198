package group

import (
	"cmp"
	"fmt"
	"slices"
)

// Table gives frames their values by their numbers. Rows with equal values make one group.
type Table struct {
	name    string
	columns []string
	values  []Value // distinct, and ascending
	rows    []Row   // ascending, and apart
}

// Row gives the frames with numbers from First to Last, both included, one of a table's values.
type Row struct {
	First, Last uint64
	Value       int // its index
}

// NewTable takes values with a Cell for each column, and rows in any order, which it keeps.
// It refuses a frame with two values. name is what messages call the table.
func NewTable(name string, columns []string, values []Value, rows []Row) (*Table, error) {
	if len(columns) == 0 || len(rows) == 0 || slices.ContainsFunc(values, func(v Value) bool { return len(v) != len(columns) }) {
		return nil, fmt.Errorf("%s needs rows, and in each a value for every column", name)
	}
	t := &Table{name: name, columns: columns}
	var ranks []int
	t.values, ranks = ranked(values)
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.First, b.First) })
	t.rows = rows[:0]
	for _, row := range rows {
		if row.Last < row.First || row.Value < 0 || row.Value >= len(values) {
			return nil, fmt.Errorf("%s: its row for the frames %d to %d runs backwards, or has no value", name, row.First, row.Last)
		}
		row.Value = ranks[row.Value]
		if len(t.rows) > 0 {
			before := &t.rows[len(t.rows)-1]
			if before.Value == row.Value && (row.First <= before.Last || row.First == before.Last+1) {
				before.Last = max(before.Last, row.Last)
				continue
			} else if row.First <= before.Last {
				return nil, fmt.Errorf("%s gives frame %d two values, %q and %q", name, row.First, t.values[before.Value], t.values[row.Value])
			}
		}
		t.rows = append(t.rows, row)
	}
	return t, nil
}

// ranked returns the distinct values in ascending order, and the place of each given one among them.
func ranked(values []Value) (distinct []Value, ranks []int) {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return values[a].Compare(values[b]) })
	ranks = make([]int, len(values))
	for _, i := range order {
		if len(distinct) == 0 || !slices.Equal(distinct[len(distinct)-1], values[i]) {
			distinct = append(distinct, values[i])
		}
		ranks[i] = len(distinct) - 1
	}
	return distinct, ranks
}

// find returns the rank of a frame's value.
func (t *Table) find(number uint64) (rank int, found bool) {
	at, _ := slices.BinarySearchFunc(t.rows, number, func(row Row, number uint64) int { return cmp.Compare(row.Last, number) })
	if at == len(t.rows) || t.rows[at].First > number {
		return 0, false
	}
	return t.rows[at].Value, true
}
