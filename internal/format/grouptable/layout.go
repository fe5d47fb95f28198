package grouptable

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// headRows is how far down the first row of data may be.
const headRows = 200

// blanks stands for any run of spaces between the columns.
const blanks = ' '

// layout is how a file is set out.
type layout struct {
	separator   rune
	head        []string // nil if the columns have no names
	line        int      // of the first row of data
	width       int
	first, last int // the columns of frame numbers, which are one unless the rows give ranges
}

// The names of columns, by their letters alone, and the likeliest first.
var (
	frameNames  = []string{"frame", "framenumber", "frameno", "framenr", "framenum", "frameid", "frameindex", "pulseid", "trainid"}
	firstNames  = []string{"first", "firstframe", "framefirst"}
	lastNames   = []string{"last", "lastframe", "framelast"}
	remarkNames = []string{"comment", "comments", "remark", "remarks", "note", "notes"}
	endNames    = []string{"end", "stop", "to", "endframe", "stopframe", "toframe", "frameend", "framestop"}
)

type row struct {
	line  int
	cells []string // without the spaces around them, or empty ones at the end
}

func (r row) cell(column int) string {
	if column < len(r.cells) {
		return r.cells[column]
	}
	return ""
}

// eachRow visits the rows that are not empty, until visit returns an error. The cells are valid until it returns.
func eachRow(text string, separator rune, visit func(row) error) error {
	rows := csv.NewReader(strings.NewReader(text))
	rows.Comma, rows.FieldsPerRecord, rows.LazyQuotes, rows.ReuseRecord, rows.TrimLeadingSpace = separator, -1, true, true, separator != '\t'
	for {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if line, _ := rows.FieldPos(0); len(cells) > maxColumns {
			return fmt.Errorf("line %d has more than the limit of %d columns", line, maxColumns)
		} else if len(cells) > 0 {
			if err := visit(row{line, cells}); err != nil {
				return err
			}
		}
	}
}

// layoutOf prefers a separator with which a column is named for frames. Commas come late, since they may be decimal.
func layoutOf(text string) (layout, error) {
	var unnamed []layout
	var tooWide error
	for _, separator := range []rune{'\t', ';', '|', ',', blanks} {
		var head []row
		err := eachRow(text, separator, func(r row) error {
			if head = append(head, row{r.line, slices.Clone(r.cells)}); len(head) == headRows {
				return io.EOF
			}
			return nil
		})
		if err != nil && !errors.Is(err, io.EOF) && tooWide == nil {
			tooWide = err
		}
		if l, found := namedLayout(head, separator); found {
			return l, l.checkRange()
		} else if l, found := plainLayout(head, separator); found {
			unnamed = append(unnamed, l)
		}
	}
	if unnamed != nil {
		return unnamed[0], unnamed[0].checkRange()
	} else if tooWide != nil {
		return layout{}, tooWide
	}
	return layout{}, errors.New(`it has no rows of a frame number and a value; write them as "frame,delay" and then "1,0.5"`)
}

// columnNamed returns the column with the first of the names that there is, or -1.
func columnNamed(head, names []string) int {
	for _, name := range names {
		if at := slices.IndexFunc(head, func(cell string) bool { return lettersOf(cell) == name }); at >= 0 {
			return at
		}
	}
	return -1
}

func lettersOf(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}

// namedLayout finds the last row that names a column of frames before the data. Those above it are titles.
func namedLayout(rows []row, separator rune) (l layout, found bool) {
	for _, r := range rows {
		head := withoutMark(r.cells, separator)
		first, last := columnNamed(head, firstNames), columnNamed(head, lastNames)
		if first < 0 || last < 0 {
			first = columnNamed(head, frameNames)
			last = first
		}
		switch {
		case first >= 0 && len(head) > 1:
			l = layout{separator: separator, head: head, width: len(head), first: first, last: last}
		case l.head != nil && !isComment(r) && !isUnit(r.cell(l.first)):
			l.line = r.line
			return l, true
		}
	}
	return l, false
}

// plainLayout takes the first column for the frames, and a full row just above the data for the names.
func plainLayout(rows []row, separator rune) (layout, bool) {
	isData := func(r row) bool { _, ok := parseFrame(r.cells[0]); return ok && len(r.cells) > 1 }
	at := slices.IndexFunc(rows, isData)
	if at < 0 {
		return layout{}, false
	}
	l := layout{separator: separator, line: rows[at].line, width: len(rows[at].cells)}
	if at > 0 {
		if head := withoutMark(rows[at-1].cells, separator); len(head) >= l.width && (separator != blanks || len(head) == l.width) {
			l.head, l.width = head, len(head)
		}
	}
	return l, true
}

// isUnit reports whether a cell is what a row of units has under the frames.
func isUnit(cell string) bool {
	return strings.Trim(cell, "-–") == "" || strings.ContainsAny(cell[:1], "([")
}

func isComment(r row) bool { return strings.HasPrefix(r.cells[0], "#") }

// withoutMark takes off the # that numpy.savetxt puts before the names.
func withoutMark(cells []string, separator rune) []string {
	if cells[0] == "#" && separator == blanks {
		return cells[1:]
	}
	return append([]string{strings.TrimSpace(strings.TrimPrefix(cells[0], "#"))}, cells[1:]...)
}

func (l layout) checkRange() error {
	if end := columnNamed(l.head, endNames); end == l.first+1 && l.first == l.last {
		return fmt.Errorf(`its column %q does not say whether that frame is included; name the columns "first" and "last", which both are`, l.head[end])
	}
	return nil
}
