package eta

import (
	"fmt"
	"iter"
	"math"

	"github.com/sluice-xray/sluice/frame"
)

// edgeClusters yields the clusters that the edges kernel marked.
func (b *block) edgeClusters() iter.Seq[int] { return b.onEdge.among(b.n) }

// findEdges marks the clusters on the sensor's edge, and refuses one beyond it.
func (w *worker) findEdges() error {
	b := &w.block
	w.edges(b, uint32(w.shape.Cols-1)|uint32(w.shape.Rows-1)<<16)
	for i := range b.edgeClusters() {
		if x, y := split(b.centre[i]); x >= w.shape.Cols || y >= w.shape.Rows {
			return outsideSensor(w.numbers[b.frame[i]], x, y, w.shape)
		}
	}
	return nil
}

func outsideSensor(number uint64, x, y int, sensor frame.Shape) error {
	return fmt.Errorf("frame %d has a cluster at x=%d, y=%d, outside the sensor of %v (rows x columns)", number, x, y, sensor)
}

// clearlyInward is an η that shows a photon in the inner half of its pixel.
const clearlyInward = 0.15

// restoreEdges mends Matched's η on the sensor's edge. A photon in the outer half
// of such a pixel has no neighbour to share with, and would be put in the middle.
// What it lacks of the usual energy is the charge that the neighbour would have had.
func (w *worker) restoreEdges(usual float32) {
	b := &w.block
	for i := range b.edgeClusters() {
		lost := min(1-b.energy[i]/usual, 0.5)
		if !(lost > 0) {
			continue
		}
		x, y := split(b.centre[i])
		b.etaX[i], b.etaY[i] = restore(b.etaX[i], lost, x, w.shape.Cols), restore(b.etaY[i], lost, y, w.shape.Rows)
	}
}

func restore(eta, lost float32, at, length int) float32 {
	inward := float32(1)
	if at > 0 {
		inward = -1
	}
	if (at == 0) == (at == length-1) || eta*inward > clearlyInward {
		return eta
	}
	inner := max(eta*inward, 0) * (1 - lost)
	along := float64(float32(inner*inner) - float32(lost*lost))
	return inward * float32(math.Copysign(math.Sqrt(math.Abs(along)), along))
}
