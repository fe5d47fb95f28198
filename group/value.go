package group

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/paths"
)

// Cell is a number or a text. In JSON it is that number or string.
type Cell struct {
	Text     string // of a number, its shortest form, with all digits of a whole one
	IsNumber bool
}

// Number returns the Cell of a finite number.
func Number(value float64) Cell {
	if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
		return Cell{strconv.FormatInt(int64(value), 10), true}
	}
	return Cell{strconv.FormatFloat(value, 'g', -1, 64), true}
}

// Whole returns the Cell of a whole number, which may have more digits than a float64.
func Whole(value uint64) Cell { return Cell{strconv.FormatUint(value, 10), true} }

// Float returns the number, or NaN for a text.
func (c Cell) Float() float64 {
	value, err := strconv.ParseFloat(c.Text, 64)
	if err != nil || !c.IsNumber {
		return math.NaN()
	}
	return value
}

func (c Cell) compare(other Cell) int {
	switch {
	case c == other:
		return 0
	case c.IsNumber && other.IsNumber:
		return cmp.Or(cmp.Compare(c.Float(), other.Float()), cmp.Compare(len(c.Text), len(other.Text)), strings.Compare(c.Text, other.Text))
	case c.IsNumber:
		return -1
	case other.IsNumber:
		return 1
	}
	return cmp.Or(paths.Compare(c.Text, other.Text), strings.Compare(c.Text, other.Text))
}

// MarshalJSON implements json.Marshaler.
func (c Cell) MarshalJSON() ([]byte, error) {
	if c.IsNumber {
		return []byte(c.Text), nil
	}
	return json.Marshal(c.Text)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Cell) UnmarshalJSON(text []byte) error {
	if *c = (Cell{}); bytes.HasPrefix(text, []byte(`"`)) {
		return json.Unmarshal(text, &c.Text)
	}
	if whole, err := strconv.ParseUint(string(text), 10, 64); err == nil {
		*c = Whole(whole)
		return nil
	}
	var value float64
	err := json.Unmarshal(text, &value)
	*c = Number(value)
	return err
}

// Value is what the frames of a group share: a Cell for each column. In JSON, a single Cell stands without a list around it.
type Value []Cell

// Compare orders values column by column. Numbers come before texts, and "run 9" before "run 10".
func (v Value) Compare(other Value) int { return slices.CompareFunc(v, other, Cell.compare) }

// String returns the cells with commas between them.
func (v Value) String() string {
	texts := make([]string, len(v))
	for i, c := range v {
		texts[i] = c.Text
	}
	return strings.Join(texts, ", ")
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) {
	if len(v) == 1 {
		return v[0].MarshalJSON()
	}
	return json.Marshal([]Cell(v))
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte("[")) {
		return json.Unmarshal(text, (*[]Cell)(v))
	}
	*v = make(Value, 1)
	return (*v)[0].UnmarshalJSON(text)
}
