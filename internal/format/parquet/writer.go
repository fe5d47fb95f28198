package parquet

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"runtime"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/format/records"
)

// GroupBytes of records make a row group, which ends with a frame and is held in memory until then. Only tests change it.
var GroupBytes = 32 << 20

const (
	// sliceRows keeps the records in the cache while each column visits them.
	sliceRows = 512
	// Fewer records than this are not worth sharing between cores.
	sharedBytes = 64 << 10
	// A column with more distinct values than this holds goes on without a dictionary.
	dictionaryBytes = 256 << 10
)

// Writer writes the records of one schema.
type Writer struct {
	target    Target
	splice    splice
	file      *parquet.GenericWriter[any]
	schema    Schema
	groupSize int     // bytes of records in the open row group
	pending   []slice // of the batch being written
	shares    []share
}

// slice is up to sliceRows records of one frame.
type slice struct {
	number  uint64
	records []byte
}

// share is the scratch of a goroutine that encodes some neighbouring columns.
type share struct {
	values [sliceRows]parquet.Value
	err    error
}

// Target is the file.
type Target interface {
	io.WriterAt
	Truncate(size int64) error
}

// NewWriter starts a file, or goes on after the row groups that it holds.
func NewWriter(t Target, schema Schema, groups []Group) *Writer {
	// Columns differ in cost, so more shares than cores even the load out.
	w := &Writer{target: t, schema: schema, shares: make([]share, min(len(schema.columns), 2*runtime.GOMAXPROCS(0)))}
	w.splice.start(t, slices.Clip(groups))
	w.file = parquet.NewGenericWriter[any](&w.splice, schema.forLibrary(),
		parquet.WriteBufferSize(0),
		parquet.DefaultEncodingFor(parquet.Int32, &parquet.DeltaBinaryPacked),
		parquet.DefaultEncodingFor(parquet.Int64, &parquet.DeltaBinaryPacked),
		parquet.DictionaryMaxBytes(dictionaryBytes),
		parquet.Compression(schema.codec),
		parquet.PageBufferSize(schema.pageBytes),
		parquet.DataPageStatistics(false),
		// The default names the library's version, which is not part of the result.
		parquet.CreatedBy("sluice", "1", "0"),
	)
	return w
}

// FooterBytes is the most that the footer and the last group's indexes and headers take, without the metadata.
func (w *Writer) FooterBytes() int64 {
	const ofAColumn, ofAColumnInAGroup = 1024, 192
	return int64(len(w.file.ColumnWriters()) * (ofAColumn + ofAColumnInAGroup*len(w.splice.groups)))
}

// Groups returns the row groups that are in the file.
func (w *Writer) Groups() []Group { return w.splice.groups }

// Write appends frames. The bytes written do not depend on how they are grouped into calls.
func (w *Writer) Write(frames []records.Frame) error {
	written := 0
	for _, f := range frames {
		for records := range slices.Chunk(f.Records, sliceRows*w.schema.recordBytes) {
			w.pending, written = append(w.pending, slice{f.Number, records}), written+len(records)
			w.groupSize += len(records)
		}
		if w.groupSize >= GroupBytes {
			if _, err := w.endGroup(); err != nil {
				return err
			}
		}
	}
	return w.encodePending(min(len(w.shares), 1+written/sharedBytes), false)
}

func (w *Writer) endGroup() (meta format.FileMetaData, err error) {
	if err := w.encodePending(len(w.shares), true); err != nil {
		return meta, err
	}
	if err := w.file.Flush(); err != nil {
		return meta, err
	}
	w.splice.inFooter = true
	if err := w.file.Close(); err != nil {
		return meta, err
	}
	w.file.Reset(&w.splice)
	w.groupSize = 0
	return w.splice.join()
}

func (w *Writer) encodePending(shares int, endGroup bool) (err error) {
	var others parallel.Group
	columns := len(w.file.ColumnWriters())
	encode := func(i int) {
		w.shares[i].err = w.encode(&w.shares[i], i*columns/shares, (i+1)*columns/shares, endGroup)
	}
	for i := 1; i < shares; i++ {
		others.Go(func() { encode(i) })
	}
	encode(0)
	others.Wait()
	for i := range shares {
		err = errors.Join(err, w.shares[i].err)
	}
	clear(w.pending)
	w.pending = w.pending[:0]
	return err
}

func (w *Writer) encode(s *share, first, end int, endGroup bool) error {
	recordBytes, writers := w.schema.recordBytes, w.file.ColumnWriters()
	for _, p := range w.pending {
		values := s.values[:len(p.records)/recordBytes]
		for column := first; column < end; column++ {
			if column == frameColumn {
				for i := range values {
					values[i] = parquet.Int64Value(int64(p.number))
				}
			} else {
				w.schema.columns[column].load(values, p.records, recordBytes)
			}
			if _, err := writers[column].WriteRowValues(values); err != nil {
				return err
			}
		}
	}
	for column := first; endGroup && column < end; column++ {
		if err := writers[column].Flush(); err != nil {
			return err
		}
	}
	return nil
}

// load takes the slot's value from each record.
func (s slot) load(values []parquet.Value, records []byte, recordBytes int) {
	le, records := binary.LittleEndian, records[s.offset:]
	switch s.typ {
	case frame.Uint8:
		for i := range values {
			values[i] = parquet.Int32Value(int32(records[i*recordBytes]))
		}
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
	meta, err := w.endGroup()
	if err == nil {
		err = w.splice.finish(meta)
	}
	if err == nil {
		_, err = w.target.WriteAt([]byte(magic), 0)
	}
	if err != nil {
		return err
	}
	return w.target.Truncate(w.splice.end)
}
