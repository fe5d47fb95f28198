package parquet

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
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
	columnFile
	layout cluster.Layout
	blocks [cachedBlocks]block
}

type block struct {
	index   int64
	records []byte // empty until loaded
}

// Open opens a file that Sluice wrote, or another with the same columns.
func Open(path string) (*records.File, error) {
	var meta *records.Meta
	table, err := series.Open(path, func(file *series.Handle, size int64) (*Table, error) {
		t := &Table{columnFile: columnFile{path: path, closer: file}}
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

func (t *Table) readFooter(r io.ReaderAt, size int64) (err error) {
	defer t.explain(&err)
	f, err := t.openFooter(r, size)
	if err != nil {
		return err
	}
	for i := 0; ; i++ {
		leaf := f.Root().Column(columnName(i))
		if leaf == nil && i > firstCellColumn {
			return t.findLayout()
		}
		if typ := columnType(leaf); typ == "" || i < firstCellColumn && isReal(typ) {
			return fmt.Errorf("its column %q is missing or of the wrong type; clusters have the integers frame, x and y, "+
				"and the numbers data_0, data_1 and so on", columnName(i))
		}
		if err := t.addColumn(f, r, leaf); err != nil {
			return err
		}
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
