package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/parquet-go/parquet-go"

	"github.com/sluice-xray/sluice/frame"
)

// cursor reads one column across row groups. Reading on from the last row
// needs no seek.
type cursor struct {
	groups []parquet.RowGroup
	leaf   *parquet.Column

	row, groupEnd int64
	pages         parquet.Pages // nil before a seek
	page          parquet.Page
	values        parquet.ValueReader
}

func (c *cursor) releasePage() {
	if c.page != nil {
		parquet.Release(c.page)
	}
	c.page, c.values = nil, nil
}

func (c *cursor) close() {
	c.releasePage()
	if c.pages != nil {
		_ = c.pages.Close() // it only returns buffers
		c.pages = nil
	}
}

func (c *cursor) seek(row int64) error {
	c.close()
	c.row, c.groupEnd = row, 0
	for _, group := range c.groups {
		start := c.groupEnd
		c.groupEnd += group.NumRows()
		if row < c.groupEnd {
			c.pages = group.ColumnChunks()[c.leaf.Index()].Pages()
			if row == start {
				return nil
			}
			return c.pages.SeekToRow(row - start)
		}
	}
	return io.ErrUnexpectedEOF
}

// read fills in the values of the rows from first on.
func (c *cursor) read(first int64, into []parquet.Value) error {
	for len(into) > 0 {
		if c.pages == nil || c.row != first || c.row == c.groupEnd {
			if err := c.seek(first); err != nil {
				return err
			}
		}
		if c.page == nil {
			page, err := c.pages.ReadPage()
			if errors.Is(err, io.EOF) {
				return io.ErrUnexpectedEOF
			} else if err != nil {
				return err
			}
			c.page, c.values = page, page.Values()
			if page.NumNulls() > 0 {
				return errNull
			}
		}
		n, err := c.values.ReadValues(into[:min(int64(len(into)), c.groupEnd-c.row)])
		if errors.Is(err, io.EOF) || err == nil && n == 0 {
			c.releasePage()
		} else if err != nil {
			return err
		}
		c.row += int64(n)
		first, into = c.row, into[n:]
	}
	return nil
}

var errNull = errors.New("it holds nulls")

// integer returns the value of an INT32 or INT64 column.
func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// store puts each value into the slot of its record.
func (s slot) store(records []byte, recordBytes int, values []parquet.Value) error {
	le, records := binary.LittleEndian, records[s.offset:]
	switch s.typ {
	case frame.Uint16:
		for i, v := range values {
			n := integer(v)
			if n < 0 || n > math.MaxUint16 {
				return fmt.Errorf("%d is outside 0 to 65535", n)
			}
			le.PutUint16(records[i*recordBytes:], uint16(n))
		}
	case frame.Int16:
		for i, v := range values {
			le.PutUint16(records[i*recordBytes:], uint16(v.Int32()))
		}
	case frame.Int32:
		for i, v := range values {
			le.PutUint32(records[i*recordBytes:], uint32(v.Int32()))
		}
	case frame.Float32:
		for i, v := range values {
			le.PutUint32(records[i*recordBytes:], math.Float32bits(v.Float()))
		}
	default:
		for i, v := range values {
			le.PutUint64(records[i*recordBytes:], math.Float64bits(v.Double()))
		}
	}
	return nil
}

// columnType returns the type of a flat column of numbers, and nothing for any other.
func columnType(c *parquet.Column) frame.Type {
	if c == nil || !c.Leaf() || c.Repeated() {
		return ""
	}
	return map[string]frame.Type{
		"INT(8,true)": frame.Int8, "INT(16,true)": frame.Int16, "INT(32,true)": frame.Int32, "INT(64,true)": frame.Int64,
		"INT(8,false)": frame.Uint8, "INT(16,false)": frame.Uint16, "INT(32,false)": frame.Uint32, "INT(64,false)": frame.Uint64,
		"INT32": frame.Int32, "INT64": frame.Int64, "FLOAT": frame.Float32, "DOUBLE": frame.Float64,
	}[c.Type().String()]
}
