package h5

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
)

// column is a dataset of integers.
type column struct {
	*hdf5.Dataset
	path  string
	cells []uint64 // of the latest read
}

// columns opens datasets of a file. After its first failure it opens no more.
type columns struct {
	file   *hdf5.File
	opened []*hdf5.Dataset
	err    error
}

// open opens a column of that shape, where -1 stands for any length.
func (c *columns) open(name string, shape ...int) *column {
	if c.err != nil {
		return nil
	}
	d, err := c.file.Dataset(name)
	switch {
	case err != nil:
		c.err = err
	case !slices.EqualFunc(shape, d.Dims, func(want, got int) bool { return want < 0 || want == got }):
		c.err = corrupt(c.file.Path(), "%s has the shape %v, which does not fit the other datasets", name, d.Dims)
	case !strings.Contains(string(d.Type), "int"):
		c.err = fmt.Errorf("%s: %s does not hold integers", c.file.Path(), name)
	default:
		c.opened = append(c.opened, d)
		return &column{Dataset: d, path: c.file.Path()}
	}
	return nil
}

// checkWritten returns the first failure, or else refuses a column, or one of
// the other datasets, that claims more than the file holds.
func (c *columns) checkWritten(others ...*hdf5.Dataset) error {
	if c.err != nil {
		return c.err
	}
	for _, d := range slices.Concat(c.opened, others) {
		stored, pieces, err := d.Written()
		if err != nil {
			return err
		}
		if stored < pieces {
			return corrupt(c.file.Path(), "%s has the shape %v, but not all of it was written", d.Name, d.Dims)
		}
	}
	return nil
}

// load reads n integers from a row on into the cells. It refuses negative ones,
// which a conversion would turn into 0.
func (c *column) load(row, n int) error {
	c.cells = slices.Grow(c.cells[:0], n)[:n]
	if strings.HasPrefix(string(c.Type), "uint") {
		return c.Read(row, unsafeslice.Bytes(c.cells), frame.Uint64)
	}
	if err := c.Read(row, unsafeslice.Bytes(c.cells), frame.Int64); err != nil {
		return err
	}
	for _, value := range c.cells {
		if int64(value) < 0 {
			return corrupt(c.path, "%s holds the negative value %d", c.Name, int64(value))
		}
	}
	return nil
}

// readInto is load for a caller that keeps the values.
func (c *column) readInto(first int64, into []uint64) error {
	err := c.load(int(first), len(into))
	copy(into, c.cells)
	return err
}

// loadAll loads the same n rows of several columns of one axis.
func loadAll(row, n int, all ...*column) error {
	for _, c := range all {
		if err := c.load(row, n); err != nil {
			return err
		}
	}
	return nil
}
