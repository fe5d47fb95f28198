package format

import (
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/sls"
)

// ReadNoiseMap reads a 2-D .npy with the noise of each pixel in ADU.
func ReadNoiseMap(path string) (*cluster.NoiseMap, error) {
	shape, values, err := readMap(path, "a noise map")
	if err != nil {
		return nil, err
	}
	for i, v := range values {
		if math.IsNaN(v) {
			return nil, fmt.Errorf("%s: row %d, column %d is NaN; to reject a pixel's clusters, use infinity", path, i/shape.Cols, i%shape.Cols)
		}
	}
	return &cluster.NoiseMap{Shape: shape, Values: values}, nil
}

func readPixelMap(path string) (*sls.PixelMap, error) {
	shape, values, err := readMap(path, "a pixel map")
	if err != nil {
		return nil, err
	}
	m := &sls.PixelMap{Name: path, Shape: shape, Index: make([]int32, len(values))}
	for i, v := range values {
		if v < 0 || v > math.MaxInt32 || v != math.Trunc(v) {
			return nil, fmt.Errorf("%s: %v in row %d, column %d is not the index of a sample", path, v, i/shape.Cols, i%shape.Cols)
		}
		m.Index[i] = int32(v)
	}
	return m, nil
}

// readMap reads a .npy with a value for each pixel.
func readMap(path, what string) (frame.Shape, []float64, error) {
	a, err := npy.ReadArray(path)
	if err != nil {
		return frame.Shape{}, nil, err
	}
	if len(a.Shape) != 2 || len(a.Data) == 0 {
		return frame.Shape{}, nil, fmt.Errorf("%s: its shape is %v, but %s is (rows, columns)", path, a.Shape, what)
	}
	return frame.Shape{Rows: a.Shape[0], Cols: a.Shape[1]}, a.Float64s(), nil
}
