package format

import (
	"fmt"
	"os"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/format/grouptable"
)

// ReadGroupTable reads a table of frame numbers and values from a CSV file. FILE:COLUMN,COLUMN takes only those values.
func ReadGroupTable(name string) (*group.Table, error) {
	path, columns := grouptable.Split(name)
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if stat, err := file.Stat(); err == nil && stat.Size() > grouptable.MaxBytes {
		return nil, fmt.Errorf("%s is past the limit of %d MiB for a table", path, grouptable.MaxBytes>>20)
	}
	return grouptable.Read(path, file, columns)
}

// ReadLabels reads a map with a label for each pixel, for region.FromLabels, from a .npy, .npz, HDF5, TIFF or text
// file, or from FILE:DATASET.
func ReadLabels(path string) (frame.Shape, []float64, error) {
	f, err := openArrays(path)
	if err != nil {
		return frame.Shape{}, nil, err
	}
	a, err := f.read(labelsRole)
	if err != nil {
		return frame.Shape{}, nil, err
	}
	if len(a.values) != a.plane().Pixels() {
		return frame.Shape{}, nil, f.wrongShape(a.dims, labelsRole)
	}
	return a.plane(), a.values, nil
}

// FollowLabels is FollowMask for labels. The gaps get 0.
func FollowLabels(info frame.Info, shape frame.Shape, labels []float64) (frame.Shape, []float64) {
	if r := routeTo(info, shape, frame.Geometry{}); r != nil && len(labels) == shape.Pixels() {
		return info.Shape, follow(r, labels, 0)
	}
	return shape, labels
}
