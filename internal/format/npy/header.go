// Package npy reads and writes NumPy's .npy files: stacks of frames, whole
// arrays, and structured arrays.
//
// It reads header versions 1 to 3, either byte order and either memory order.
// What it returns and what it writes is little-endian and in C order.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/series"
)

const (
	magic          = "\x93NUMPY"
	maxHeaderBytes = 1 << 20
	maxDimensions  = 64 // NumPy's own limit
	alignment      = 64
)

var typeCodes = map[frame.Type]string{
	frame.Uint8: "u1", frame.Uint16: "u2", frame.Uint32: "u4", frame.Uint64: "u8",
	frame.Int8: "i1", frame.Int16: "i2", frame.Int32: "i4", frame.Int64: "i8",
	frame.Float32: "f4", frame.Float64: "f8",
}

// Field is one field of a structured array. Shape is empty for a single value.
type Field struct {
	Name  string
	Type  frame.Type
	Shape []int
}

// Column is a Field as one file holds it.
type Column struct {
	Field
	bigEndian    bool
	offset, size int // within an item, in bytes
}

// header describes a file. A plain array has one field, without a name.
type header struct {
	fields     []Column
	structured bool
	itemBytes  int
	shape      []int
	fortran    bool
	dataAt     int64
	dataBytes  int
	spareBytes int64 // after the data
}

// openFile opens a file whose header is valid and whose data is all there.
func openFile(path string) (file *series.Handle, h header, err error) {
	file, err = series.Open(path, func(file *series.Handle, size int64) (_ *series.Handle, err error) {
		if h, err = readHeader(file, size); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return file, nil
	})
	return file, h, err
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", frame.ErrCorrupt, fmt.Sprintf(format, args...))
}

func readHeader(file io.ReaderAt, size int64) (header, error) {
	var start [12]byte
	if _, err := file.ReadAt(start[:], 0); errors.Is(err, io.EOF) {
		return header{}, corrupt("%s %s too few for a .npy file", words.Count(size, "byte"), words.Pick(size, "is", "are"))
	} else if err != nil {
		return header{}, err
	}
	if string(start[:2]) == "PK" {
		return header{}, errors.New("it is a .npz archive; save one array with numpy.save")
	}
	if string(start[:len(magic)]) != magic {
		return header{}, corrupt("it does not start as a .npy file does")
	}
	var textAt, length int64
	switch version := start[len(magic)]; version {
	case 1:
		textAt, length = 10, int64(binary.LittleEndian.Uint16(start[8:]))
	case 2, 3:
		textAt, length = 12, int64(binary.LittleEndian.Uint32(start[8:]))
	default:
		return header{}, fmt.Errorf("it has .npy version %d, and only 1 to 3 are known", version)
	}
	if textAt+length > size {
		return header{}, corrupt("its header claims %d bytes, but the file has %d", length, size)
	}
	if length > maxHeaderBytes {
		return header{}, fmt.Errorf("its header of %d bytes is past the limit of %d", length, maxHeaderBytes)
	}
	text := make([]byte, length)
	if _, err := file.ReadAt(text, textAt); err != nil {
		return header{}, err
	}
	h, err := parseHeader(string(text))
	if err != nil {
		return header{}, err
	}
	h.dataAt = textAt + length
	var fits bool
	h.dataBytes, fits = product(h.itemBytes, h.shape)
	if !fits || int64(h.dataBytes) > size-h.dataAt {
		return header{}, corrupt("it is cut short: %d bytes of data cannot hold the shape %s of %d-byte items",
			size-h.dataAt, tuple(h.shape), h.itemBytes)
	}
	h.spareBytes = size - h.dataAt - int64(h.dataBytes)
	return h, nil
}

// product multiplies n by the factors, and reports whether the result fits.
func product(n int, factors []int) (int, bool) {
	if slices.Contains(factors, 0) {
		return 0, true
	}
	for _, factor := range factors {
		if n > math.MaxInt/factor {
			return 0, false
		}
		n *= factor
	}
	return n, true
}

