package sls

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// fields holds a master's keys. A value is what encoding/json gives, with
// json.Number for numbers; every value of a text master is a string.
//
// The getters take each spelling that a key has had. They return zero for a key
// that is absent or malformed, and keep the first complaint in err.
type fields struct {
	values map[string]any
	err    error
}

func parseJSON(text []byte) (*fields, error) {
	if bytes.HasPrefix(text, []byte("\ufeff")) { // encoding/json would name only a stray character
		return nil, errors.New("not a JSON master: an editor has put a byte order mark at its start")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	f := &fields{}
	if err := decoder.Decode(&f.values); err != nil {
		return nil, fmt.Errorf("not a JSON master: %w", err)
	}
	return f, nil
}

func parseText(text []byte) (*fields, error) {
	f := &fields{values: map[string]any{}}
	var scan []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#Frame Header") {
			break // the description of the header reuses key names
		}
		key, value, isPair := strings.Cut(line, ":")
		key, value = strings.Join(strings.Fields(key), " "), strings.TrimSpace(value) // an edit may leave other spaces
		switch {
		case key == "Scan Parameters":
			scan = []string{value}
		case isPair:
			f.values[key] = value
		case scan != nil && !strings.HasSuffix(scan[len(scan)-1], "]"):
			scan = append(scan, line)
		}
	}
	if len(f.values) == 0 {
		return nil, errors.New(`not a text master: it has no "key : value" lines`)
	}
	if scan != nil {
		f.values["Scan Parameters"] = strings.Join(scan, "\n")
	}
	return f, nil
}

func (f *fields) failf(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf(format, args...)
	}
}

func (f *fields) get(keys ...string) (key string, value any) {
	for _, key := range keys {
		if value := f.values[key]; value != nil {
			return key, value
		}
	}
	return keys[0], nil
}

func (f *fields) has(keys ...string) bool {
	_, value := f.get(keys...)
	return value != nil
}

func (f *fields) require(keys ...string) {
	if !f.has(keys...) {
		f.failf("the key %q is missing", keys[0])
	}
}

func (f *fields) text(keys ...string) string {
	if _, value := f.get(keys...); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// count returns a whole number that is not negative.
func (f *fields) count(keys ...string) int { return f.toCount(f.getOrZero(keys)) }

func (f *fields) getOrZero(keys []string) (key string, value any) {
	if !f.has(keys...) {
		return keys[0], 0
	}
	return f.get(keys...)
}

func (f *fields) toCount(key string, value any) int {
	n, err := strconv.Atoi(withoutUnit(value))
	if err != nil || n < 0 {
		f.failf("%q has %.40q where a count belongs", key, fmt.Sprint(value))
		return 0
	}
	return n
}

// size returns a count that is small enough for any two to be multiplied.
func (f *fields) size(keys ...string) int { return f.toSize(f.getOrZero(keys)) }

func (f *fields) toSize(key string, value any) int {
	n := f.toCount(key, value)
	if n > math.MaxInt32 {
		f.failf("%q is %d, past the limit of %d", key, n, math.MaxInt32)
		return 0
	}
	return n
}

// mask returns a set of bits, which masters write in hexadecimal, unsigned or signed.
func (f *fields) mask(key string) uint64 {
	text := f.text(key)
	if n, err := strconv.ParseUint(text, 0, 64); err == nil {
		return n
	}
	n, err := strconv.ParseInt(text, 0, 64)
	if err != nil && text != "" {
		f.failf("%q has %.40q where a bit mask belongs", key, text)
	}
	return uint64(n)
}

// pair returns the parts of {"x": X, "y": Y} or "[X, Y]".
func (f *fields) pair(key string) (x, y int) {
	if object, ok := f.values[key].(map[string]any); ok {
		return f.toSize(key, object["x"]), f.toSize(key, object["y"])
	}
	items := f.list(key)
	if len(items) != 2 {
		f.failf("%q is not a pair of x and y", key)
		return 0, 0
	}
	return f.toSize(key, items[0]), f.toSize(key, items[1])
}

// list returns the items of an array, of a string such as "[1, 2]", or a lone object.
func (f *fields) list(keys ...string) []any {
	switch _, value := f.get(keys...); value := value.(type) {
	case nil:
		return nil
	case []any:
		return value
	case string:
		var items []any
		for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune("[], ", r) }) {
			items = append(items, item)
		}
		return items
	default:
		return []any{value}
	}
}

// withoutUnit returns the number in a value such as "320000 bytes".
func withoutUnit(value any) string {
	number, _, _ := strings.Cut(fmt.Sprint(value), " ")
	return number
}
