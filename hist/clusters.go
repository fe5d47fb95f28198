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
	h, layout := s.Histogram, b.Layout()
	h.Whole = layout.Type == frame.Int32 || layout.Type == frame.Int16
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

// GuessClusterAxis is GuessAxis for the sums of a sample of clusters, from the named file.
func GuessClusterAxis(name string, sample *cluster.Batch, bins int) (Axis, error) {
	var sums []float64
	for f := range sample.Len() {
		for clusters, i := sample.Frame(f), 0; i < clusters.Len(); i++ {
			sums = append(sums, clusters.At(i).Sum())
		}
	}
	return axisOver(sums, bins, sample.Layout().Type == frame.Int32 || sample.Layout().Type == frame.Int16, name)
}
