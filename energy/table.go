package energy

import (
	"cmp"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/adc"
)

// A gain outside these sizes counts as none. With them no result is infinite.
const (
	leastGain = 1e-12
	mostGain  = 1e12
)

// table is the constants as the kernels take them, stage after stage.
type table struct {
	rule
	pixels         int
	pedestal, gain []float32
}

func newTable(info frame.Info, pedestal, gain Constants, o Options) (*table, error) {
	if adc.IsCalibrated(info) {
		return nil, fmt.Errorf("%s holds %s frames, which count as calibrated; energies are made from raw whole numbers", info.Name, info.Type)
	}
	if err := cmp.Or(o.Check(), pedestal.check("pedestal", info), gain.check("gain map", info), o.Mask.CheckFor(info)); err != nil {
		return nil, err
	}
	t, stages := &table{pixels: info.Shape.Pixels(), rule: rule{largest: frame.Absent - 1, photon: float32(o.PhotonEnergy)}}, 1
	// Constants for three stages say that frames of an unnamed detector are a JUNGFRAU's.
	if info.Detector == frame.Jungfrau || len(pedestal.Planes) == Stages || len(gain.Planes) == Stages {
		t.stride, t.largest, t.stageBits, stages = t.pixels, uint32(frame.Jungfrau.LargestValue()), gainBits, Stages
		if err := checkRange(pedestal, float64(t.largest)); err != nil {
			return nil, err
		}
	}
	t.pedestal, t.gain = unsafeslice.Aligned[float32](stages*t.pixels), unsafeslice.Aligned[float32](stages*t.pixels)
	for stage := range stages {
		for i := range t.pixels {
			at := stage*t.pixels + i
			t.pedestal[at], t.gain[at] = t.entry(pedestal.at(stage, i), gain.at(stage, i), o.Mask.Bad != nil && o.Mask.Bad[i])
		}
	}
	return t, nil
}

func (t *table) entry(pedestal, gain float64, masked bool) (_, _ float32) {
	switch size := math.Abs(gain); {
	case masked:
		return failure(causeMasked), 1
	case math.IsNaN(pedestal) || math.Abs(pedestal) > float64(t.largest):
		return failure(causeNoPedestal), 1
	case math.IsNaN(gain) || size < leastGain || size > mostGain:
		return failure(causeNoGain), 1
	}
	return float32(pedestal), float32(gain)
}

func (c Constants) at(stage, pixel int) float64 {
	if stage >= len(c.Planes) {
		return math.NaN()
	}
	return c.Planes[stage][pixel]
}

// checkRange refuses a pedestal into which the gain bits were averaged.
func checkRange(pedestal Constants, largest float64) error {
	above := 0
	for _, value := range pedestal.Planes[0] {
		if value > largest {
			above++
		}
	}
	if 2*above > pedestal.Shape.Pixels() {
		return fmt.Errorf("the pedestal %s is above a JUNGFRAU's 14 bits in %s; measure it with %w",
			pedestal.Name, words.Count(above, "pixel"), option.With("detector", "jungfrau"))
	}
	return nil
}
