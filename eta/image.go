package eta

import "github.com/sluice-xray/sluice/frame"

// Image counts photons in Zoom×Zoom bins for each pixel of a sensor.
type Image struct {
	Sensor frame.Shape
	Zoom   int
	Counts []uint32 // in row-major order
}

// Shape returns the rows and columns of bins.
func (m Image) Shape() frame.Shape {
	return frame.Shape{Rows: m.Sensor.Rows * m.Zoom, Cols: m.Sensor.Cols * m.Zoom}
}

// Photons returns the sum of the counts.
func (m Image) Photons() (sum int64) {
	for _, count := range m.Counts {
		sum += int64(count)
	}
	return sum
}
