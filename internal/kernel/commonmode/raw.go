package commonmode

import "math"

// MeasureRaw is SetRow and Measure for a raw frame and a pedestal's mean, which
// is NaN where masked. Raw values above largest are absent. Every member calls it.
func (e *Estimator) MeasureRaw(member int, raw []uint16, largest uint16, mean []float64) {
	if e.values[member] == nil {
		e.values[member] = make([]float32, e.stride)
	}
	values := e.values[member]
	top, bottom := e.team.Share(member, e.shape.Rows)
	for y := top; y < bottom; y++ {
		for x := range e.shape.Cols {
			i := y*e.shape.Cols + x
			values[x] = float32(float64(raw[i]) - mean[i])
			if raw[i] > largest || math.IsNaN(mean[i]) {
				values[x] = math.Float32frombits(AbsentBits)
			}
		}
		e.SetRow(y, values)
	}
	e.Measure(member)
}
