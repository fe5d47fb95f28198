package npy

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
)

// ReadMap reads a .npy with a value for each pixel.
func ReadMap(path, what string) (frame.Shape, []float64, error) {
	a, err := ReadArray(path)
	if err != nil {
		return frame.Shape{}, nil, err
	}
	if len(a.Shape) != 2 || len(a.Data) == 0 {
		return frame.Shape{}, nil, fmt.Errorf("%s: its shape is %v, but %s is (rows, columns)", path, a.Shape, what)
	}
	return frame.Shape{Rows: a.Shape[0], Cols: a.Shape[1]}, a.Float64s(), nil
}
