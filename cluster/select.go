package cluster

import (
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// Selection says which clusters to keep. The zero Selection keeps all.
type Selection struct {
	// ROI keeps the clusters whose centre lies in it.
	ROI *image.Rectangle
	// Noise keeps a cluster if, with n the noise at its centre, the centre is
	// above n, the best 2×2 block above 2n and the sum above 3n.
	Noise *NoiseMap
	// Energy keeps the clusters whose sum lies in it.
	Energy *EnergyRange
}

// NoiseMap holds the noise of each pixel in ADU, in row-major order.
type NoiseMap struct {
	Shape  frame.Shape
	Values []float64
}

// Check refuses a map with NaN, which would reject clusters unnoticed.
func (m *NoiseMap) Check() error {
	if i := slices.IndexFunc(m.Values, math.IsNaN); i >= 0 {
		return fmt.Errorf("row %d, column %d is NaN; to reject a pixel's clusters, use infinity", i/m.Shape.Cols, i%m.Shape.Cols)
	}
	return nil
}

// EnergyRange is the half-open range [Lo, Hi), in ADU.
type EnergyRange struct{ Lo, Hi float64 }

// Filter moves the selected clusters to the start of f's records, in their
// order, and returns them. A cluster outside the noise map is an error.
func (s Selection) Filter(f Frame) (Frame, error) {
	if s == (Selection{}) {
		return f, nil
	}
	kept := f.Records[:0]
	for i := range f.Len() {
		c := f.At(i)
		at := image.Pt(c.X(), c.Y())
		if s.ROI != nil && !at.In(*s.ROI) {
			continue
		}
		if s.Noise != nil && (at.X >= s.Noise.Shape.Cols || at.Y >= s.Noise.Shape.Rows) {
			return Frame{}, fmt.Errorf("frame %d has a cluster at x=%d, y=%d, outside the noise map of %v",
				f.Number, at.X, at.Y, s.Noise.Shape)
		}
		if (s.Noise == nil || s.Noise.passes(c)) && (s.Energy == nil || s.Energy.holds(c.Sum())) {
			kept = append(kept, c.record...)
		}
	}
	f.Records = kept
	return f, nil
}

func (m *NoiseMap) passes(c Cluster) bool {
	noise, size := m.Values[c.Y()*m.Shape.Cols+c.X()], c.layout.Size
	_, block := c.bestBlock()
	return c.Value(size/2*size+size/2) > noise && block > 2*noise && c.Sum() > 3*noise
}

func (r *EnergyRange) holds(energy float64) bool { return r.Lo <= energy && energy < r.Hi }
