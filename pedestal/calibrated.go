package pedestal

import (
	"cmp"
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/robust"
)

// floatSums is the warm-up of one pixel of calibrated frames. It takes the
// frames in order, so no thread count changes it.
type floatSums struct {
	sum, squares          float64 // of the values less the first
	first, last           float32
	lowest, highest, step float32
}

func (m *measurement) addCalibrated(member int, batch frame.Batch) {
	top, bottom := m.team.Share(member, m.Shape.Rows)
	for y := top; y < bottom; y++ {
		for f := range batch.Len() {
			for x, value := range m.row(member, batch.Frame(f), y) {
				if i := y*m.Shape.Cols + x; !math.IsNaN(float64(value)) {
					m.floats[i].add(value, m.count[i] == 0)
					m.count[i]++
				}
			}
		}
	}
}

func (s *floatSums) add(value float32, isFirst bool) {
	if isFirst {
		*s = floatSums{first: value, last: value, lowest: value, highest: value, step: math.MaxFloat32}
	}
	if change := max(value-s.last, s.last-value); change > 0 && change < s.step {
		s.step = change
	}
	rest := float64(value) - float64(s.first)
	s.sum, s.squares = s.sum+rest, s.squares+float64(rest*rest)
	s.last, s.lowest, s.highest = value, min(s.lowest, value), max(s.highest, value)
}

// leastStep keeps the least variance a normal float32.
const leastStep = 1e-15

func (m *measurement) endCalibrated() {
	// Calibration keeps the ADC's steps, and a pixel's smallest change is one of them.
	var steps []float64
	for _, s := range m.floats {
		if s.step > 0 && s.step < math.MaxFloat32 {
			steps = append(steps, float64(s.step))
		}
	}
	m.Step, m.steady = max(cmp.Or(robust.RoughMedian(steps), 1), leastStep), len(steps) == 0
	m.endWarmUp(func(i int) (mean, variance, lowest, highest float64) {
		s, n := &m.floats[i], float64(m.count[i])
		rest := s.sum / n
		return float64(s.first) + rest, s.squares/n - float64(rest*rest), float64(s.lowest), float64(s.highest)
	})
	m.floats = nil
}
