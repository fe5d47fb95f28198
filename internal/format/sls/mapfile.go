package sls

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/format/npy"
)

// SetMap takes the name of a pixel map, or the path of a .npy that holds one.
func (o *Options) SetMap(nameOrPath string) (err error) {
	if strings.EqualFold(filepath.Ext(nameOrPath), ".npy") {
		o.Map, err = readPixelMap(nameOrPath)
	} else {
		o.MapName = nameOrPath
	}
	return err
}

func readPixelMap(path string) (*PixelMap, error) {
	shape, values, err := npy.ReadMap(path, "a pixel map")
	if err != nil {
		return nil, err
	}
	m := &PixelMap{Name: path, Shape: shape, Index: make([]int32, len(values))}
	for i, v := range values {
		if v < 0 || v > math.MaxInt32 || v != math.Trunc(v) {
			return nil, fmt.Errorf("%s: %v in row %d, column %d is not the index of a sample", path, v, i/shape.Cols, i%shape.Cols)
		}
		m.Index[i] = int32(v)
	}
	return m, nil
}

// CheckMapName returns an error if no pixel map has the name that is asked for.
func (o Options) CheckMapName() error {
	if _, known := chips[o.MapName]; !known && o.MapName != "" && o.MapName != "none" {
		return fmt.Errorf("unknown pixel map %q: choose from none, %s", o.MapName, strings.Join(slices.Sorted(maps.Keys(chips)), ", "))
	}
	return nil
}
