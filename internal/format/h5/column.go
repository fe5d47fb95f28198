package h5

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
)

// openColumn opens a dataset of integers of that shape, where -1 stands for any length.
func openColumn(file *hdf5.File, name string, shape ...int) (*hdf5.Dataset, error) {
	d, err := file.Dataset(name)
	if err != nil {
		return nil, err
	}
	fits := len(d.Dims) == len(shape)
	for axis := 0; fits && axis < len(shape); axis++ {
		fits = shape[axis] < 0 || shape[axis] == d.Dims[axis]
	}
	if !fits {
		return nil, corrupt(file.Path(), "%s has the shape %v, which does not fit the other datasets", name, d.Dims)
	}
	if !strings.Contains(string(d.Type), "int") {
		return nil, fmt.Errorf("%s: %s does not hold integers", file.Path(), name)
	}
	return d, nil
}

// requireWritten refuses datasets that claim more than the file holds.
func requireWritten(file *hdf5.File, datasets ...*hdf5.Dataset) error {
	for _, d := range datasets {
		stored, pieces, err := d.Written()
		if err != nil {
			return err
		}
		if stored < pieces {
			return corrupt(file.Path(), "%s has the shape %v, but not all of it was written", d.Name, d.Dims)
		}
	}
	return nil
}

// readColumn reads n integers from a row on, reusing the storage of into. It
// refuses negative ones, which a conversion would turn into 0.
func readColumn(path string, d *hdf5.Dataset, row, n int, into []uint64) ([]uint64, error) {
	into = slices.Grow(into[:0], n)[:n]
	if strings.HasPrefix(string(d.Type), "uint") {
		return into, d.Read(row, unsafeslice.Bytes(into), frame.Uint64)
	}
	if err := d.Read(row, unsafeslice.Bytes(into), frame.Int64); err != nil {
		return into, err
	}
	for _, value := range into {
		if int64(value) < 0 {
			return into, corrupt(path, "%s holds the negative value %d", d.Name, int64(value))
		}
	}
	return into, nil
}

// appendAll adds values to an array.
func appendAll[T unsafeslice.Number](array *hdf5.Array, values ...T) {
	array.Append(unsafeslice.Bytes(values))
}
