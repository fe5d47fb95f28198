package npy

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/series"
	"github.com/sluice-xray/sluice/internal/format/shrink"
)

// IsStructured reports whether a file holds a structured array.
func IsStructured(path string) (bool, error) {
	file, h, err := openFile(path)
	if err != nil {
		return false, err
	}
	return h.structured, file.Close()
}

// Table is a 1-D structured array.
type Table struct {
	file   *series.Handle
	header header
	rows   []byte
}

// OpenTable opens a 1-D structured array.
func OpenTable(path string) (*Table, error) {
	file, h, err := openFile(path)
	if err != nil {
		return nil, err
	}
	if !h.structured || len(h.shape) != 1 || h.itemBytes == 0 {
		file.Close()
		return nil, fmt.Errorf("%s: its array of shape %s is not a 1-D structured one", path, tuple(h.shape))
	}
	return &Table{file: file, header: h}, nil
}

// Rows returns the length of the array.
func (t *Table) Rows() int64 { return int64(t.header.shape[0]) }

// Names lists the fields, for messages.
func (t *Table) Names() string { return t.header.fieldNames() }

// Column returns a field. It has no Type if there is none of that name.
func (t *Table) Column(name string) Column {
	for _, c := range t.header.fields {
		if c.Name == name {
			return c
		}
	}
	return Column{}
}

// Close closes the file.
func (t *Table) Close() error { return t.file.Close() }

// Visit calls visit with count rows from first on, as the file holds them,
// reading a bounded number at a time.
func (t *Table) Visit(first int64, count int, visit func(i int, row []byte) error) error {
	rowBytes := t.header.itemBytes
	for done := 0; done < count; {
		size := min(count-done, max(1, scratchBytes/rowBytes)) * rowBytes
		t.rows = slices.Grow(t.rows[:0], size)[:size]
		if err := shrink.ReadAt(t.file, t.rows, t.header.dataAt+(first+int64(done))*int64(rowBytes)); err != nil {
			return fmt.Errorf("%s: reading row %d: %w", t.file.Name(), first+int64(done), err)
		}
		for row := range slices.Chunk(t.rows, rowBytes) {
			if err := visit(done, row); err != nil {
				return fmt.Errorf("%s: row %d: %w", t.file.Name(), first+int64(done), err)
			}
			done++
		}
	}
	return nil
}

// Copy copies the column's values out of a row, as little-endian.
func (c *Column) Copy(into, row []byte) {
	copy(into[:c.size], row[c.offset:])
	if c.bigEndian {
		c.toLittleEndian(into[:c.size])
	}
}

// IsInteger reports whether the column holds one integer in each row.
func (c *Column) IsInteger() bool {
	return c.Type != "" && c.Type != frame.Float32 && c.Type != frame.Float64 && c.size == c.Type.Size()
}

// Integer returns such a column's value in a row, and whether it is not negative.
func (c *Column) Integer(row []byte) (uint64, bool) {
	var stored [8]byte
	c.Copy(stored[:], row)
	v := binary.LittleEndian.Uint64(stored[:])
	return v, v>>(8*c.size-1) == 0 || c.Type[0] == 'u'
}

// IsReal reports whether the column holds one float in each row.
func (c *Column) IsReal() bool {
	return len(c.Shape) == 0 && (c.Type == frame.Float32 || c.Type == frame.Float64)
}

// Real returns such a column's value in a row.
func (c *Column) Real(row []byte) float64 {
	var stored [8]byte
	c.Copy(stored[:], row)
	if c.size == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(stored[:])))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(stored[:]))
}
