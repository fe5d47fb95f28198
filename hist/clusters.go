package hist

import (
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
)

// ClusterSums is a cluster.Sink that counts each cluster's sum at its centre.
// A histogram of one pixel takes the clusters of the whole sensor.
type ClusterSums struct {
	Histogram *Histogram
	Mask      frame.Mask // leaves out the clusters centred on its bad pixels
}

// Write counts the clusters of a batch.
func (s ClusterSums) Write(b *cluster.Batch) error {
	s.Histogram.Whole = isWhole(b.Layout())
	for f := range b.Len() {
		s.Histogram.Frames++
		for clusters, i := b.Frame(f), 0; i < clusters.Len(); i++ {
			if c := clusters.At(i); !s.Histogram.addAt(c.X(), c.Y(), c.Sum(), &s.Mask) {
				return fmt.Errorf("frame %d has a cluster at x=%d, y=%d, outside %v pixels", clusters.Number, c.X(), c.Y(), s.Histogram.sensor(&s.Mask))
			}
		}
	}
	return nil
}

// sensor returns one pixel if neither the histogram nor the mask tells the sensor's shape.
func (h *Histogram) sensor(mask *frame.Mask) frame.Shape {
	if mask.Bad != nil {
		return mask.Shape
	}
	return h.Shape
}

// addAt counts a hit, unless it is off the sensor.
func (h *Histogram) addAt(x, y int, value float64, mask *frame.Mask) (onSensor bool) {
	shape := h.sensor(mask)
	switch pixel := y*shape.Cols + x; {
	case (shape.Pixels() > 1 || mask.Bad != nil) && (x >= shape.Cols || y >= shape.Rows):
		return false
	case mask.Bad != nil && mask.Bad[pixel]:
		h.Masked++
	case h.Pixels() == 1:
		h.Add(0, value)
	default:
		h.Add(pixel, value)
	}
	return true
}

func isWhole(l cluster.Layout) bool { return l.Type == frame.Int32 || l.Type == frame.Int16 }