func parseHeader(text string) (header, error) {
	value, err := parseLiteral(text)
	if err != nil {
		return header{}, corrupt("in its header: %v", err)
	}
	dict, _ := value.(map[string]any)
	shape, hasShape := parseShape(dict["shape"])
	fortran, hasOrder := dict["fortran_order"].(bool)
	if !hasShape || !hasOrder {
		return header{}, corrupt("its header has no valid shape and fortran_order")
	}
	h := header{shape: shape, fortran: fortran}
	var entries []any
	entries, h.structured = dict["descr"].([]any)
	if !h.structured {
		entries = []any{[]any{"", dict["descr"]}}
	}
	for _, entry := range entries {
		field, err := parseField(entry, h.structured)
		if err != nil {
			return header{}, err
		}
		field.offset = h.itemBytes
		h.itemBytes += field.size
		h.fields = append(h.fields, field)
	}
	return h, nil
}

func parseShape(value any) ([]int, bool) {
	items, ok := value.([]any)
	if !ok || len(items) > maxDimensions {
		return nil, false
	}
	shape := make([]int, len(items))
	for i, item := range items {
		shape[i], ok = item.(int)
		if !ok {
			return nil, false
		}
	}
	return shape, true
}

// parseField reads (name, type) or (name, type, shape). Padding has no Type.
func parseField(entry any, allowPadding bool) (Column, error) {
	parts, _ := entry.([]any)
	if len(parts) < 2 {
		return Column{}, corrupt("its header has a field without a type")
	}
	var field Column
	field.Name, _ = parts[0].(string)
	descr, _ := parts[1].(string)
	code := strings.TrimLeft(descr, "<>|=")
	field.bigEndian = strings.HasPrefix(descr, ">")
	for t, known := range typeCodes {
		if code == known || code == "b1" && t == frame.Uint8 {
			field.Type, field.size = t, t.Size()
		}
	}
	if digits, isPadding := strings.CutPrefix(code, "V"); isPadding && allowPadding {
		field.size, _ = strconv.Atoi(digits)
	}
	if field.size <= 0 {
		return Column{}, fmt.Errorf("its type %.40q is not an integer, float32, float64 or bool", fmt.Sprint(parts[1]))
	}
	valid := true
	if len(parts) > 2 {
		field.Shape, valid = parseShape(parts[2])
	}
	size, fits := product(field.size, field.Shape)
	if !valid || !fits || size > math.MaxInt32 {
		return Column{}, corrupt("its field %q has no valid shape", field.Name)
	}
	field.size = size
	return field, nil
}

// toLittleEndian swaps values of the field's type in place where it is needed.
func (c *Column) toLittleEndian(data []byte) {
	if c.bigEndian {
		series.SwapBytes(data, c.Type.Size())
	}
}

// tuple writes a shape as Python does.
func tuple(shape []int) string {
	if len(shape) == 1 {
		return fmt.Sprintf("(%d,)", shape[0])
	}
	return "(" + strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ") + ")"
}

func descr(t frame.Type) string {
	if t.Size() == 1 {
		return "'|" + typeCodes[t] + "'"
	}
	return "'<" + typeCodes[t] + "'"
}

// Header returns the header of a plain array. Its length does not depend on
// shape[0], so it can be rewritten once that is known.
func Header(t frame.Type, shape []int) []byte { return encodeHeader(descr(t), shape) }

// RecordHeader returns the header of a structured array of count packed
// records, with any further axes. Its length does not depend on count.
func RecordHeader(fields []Field, count int64, further ...int) []byte {
	entries := make([]string, len(fields))
	for i, f := range fields {
		entries[i] = fmt.Sprintf("('%s', %s", f.Name, descr(f.Type))
		if len(f.Shape) > 0 {
			entries[i] += ", " + tuple(f.Shape)
		}
		entries[i] += ")"
	}
	return encodeHeader("["+strings.Join(entries, ", ")+"]", append([]int{int(count)}, further...))
}

func encodeHeader(descr string, shape []int) []byte {
	const textAt, maxDigits = 10, 21
	text := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': %s, }", descr, tuple(shape))
	if len(shape) > 0 {
		text += strings.Repeat(" ", maxDigits-len(strconv.Itoa(shape[0])))
	}
	text += strings.Repeat(" ", alignment-1-(textAt+len(text))%alignment) + "\n"
	start := binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text)))
	return append(start, text...)
}
