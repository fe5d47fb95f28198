package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/sluice-xray/sluice/frame"
)

// columnFile reads some columns of a file, of which the first is the frame's number.
type columnFile struct {
	path     string
	closer   io.Closer
	rows     int64
	metadata string // what was given to Writer.Finish, if the file still has it
	columns  []cursor
	values   [sliceRows]parquet.Value
}

// explain names the file in an error, and makes one of the panics with which
// the library meets some damaged files. It must be deferred.
func (t *columnFile) explain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", frame.ErrCorrupt, cause)
	}
	if *err != nil {
		*err = fmt.Errorf("%s: %w", t.path, *err)
	}
}

func (t *columnFile) openFooter(r io.ReaderAt, size int64) (*parquet.File, error) {
	file, err := parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", frame.ErrCorrupt, err)
	}
	for _, group := range file.RowGroups() {
		t.rows += group.NumRows()
		if group.NumRows() < 0 || t.rows < 0 {
			return nil, fmt.Errorf("%w: a row group claims %d rows", frame.ErrCorrupt, group.NumRows())
		}
	}
	if t.rows != file.NumRows() {
		return nil, fmt.Errorf("%w: it claims %d rows, and its row groups %d", frame.ErrCorrupt, file.NumRows(), t.rows)
	}
	t.metadata, _ = file.Lookup(metadataKey)
	return file, nil
}

// addColumn checks the pages of a column, and readies it for reading.
func (t *columnFile) addColumn(file *parquet.File, r io.ReaderAt, leaf *parquet.Column) error {
	for _, group := range file.Metadata().RowGroups {
		if group.NumRows == 0 {
			continue
		}
		if err := checkPages(r, file.Size(), &group.Columns[leaf.Index()].MetaData, group.NumRows); err != nil {
			return fmt.Errorf("%w: column %s: %w", frame.ErrCorrupt, leaf.Name(), err)
		}
	}
	t.columns = append(t.columns, cursor{groups: file.RowGroups(), leaf: leaf})
	return nil
}

func isReal(t frame.Type) bool { return t == frame.Float32 || t == frame.Float64 }

// Rows returns the number of rows.
func (t *columnFile) Rows() int64 { return t.rows }

// Close closes the file.
func (t *columnFile) Close() error {
	for i := range t.columns {
		t.columns[i].close()
	}
	return t.closer.Close()
}

// readColumn returns up to sliceRows values, valid until the next call.
func (t *columnFile) readColumn(column int, first int64, count int) ([]parquet.Value, error) {
	values := t.values[:min(count, sliceRows)]
	err := t.columns[column].read(first, values)
	if err == nil {
		return values, nil
	}
	t.columns[column].close()
	if !errors.Is(err, errNull) && !errors.Is(err, frame.ErrCorrupt) {
		err = fmt.Errorf("%w: %w", frame.ErrCorrupt, err)
	}
	return nil, fmt.Errorf("column %s from row %d: %w", t.columns[column].leaf.Name(), first, err)
}

// ReadNumbers fills in the frame numbers of the rows from first on.
func (t *columnFile) ReadNumbers(first int64, into []uint64) (err error) {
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
