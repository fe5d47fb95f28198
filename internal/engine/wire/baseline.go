package wire

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// Baseline returns the baseline for frames with a pedestal, whose masked pixels are NaN.
func Baseline(mean []float32) []uint16 {
	baseline := make([]uint16, len(mean))
	for i, m := range mean {
		if m > 0 {
			baseline[i] = uint16(min(m, math.MaxUint16))
		}
	}
	return baseline
}

// Learn returns the baseline for at least three uint16 frames without a pedestal:
// the median of the first three, which a photon in one of them does not move.
func Learn(src frame.Source) ([]uint16, error) {
	first := frame.NewBatch(src.Info(), 3)
	if err := src.Read(0, first); err != nil {
		return nil, err
	}
	a, b, c := unsafeslice.As[uint16](first.Frame(0)), unsafeslice.As[uint16](first.Frame(1)), unsafeslice.As[uint16](first.Frame(2))
	for i := range a {
		a[i] = max(min(a[i], b[i]), min(max(a[i], b[i]), c[i]))
	}
	return a, nil
}
