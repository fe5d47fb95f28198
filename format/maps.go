package format

import (
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

// ReadNoiseMap reads a 2-D .npy with the noise of each pixel in ADU.
func ReadNoiseMap(path string) (*cluster.NoiseMap, error) {
	shape, values, err := npy.ReadMap(path, "a noise map")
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
