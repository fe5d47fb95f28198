package pedestal

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
)

// The passes that follow the first see each pixel against its mean. Their
// float64 conversions keep the compiler from fusing a product with a sum, so
// that every machine gives the same pedestal.

// row returns a row of a frame, with NaN for absent pixels.
func (m *measurement) row(member int, pixels []byte, y int) []float32 {
	if m.rows[member] == nil {
		m.rows[member] = make([]float32, m.Shape.Cols)
	}
	size := len(pixels) / m.Shape.Rows
	adc.Widen(m.rows[member], pixels[y*size:][:size], m.info)
	return m.rows[member]
}

// eachValue visits v of the present pixels in a member's rows, frame by frame.
func (m *measurement) eachValue(member int, batch frame.Batch, visit func(i int, v float64)) {
	top, bottom := m.team.Share(member, m.Shape.Rows)
	for f := range batch.Len() {
		if m.common != nil {
			m.common.MeasureRaw(member, unsafeslice.As[uint16](batch.Frame(f)), m.info.Detector.LargestValue(), m.Mean)
		}
		for y := top; y < bottom; y++ {
			var shift []float32
			if m.common != nil {
				shift = m.common.Shift(y)
			}
			for x, value := range m.row(member, batch.Frame(f), y) {
				i := y*m.Shape.Cols + x
				v := float64(value) - m.Mean[i]
				if shift != nil {
					v -= float64(shift[x])
				}
				if !math.IsNaN(v) {
					visit(i, v)
				}
			}
		}
	}
}

func (m *measurement) addCorrected(member int, batch frame.Batch) {
	m.eachValue(member, batch, func(i int, v float64) {
		m.residual[i] += v
		m.variance[i] += float64(v * v)
	})
}

func (m *measurement) endCorrected() {
	for i, mean := range m.Mean {
		if n := float64(m.count[i]); !math.IsNaN(mean) {
			rest := m.residual[i] / n
			m.Mean[i] += rest
			m.setWarmVariance(i, m.variance[i]/n-float64(rest*rest))
		}
	}
}

func (m *measurement) update(member int, batch frame.Batch) {
	w, least := 1/float64(m.Samples), finder.LeastVariance(m.Step)
	m.eachValue(member, batch, func(i int, v float64) {
		step := float64(w * v)
		m.Mean[i] += step
		m.variance[i] = max((1-w)*(m.variance[i]+float64(step*v)), least)
	})
}

func (m *measurement) endUpdates() {
	for i, mean := range m.Mean {
		if !math.IsNaN(mean) {
			m.Noise[i] = math.Sqrt(m.variance[i])
		}
	}
}
