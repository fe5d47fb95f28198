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
	h := s.Histogram
	h.Whole = isWhole(b.Layout())
	shape := h.Shape
	if s.Mask.Bad != nil {
		shape = s.Mask.Shape
	}
	for f := range b.Len() {
		h.Frames++
		for clusters, i := b.Frame(f), 0; i < clusters.Len(); i++ {
			c := clusters.At(i)
			pixel := c.Y()*shape.Cols + c.X()
			switch {
			case shape.Pixels() > 1 && (c.X() >= shape.Cols || c.Y() >= shape.Rows):
				return fmt.Errorf("frame %d has a cluster at x=%d, y=%d, outside %v pixels", clusters.Number, c.X(), c.Y(), shape)
			case s.Mask.Bad != nil && s.Mask.Bad[pixel]:
				h.Masked++
			case h.Pixels() == 1:
				h.Add(0, c.Sum())
			default:
				h.Add(pixel, c.Sum())
			}
		}
	}
	return nil
}

func isWhole(l cluster.Layout) bool { return l.Type == frame.Int32 || l.Type == frame.Int16 }
