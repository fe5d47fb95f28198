package npy

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
)

const coordinateBytes = 4 // x and y

// ClusterHeader returns the header of a structured array of clusters. Its
// length does not depend on count.
func ClusterHeader(layout cluster.Layout, count int64) []byte {
	return RecordHeader([]Field{
		{Name: "frame", Type: frame.Uint64},
		{Name: "x", Type: frame.Uint16},
		{Name: "y", Type: frame.Uint16},
		{Name: "data", Type: layout.Type, Shape: []int{layout.Size, layout.Size}},
	}, count)
}

// AppendClusters appends the rows of a batch, as ClusterHeader describes them.
func AppendClusters(rows []byte, b *cluster.Batch) []byte {
	recordBytes, valuesAt := b.Layout().RecordBytes(), valuesAt(b.Layout())
	for i := range b.Len() {
		f := b.Frame(i)
		for record := range slices.Chunk(f.Records, recordBytes) {
			rows = binary.LittleEndian.AppendUint64(rows, f.Number)
			rows = append(append(rows, record[:coordinateBytes]...), record[valuesAt:]...)
		}
	}
	return rows
}

func valuesAt(l cluster.Layout) int { return l.RecordBytes() - l.Size*l.Size*l.Type.Size() }

// IsStructured reports whether a file holds a structured array.
func IsStructured(path string) (bool, error) {
	file, h, err := openFile(path)
	if err != nil {
		return false, err
	}
	return h.structured, file.Close()
}

// ClusterTable is a records.Table on a structured array with the fields x, y,
// data and, unless all clusters are of frame 0 as in aare's arrays, frame.
type ClusterTable struct {
	file               *os.File
	header             header
	layout             cluster.Layout
	number, x, y, data storedField
	rows               []byte
}

// OpenClusters opens a structured array of clusters.
func OpenClusters(path string) (*ClusterTable, error) {
	file, h, err := openFile(path)
	if err != nil {
		return nil, err
	}
	t := &ClusterTable{file: file, header: h}
	if err := t.findFields(); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (t *ClusterTable) findFields() error {
	if !t.header.structured {
		return fmt.Errorf("it is a plain array of shape %s, not one of clusters", tuple(t.header.shape))
	}
	wanted := map[string]*storedField{"frame": &t.number, "x": &t.x, "y": &t.y, "data": &t.data}
	for _, f := range t.header.fields {
		if slot := wanted[f.Name]; slot != nil {
			*slot = f
		}
	}
	if len(t.header.shape) != 1 || !t.x.isInteger() || !t.y.isInteger() || t.data.Type == "" ||
		t.number.Name != "" && !t.number.isInteger() {
		return fmt.Errorf("it is an array of shape %s with the fields %s; clusters are a 1-D array with the integers frame, x and y, and data",
			tuple(t.header.shape), t.header.fieldNames())
	}
	cells := t.data.size / t.data.Type.Size()
	t.layout = cluster.Layout{Size: int(math.Sqrt(float64(cells))), Type: t.data.Type}
	if t.layout.Size*t.layout.Size != cells || len(t.data.Shape) > 1 && t.data.Shape[0] != t.layout.Size {
		return fmt.Errorf("its data has the shape %s, which is not a square", tuple(t.data.Shape))
	}
	return t.layout.Check()
}

func (f storedField) isInteger() bool {
	return f.Type != "" && f.Type != frame.Float32 && f.Type != frame.Float64 && f.size == f.Type.Size()
}

// integer returns the field's value in a row, and whether it is not negative.
func (f storedField) integer(row []byte) (uint64, bool) {
	stored := row[f.offset:][:f.size]
	f.toLittleEndian(stored)
	var v uint64
	switch f.size {
	case 1:
		v = uint64(stored[0])
	case 2:
		v = uint64(binary.LittleEndian.Uint16(stored))
	case 4:
		v = uint64(binary.LittleEndian.Uint32(stored))
	default:
		v = binary.LittleEndian.Uint64(stored)
	}
	return v, v>>(8*f.size-1) == 0 || f.Type[0] == 'u'
}

// Layout returns the layout of the records.
func (t *ClusterTable) Layout() cluster.Layout { return t.layout }

// Rows returns the number of clusters.
func (t *ClusterTable) Rows() int64 { return int64(t.header.shape[0]) }

// Close closes the file.
func (t *ClusterTable) Close() error { return t.file.Close() }

// eachRow visits count rows from first on, reading a bounded number at a time.
// Visit returns false for a row that is out of range.
func (t *ClusterTable) eachRow(first int64, count int, visit func(i int, row []byte) bool) error {
	rowBytes := t.header.itemBytes
	for done := 0; done < count; {
		size := min(count-done, max(1, scratchBytes/rowBytes)) * rowBytes
		t.rows = slices.Grow(t.rows[:0], size)[:size]
		if _, err := t.file.ReadAt(t.rows, t.header.dataAt+(first+int64(done))*int64(rowBytes)); err != nil {
			return fmt.Errorf("%s: reading row %d: %w", t.file.Name(), first+int64(done), err)
		}
		for row := range slices.Chunk(t.rows, rowBytes) {
			if !visit(done, row) {
				return fmt.Errorf("%s: row %d has a negative frame, or an x or y outside 0 to 65535", t.file.Name(), first+int64(done))
			}
			done++
		}
	}
	return nil
}

// ReadNumbers fills in the frame numbers of the rows from first on.
func (t *ClusterTable) ReadNumbers(first int64, into []uint64) error {
	if t.number.Name == "" {
		clear(into)
		return nil
	}
	return t.eachRow(first, len(into), func(i int, row []byte) (ok bool) {
		into[i], ok = t.number.integer(row)
		return ok
	})
}

// ReadRecords fills in the records of the rows from first on.
func (t *ClusterTable) ReadRecords(first int64, into []byte) error {
	recordBytes, valuesAt := t.layout.RecordBytes(), valuesAt(t.layout)
	return t.eachRow(first, len(into)/recordBytes, func(i int, row []byte) bool {
		record := into[i*recordBytes:][:recordBytes]
		x, xOK := t.x.integer(row)
		y, yOK := t.y.integer(row)
		binary.LittleEndian.PutUint32(record, uint32(x|y<<16))
		clear(record[coordinateBytes:valuesAt])
		copy(record[valuesAt:], row[t.data.offset:])
		t.data.toLittleEndian(record[valuesAt:])
		return xOK && yOK && max(x, y) <= math.MaxUint16
	})
}
