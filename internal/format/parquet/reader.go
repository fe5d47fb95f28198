package parquet

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/records"
	"github.com/sluice-xray/sluice/internal/format/series"
	"github.com/sluice-xray/sluice/internal/format/shrink"
)

const (
	// blockBytes of records are decoded at once.
	blockBytes = 2 << 20
	// cachedBlocks lets frames that are slightly out of order be read in order
	// without seeking back, which is slow in a file without a page index.
	cachedBlocks = 8
)

// Table is a records.Table on a Parquet file. Other columns are ignored.
type Table struct {
	path     string
	closer   io.Closer
	layout   cluster.Layout
	rows     int64
	metadata string // what was given to Writer.Finish, if the file still has it
	columns  []cursor
	values   [sliceRows]parquet.Value
	blocks   [cachedBlocks]block
}

type block struct {
	index   int64
	records []byte // empty until loaded
}

// Open opens a file that Sluice wrote, or another with the same columns.
func Open(path string) (*records.File, error) {
	var meta *records.Meta
	table, err := series.Open(path, func(file *series.Handle, size int64) (*Table, error) {
		t := &Table{path: path, closer: file}
		err := t.readFooter(shrink.Guarded{File: file, Size: size}, size)
		if err == nil {
			meta, err = records.ParseMeta(path, []byte(t.metadata))
		}
		return t, err
	})
	if err != nil {
		return nil, err
	}
	return records.FromTable(path, table, meta)
}

// explain names the file in an error, and makes one of the panics with which
// the library meets some damaged files. It must be deferred.
func (t *Table) explain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", frame.ErrCorrupt, cause)
	}
	if *err != nil {
		*err = fmt.Errorf("%s: %w", t.path, *err)
	}
}

func (t *Table) readFooter(r io.ReaderAt, size int64) (err error) {
	defer t.explain(&err)
	file, err := parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return fmt.Errorf("%w: %w", frame.ErrCorrupt, err)
	}
	for _, group := range file.RowGroups() {
		t.rows += group.NumRows()
		if group.NumRows() < 0 || t.rows < 0 {
			return fmt.Errorf("%w: a row group claims %d rows", frame.ErrCorrupt, group.NumRows())
		}
	}
	if t.rows != file.NumRows() {
		return fmt.Errorf("%w: it claims %d rows, and its row groups %d", frame.ErrCorrupt, file.NumRows(), t.rows)
	}
	t.metadata, _ = file.Lookup(metadataKey)
	for i := 0; ; i++ {
		leaf := file.Root().Column(columnName(i))
		if leaf == nil && i > firstCellColumn {
			return t.findLayout()
		}
		typ := columnType(leaf)
		if typ == "" || i < firstCellColumn && (typ == frame.Float32 || typ == frame.Float64) {
			return fmt.Errorf("its column %q is missing or of the wrong type; clusters have the integers frame, x and y, "+
				"and the numbers data_0, data_1 and so on", columnName(i))
		}
		for _, group := range file.Metadata().RowGroups {
			if group.NumRows == 0 {
				continue
			}
			if err := checkPages(r, size, &group.Columns[leaf.Index()].MetaData, group.NumRows); err != nil {
				return fmt.Errorf("%w: column %s: %w", frame.ErrCorrupt, leaf.Name(), err)
			}
		}
		t.columns = append(t.columns, cursor{groups: file.RowGroups(), leaf: leaf})
	}
}

func (t *Table) findLayout() error {
	cells := t.columns[firstCellColumn:]
	t.layout = cluster.Layout{Size: int(math.Sqrt(float64(len(cells)))), Type: columnType(cells[0].leaf)}
	if t.layout.Size*t.layout.Size != len(cells) {
		return fmt.Errorf("its %d data columns do not make a square", len(cells))
	}
	for _, c := range cells {
		if typ := columnType(c.leaf); typ != t.layout.Type {
			return fmt.Errorf("its column %s is %s, but data_0 is %s", c.leaf.Name(), typ, t.layout.Type)
		}
	}
	return t.layout.Check()
}

// Layout returns the layout of the records.
func (t *Table) Layout() cluster.Layout { return t.layout }

// Rows returns the number of clusters.
func (t *Table) Rows() int64 { return t.rows }

// Close closes the file.
func (t *Table) Close() error {
	for i := range t.columns {
		t.columns[i].close()
	}
	return t.closer.Close()
}

// readColumn returns up to sliceRows values, valid until the next call.
func (t *Table) readColumn(column int, first int64, count int) ([]parquet.Value, error) {
	values := t.values[:min(count, sliceRows)]
	err := t.columns[column].read(first, values)
	if err == nil {
		return values, nil
	}
	t.columns[column].close()
	if !errors.Is(err, errNull) && !errors.Is(err, frame.ErrCorrupt) {
		err = fmt.Errorf("%w: %w", frame.ErrCorrupt, err)
	}
	return nil, fmt.Errorf("column %s from row %d: %w", columnName(column), first, err)
}

// ReadNumbers fills in the frame numbers of the rows from first on.
func (t *Table) ReadNumbers(first int64, into []uint64) (err error) {
	defer t.explain(&err)
	typ := columnType(t.columns[frameColumn].leaf)
	for len(into) > 0 {
		values, err := t.readColumn(frameColumn, first, len(into))
		if err != nil {
			return err
		}
		for i, v := range values {
			n := integer(v)
			if typ == frame.Uint32 {
				n = int64(uint32(n))
			}
			if n < 0 && typ != frame.Uint64 {
				return fmt.Errorf("row %d has the negative frame number %d", first+int64(i), n)
			}
			into[i] = uint64(n)
		}
		first, into = first+int64(len(values)), into[len(values):]
	}
	return nil
}

// ReadRecords fills in the records of the rows from first on.
func (t *Table) ReadRecords(first int64, into []byte) (err error) {
	defer t.explain(&err)
	recordBytes := t.layout.RecordBytes()
	blockRows := int64(blockBytes / recordBytes)
	for len(into) > 0 {
		index := first / blockRows
		b := &t.blocks[index%cachedBlocks]
		if len(b.records) == 0 || b.index != index {
			size := int(min(blockRows, t.rows-index*blockRows)) * recordBytes
			records := slices.Grow(b.records[:0], size)[:size]
			b.records = nil
			if err := t.decode(index*blockRows, records); err != nil {
				return err
			}
			*b = block{index, records}
		}
		n := copy(into, b.records[int(first%blockRows)*recordBytes:])
		if n == 0 {
			return io.ErrUnexpectedEOF
		}
		first, into = first+int64(n/recordBytes), into[n:]
	}
	return nil
}

// decode leaves the padding of float64 records as it is, which is zero.
func (t *Table) decode(first int64, into []byte) error {
	recordBytes := t.layout.RecordBytes()
	for records := range slices.Chunk(into, sliceRows*recordBytes) {
		for column := xColumn; column < len(t.columns); column++ {
			values, err := t.readColumn(column, first, len(records)/recordBytes)
			if err != nil {
				return err
			}
			if err := slotOf(t.layout, column).store(records, recordBytes, values); err != nil {
				return fmt.Errorf("column %s: %w", columnName(column), err)
			}
		}
		first += sliceRows
	}
	return nil
}
