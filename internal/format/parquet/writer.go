// Package parquet stores clusters as a Parquet table with one row for each:
// frame (uint64), x and y (uint16), and data_0, data_1 and so on for the cells
// in row-major order.
//
// Each cell has its own column, because cells differ in range. Frame and y
// rise slowly and are delta-encoded. Cells are noise with rare large values,
// each of which would widen a whole block of deltas, so integer cells take a
// dictionary and zstd. Floats, which do not compress, are stored plain.
package parquet

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"reflect"

	"github.com/parquet-go/parquet-go"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
)

const (
	metadataKey = "sluice"
	// groupBytes bounds the records in a row group, which is held in memory
	// until it is complete.
	groupBytes = 32 << 20
	// sliceRows keeps the records in the cache while each column visits them.
	sliceRows = 512
	pageBytes = 64 << 10
	// A column with more distinct values than this holds goes on without a dictionary.
	dictionaryBytes = 256 << 10
)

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

// schema goes through a struct type because parquet.Group sorts its columns by name.
func schema(l cluster.Layout) *parquet.Schema {
	types := map[frame.Type]reflect.Type{
		frame.Uint16: reflect.TypeFor[uint16](), frame.Int16: reflect.TypeFor[int16](), frame.Int32: reflect.TypeFor[int32](),
		frame.Float32: reflect.TypeFor[float32](), frame.Float64: reflect.TypeFor[float64](),
	}
	fields := make([]reflect.StructField, firstCellColumn+l.Size*l.Size)
	for i := range fields {
		fields[i] = reflect.StructField{
			Name: fmt.Sprint("Column", i),
			Type: types[slotOf(l, i).typ],
			Tag:  reflect.StructTag(fmt.Sprintf("parquet:%q", columnName(i)+storage(l, i))),
		}
	}
	fields[frameColumn].Type = reflect.TypeFor[uint64]()
	return parquet.NewSchema("clusters", parquet.SchemaOf(reflect.New(reflect.StructOf(fields)).Interface()))
}

// Writer writes clusters of one layout.
type Writer struct {
	file      *parquet.GenericWriter[any]
	layout    cluster.Layout
	values    [sliceRows]parquet.Value
	groupSize int // bytes of records in the open row group
}

// NewWriter starts a file.
func NewWriter(w io.Writer, layout cluster.Layout) *Writer {
	return &Writer{layout: layout, file: parquet.NewGenericWriter[any](w, schema(layout),
		parquet.DefaultEncodingFor(parquet.Int32, &parquet.DeltaBinaryPacked),
		parquet.DefaultEncodingFor(parquet.Int64, &parquet.DeltaBinaryPacked),
		parquet.DictionaryMaxBytes(dictionaryBytes),
		parquet.Compression(new(entropyCodec)),
		parquet.PageBufferSize(pageBytes),
		parquet.DataPageStatistics(false),
		// The default names the library's version, which is not part of the result.
		parquet.CreatedBy("sluice", "1", "0"),
	)}
}

// Write appends the clusters of a batch. The bytes written do not depend on
// how frames are grouped into batches.
func (w *Writer) Write(b *cluster.Batch) error {
	sliceBytes := sliceRows * w.layout.RecordBytes()
	for i := range b.Len() {
		f := b.Frame(i)
		for rest := f.Records; len(rest) > 0; {
			n := min(len(rest), sliceBytes)
			if err := w.writeSlice(f.Number, rest[:n]); err != nil {
				return err
			}
			rest = rest[n:]
		}
	}
	return nil
}

func (w *Writer) writeSlice(number uint64, records []byte) error {
	recordBytes := w.layout.RecordBytes()
	values := w.values[:len(records)/recordBytes]
	for column, writer := range w.file.ColumnWriters() {
		if column == frameColumn {
			for i := range values {
				values[i] = parquet.Int64Value(int64(number))
			}
		} else {
			slotOf(w.layout, column).load(values, records, recordBytes)
		}
		if _, err := writer.WriteRowValues(values); err != nil {
			return err
		}
	}
	if w.groupSize += len(records); w.groupSize < groupBytes {
		return nil
	}
	w.groupSize = 0
	return w.file.Flush()
}

// load takes the slot's value from each record.
func (s slot) load(values []parquet.Value, records []byte, recordBytes int) {
	le, records := binary.LittleEndian, records[s.offset:]
	switch s.typ {
	case frame.Uint16:
		for i := range values {
			values[i] = parquet.Int32Value(int32(le.Uint16(records[i*recordBytes:])))
		}
	case frame.Int16:
		for i := range values {
			values[i] = parquet.Int32Value(int32(int16(le.Uint16(records[i*recordBytes:]))))
		}
	case frame.Int32:
		for i := range values {
			values[i] = parquet.Int32Value(int32(le.Uint32(records[i*recordBytes:])))
		}
	case frame.Float32:
		for i := range values {
			values[i] = parquet.FloatValue(math.Float32frombits(le.Uint32(records[i*recordBytes:])))
		}
	default:
		for i := range values {
			values[i] = parquet.DoubleValue(math.Float64frombits(le.Uint64(records[i*recordBytes:])))
		}
	}
}

// Finish completes the file, with metadata in its footer.
func (w *Writer) Finish(metadata []byte) error {
	w.file.SetKeyValueMetadata(metadataKey, string(metadata))
	return w.file.Close()
}
