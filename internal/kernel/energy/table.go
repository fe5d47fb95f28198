package energy

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// A gain outside these sizes counts as none. With them no result is infinite.
const (
	leastGain = 1e-12
	mostGain  = 1e12
)

// Table is the constants as the kernels take them, stage after stage.
type Table struct {
	rule
	pixels         int
	pedestal, gain []float32
}

// NewTable takes a plane for each gain stage that is known. Masked may be nil.
// Staged frames carry a JUNGFRAU's gain bits. Photon is in keV, or 0 for energies.
func NewTable(pedestal, gain [][]float64, masked []bool, staged bool, photon float64) *Table {
	t, stages := &Table{pixels: len(pedestal[0]), rule: rule{largest: frame.Absent - 1, photon: float32(photon)}}, 1
	if staged {
		t.stride, t.largest, t.stageBits, stages = t.pixels, uint32(frame.Jungfrau.LargestValue()), gainBits, 3
	}
	t.pedestal, t.gain = unsafeslice.Aligned[float32](stages*t.pixels), unsafeslice.Aligned[float32](stages*t.pixels)
	for stage := range stages {
		for i := range t.pixels {
			at := stage*t.pixels + i
			t.pedestal[at], t.gain[at] = t.entry(valueAt(pedestal, stage, i), valueAt(gain, stage, i), masked != nil && masked[i])
		}
	}
	return t
}

func (t *Table) entry(pedestal, gain float64, masked bool) (_, _ float32) {
	switch size := math.Abs(gain); {
	case masked:
		return failure(Masked), 1
	case math.IsNaN(pedestal) || math.Abs(pedestal) > float64(t.largest):
		return failure(NoPedestal), 1
	case math.IsNaN(gain) || size < leastGain || size > mostGain:
		return failure(NoGain), 1
	}
	return float32(pedestal), float32(gain)
}

func valueAt(planes [][]float64, stage, pixel int) float64 {
	if stage >= len(planes) {
		return math.NaN()
	}
	return planes[stage][pixel]
}
