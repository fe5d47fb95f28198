// Package parquet stores clusters and photons as Parquet tables with one row for
// each. Clusters have frame (uint64), x and y (uint16), and data_0, data_1 and so
// on for the cells in row-major order.
//
// Each cell has its own column, because cells differ in range. Frame and y
// rise slowly and are delta-encoded. Cells are noise with rare large values,
// each of which would widen a whole block of deltas, so integer cells take a
// dictionary and zstd. Floats, which do not compress, are stored plain.
package parquet

import (
	"fmt"
	"reflect"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
)

const metadataKey = "sluice"

// The columns before the cells.
const (
	frameColumn = iota
	xColumn
	yColumn
	firstCellColumn
)

func columnName(column int) string {
	if column < firstCellColumn {
		return [...]string{"frame", "x", "y"}[column]
	}
	return fmt.Sprintf("data_%d", column-firstCellColumn)
}

// slot is where a column's value lies in a record.
type slot struct {
	offset int
	typ    frame.Type
}

func slotOf(l cluster.Layout, column int) slot {
	if column < firstCellColumn {
		return slot{2 * (column - xColumn), frame.Uint16}
	}
	cellsLeft := l.Size*l.Size - (column - firstCellColumn)
	return slot{l.RecordBytes() - cellsLeft*l.Type.Size(), l.Type}
}

// storage returns a column's encoding and codec, as options of a struct tag.
func storage(l cluster.Layout, column int) string {
	switch {
	case column == frameColumn || column == yColumn:
		return ""
	case column == xColumn:
		return ",dict,uncompressed"
	case l.Type == frame.Int16 || l.Type == frame.Int32:
		return ",dict"
	}
	return ",uncompressed"
}

// Schema is the columns of a file. The first is the frame's number, and the others lie in a record.
type Schema struct {
	name        string
	recordBytes int
	columns     []column
	pageBytes   int
	codec       compress.Codec
}

type column struct {
	name string
	slot
	storage string // its encoding and codec, as options of a struct tag
}

var numberColumn = column{name: columnName(frameColumn), slot: slot{typ: frame.Uint64}}

// Clusters returns the schema of clusters of a layout.
func Clusters(l cluster.Layout) Schema {
	s := Schema{name: "clusters", recordBytes: l.RecordBytes(), columns: []column{numberColumn}, pageBytes: 64 << 10, codec: new(entropyCodec)}
	for i := xColumn; i < firstCellColumn+l.Size*l.Size; i++ {
		s.columns = append(s.columns, column{columnName(i), slotOf(l, i), storage(l, i)})
	}
	return s
}

// forLibrary goes through a struct type because parquet.Group sorts its columns by name.
func (s Schema) forLibrary() *parquet.Schema {
	types := map[frame.Type]reflect.Type{
		frame.Uint8: reflect.TypeFor[uint8](), frame.Uint16: reflect.TypeFor[uint16](), frame.Uint64: reflect.TypeFor[uint64](),
		frame.Int16: reflect.TypeFor[int16](), frame.Int32: reflect.TypeFor[int32](),
		frame.Float32: reflect.TypeFor[float32](), frame.Float64: reflect.TypeFor[float64](),
	}
	fields := make([]reflect.StructField, len(s.columns))
	for i, c := range s.columns {
		fields[i] = reflect.StructField{Name: fmt.Sprint("Column", i), Type: types[c.typ], Tag: reflect.StructTag(fmt.Sprintf("parquet:%q", c.name+c.storage))}
	}
	return parquet.NewSchema(s.name, parquet.SchemaOf(reflect.New(reflect.StructOf(fields)).Interface()))
}
