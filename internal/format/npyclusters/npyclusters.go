// Package npyclusters stores clusters as a structured .npy array with the
// fields frame, x, y and data. It is apart from package npy because the finder
// depends on that for its pedestal.
package npyclusters

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

const (
	numberBytes     = 8
	coordinateBytes = 4 // x and y

	usualRecordBytes = 40 // 3×3 values of 4 bytes
)

// Header returns the header of a structured array of clusters. Its
// length does not depend on count.
func Header(layout cluster.Layout, count int64) []byte {
	return npy.RecordHeader([]npy.Field{
		{Name: "frame", Type: frame.Uint64},
		{Name: "x", Type: frame.Uint16},
		{Name: "y", Type: frame.Uint16},
		{Name: "data", Type: layout.Type, Shape: []int{layout.Size, layout.Size}},
	}, count)
}

// RowBytes returns the size of a row.
func RowBytes(l cluster.Layout) int {
	return numberBytes + coordinateBytes + l.RecordBytes() - valuesAt(l)
}

// Append appends the rows of a frame, as Header describes them.
func Append(rows []byte, f cluster.Frame) []byte {
	rows = slices.Grow(rows, f.Len()*RowBytes(f.Layout))
	return rows[:len(rows)+Put(rows[len(rows):cap(rows)], f)]
}

// Put writes the rows of a frame, and returns their size.
func Put(rows []byte, f cluster.Frame) int {
	recordBytes, rowBytes, valuesAt := f.Layout.RecordBytes(), RowBytes(f.Layout), valuesAt(f.Layout)
	if recordBytes == usualRecordBytes && valuesAt == coordinateBytes {
		return putUsual(rows, f.Records, f.Number)
	}
	for records := f.Records; len(records) > 0; records, rows = records[recordBytes:], rows[rowBytes:] {
		binary.LittleEndian.PutUint64(rows, f.Number)
		binary.LittleEndian.PutUint32(rows[numberBytes:], binary.LittleEndian.Uint32(records))
		copy(rows[numberBytes+coordinateBytes:rowBytes], records[valuesAt:recordBytes])
	}
	return f.Len() * rowBytes
}

// putUsual is Put for records so short that a call to copy would take most of the time.
func putUsual(rows, records []byte, number uint64) (size int) {
	for ; len(records) >= usualRecordBytes; records, size = records[usualRecordBytes:], size+numberBytes+usualRecordBytes {
		row := (*[numberBytes + usualRecordBytes]byte)(rows[size:])
		binary.LittleEndian.PutUint64(row[:], number)
		*(*[16]byte)(row[8:]), *(*[16]byte)(row[24:]), *(*[8]byte)(row[40:]) = [16]byte(records), [16]byte(records[16:]), [8]byte(records[32:])
	}
	return size
}

// Take is the reverse of Put: it fills in a frame's records from its rows.
func Take(f cluster.Frame, rows []byte) {
	recordBytes, rowBytes, valuesAt := f.Layout.RecordBytes(), RowBytes(f.Layout), valuesAt(f.Layout)
	for records := f.Records; len(records) > 0; records, rows = records[recordBytes:], rows[rowBytes:] {
		// Writing a whole word also clears the padding of float64.
		binary.LittleEndian.PutUint64(records, uint64(binary.LittleEndian.Uint32(rows[numberBytes:])))
		copy(records[valuesAt:recordBytes], rows[numberBytes+coordinateBytes:rowBytes])
	}
}

func valuesAt(l cluster.Layout) int { return l.RecordBytes() - l.Size*l.Size*l.Type.Size() }

// Table is a records.Table on an array with the fields x, y, data and, unless
// all clusters are of frame 0 as in aare's arrays, frame. Others are ignored.
type Table struct {
	*npy.Table
	layout             cluster.Layout
	number, x, y, data npy.Column
}

// Open opens an array of clusters.
func Open(path string) (*Table, error) {
	array, err := npy.OpenTable(path)
	if err != nil {
		return nil, err
	}
	t := &Table{Table: array, number: array.Column("frame"), x: array.Column("x"), y: array.Column("y"), data: array.Column("data")}
	if err := t.findLayout(); err != nil {
		array.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (t *Table) findLayout() error {
	if !t.x.IsInteger() || !t.y.IsInteger() || t.data.Type == "" || t.number.Name != "" && !t.number.IsInteger() {
		return fmt.Errorf("it has the fields %s; clusters have the integers frame, x and y, and data", t.Names())
	}
	for size := range 10 {
		if slices.Equal(t.data.Shape, []int{size, size}) || slices.Equal(t.data.Shape, []int{size * size}) {
			t.layout = cluster.Layout{Size: size, Type: t.data.Type}
			return t.layout.Check()
		}
	}
	return fmt.Errorf("its data has the shape %v, which is not a square of up to 9x9", t.data.Shape)
}

// Layout returns the layout of the records.
func (t *Table) Layout() cluster.Layout { return t.layout }

// ReadNumbers fills in the frame numbers of the rows from first on.
func (t *Table) ReadNumbers(first int64, into []uint64) error {
	if t.number.Name == "" {
		clear(into)
		return nil
	}
	return t.Visit(first, len(into), func(i int, row []byte) error {
		var ok bool
		into[i], ok = t.number.Integer(row)
		if !ok {
			return errors.New("its frame number is negative")
		}
		return nil
	})
}

// ReadRecords fills in the records of the rows from first on.
func (t *Table) ReadRecords(first int64, into []byte) error {
	recordBytes, valuesAt := t.layout.RecordBytes(), valuesAt(t.layout)
	return t.Visit(first, len(into)/recordBytes, func(i int, row []byte) error {
		x, xOK := t.x.Integer(row)
		y, yOK := t.y.Integer(row)
		if !xOK || !yOK || max(x, y) > math.MaxUint16 {
			return errors.New("its x or y is outside 0 to 65535")
		}
		record := into[i*recordBytes:][:recordBytes]
		binary.LittleEndian.PutUint64(record, x|y<<16) // this also clears the padding of float64
		t.data.Copy(record[valuesAt:], row)
		return nil
	})
}
