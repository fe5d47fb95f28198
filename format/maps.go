package format

import (
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

// ReadNoiseMap reads a 2-D .npy with the noise of each pixel in ADU.
func ReadNoiseMap(path string) (*cluster.NoiseMap, error) {
	shape, values, err := npy.ReadMap(path, "a noise map")
	if err != nil {
		return nil, err
	}
	m := &cluster.NoiseMap{Shape: shape, Values: values}
	if err := m.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// ReadMask reads a file of one frame, such as a 2-D .npy or a TIFF, in which a
// bad pixel is true or anything but 0.
func ReadMask(path string) (frame.Mask, error) {
	src, err := OpenFrames(path, FrameOptions{})
	if err != nil {
		return frame.Mask{}, err
	}
	defer src.Close()
	info := src.Info()
	if info.Frames != 1 {
		return frame.Mask{}, fmt.Errorf("%s holds %d frames, and a mask is one", path, info.Frames)
	}
	batch := frame.NewBatch(info, 1)
	if err := src.Read(0, batch); err != nil {
		return frame.Mask{}, err
	}
	mask := frame.Mask{Name: path, Shape: info.Shape, Bad: make([]bool, info.Shape.Pixels())}
	for i, value := range (npy.Array{Type: info.Type, Data: batch.Pixels}).Float64s() {
		mask.Bad[i] = value != 0
	}
	return mask, nil
}
