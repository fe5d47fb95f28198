package grouptable

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/sluice-xray/sluice/group"
)

var (
	// plain has a point for its decimal mark, and nothing between its thousands.
	plain = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	// inThousands has one mark between them, and perhaps another before its decimals.
	inThousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}(?:((?:\.\d{3})+)(,\d+)?|((?:,\d{3})+)(\.\d+)?|(?:[ '’\x{a0}\x{202f}]\d{3})+([.,]\d+)?)$`)
	spacing     = strings.NewReplacer(" ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
)

// decimalMark returns the one that a number shows, or 0. doubtful is the mark in a number such as 1.234, which may be either.
func decimalMark(text string) (mark, doubtful byte) {
	parts := inThousands.FindStringSubmatch(text)
	switch {
	case parts == nil && !plain.MatchString(strings.Replace(text, ",", ".", 1)):
		return 0, 0
	case parts != nil && len(parts[1]+parts[2]+parts[3]+parts[4]) == len(".234"):
		return 0, (parts[1] + parts[3])[0]
	case parts != nil && parts[1] != "":
		return ',', 0
	case parts != nil && parts[3] != "":
		return '.', 0
	}
	if at := strings.IndexAny(text, ".,"); at >= 0 {
		return text[at], 0
	}
	return 0, 0
}

func inASCII(text string) string { return strings.Replace(width.Fold.String(text), "−", "-", 1) }

// cellOf takes the decimal mark that holds where the text leaves a doubt.
func cellOf(text string, usual byte) group.Cell {
	number := inASCII(text)
	mark, doubtful := decimalMark(number)
	if doubtful != 0 {
		mark = usual
	}
	if inThousands.MatchString(number) {
		number = spacing.Replace(number)
	}
	switch mark {
	case ',':
		number = strings.Replace(strings.ReplaceAll(number, ".", ""), ",", ".", 1)
	case '.':
		number = strings.ReplaceAll(number, ",", "")
	}
	if whole, err := strconv.ParseUint(number, 10, 64); err == nil {
		return group.Whole(whole)
	} else if value, err := strconv.ParseFloat(number, 64); err == nil && plain.MatchString(number) {
		return group.Number(value)
	}
	return group.Cell{Text: text}
}

// parseFrame takes 1.000 for a thousand, since a frame's number is whole.
func parseFrame(text string) (number uint64, ok bool) {
	if number, err := strconv.ParseUint(text, 10, 64); err == nil {
		return number, true
	}
	_, doubtful := decimalMark(text)
	cell := cellOf(text, ','+'.'-doubtful)
	if number, err := strconv.ParseUint(cell.Text, 10, 64); err == nil && cell.IsNumber {
		return number, true
	}
	return 0, false
}

// hasThreeZeros reports whether a frame's number may just be written with three decimals.
func hasThreeZeros(text string) bool {
	return strings.HasSuffix(text, ".000") || strings.HasSuffix(text, ",000")
}

// marks is what some numbers show of their decimal mark.
type marks struct {
	points, commas, wholes bool
	doubtful               string // the first such number
	line                   int
}

func (m *marks) see(text string, line int) {
	text = inASCII(text)
	mark, doubtful := decimalMark(text)
	m.points, m.commas = m.points || mark == '.', m.commas || mark == ','
	m.wholes = m.wholes || mark == 0 && doubtful == 0 && !math.IsNaN(cellOf(text, '.').Float())
	if doubtful != 0 && m.doubtful == "" {
		m.doubtful, m.line = text, line
	}
}

// shown returns the decimal mark, or 0 if the numbers show none or both.
func (m marks) shown() byte {
	switch {
	case m.points == m.commas:
		return 0
	case m.points:
		return '.'
	}
	return ','
}

// usual returns the decimal mark of a column, or 0 if that is in doubt. A file with semicolons is
// from where the comma is usual. Thousands would hardly be marked in all numbers of a column.
func (m marks) usual(file marks, separator rune) byte {
	_, doubtful := decimalMark(m.doubtful)
	switch {
	case m.shown() != 0:
		return m.shown()
	case doubtful == 0:
		return '.'
	case file.shown() != 0:
		return file.shown()
	case (doubtful == ',') == (separator == ';') || !m.wholes && separator != ',':
		return doubtful
	}
	return 0
}
