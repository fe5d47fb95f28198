package follow

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/adc"
)

// NaNBits is the quiet NaN, as a mark for absent pixels.
const NaNBits = 0x7FC00000

// View gives one thread the values of one frame.
type View struct {
	member  *member
	raw     []uint16
	floats  []float32 // in its place, for calibrated frames
	shifts  []shift
	line    groupLine[float32]
	scratch []float32
}

func (v *View) show(pixels []byte, shifts []shift) {
	if v.shifts = shifts; v.member.Float {
		v.floats = unsafeslice.As[float32](pixels)
	} else {
		v.raw = unsafeslice.As[uint16](pixels)
	}
	v.line.forget()
}

// Row writes a row's values, with the bits of absent for the pixels that have none,
// and for the padding if there is room for it. It counts the pixels that read
// frame.Absent or NaN, and those above the largest value, which include them.
func (v *View) Row(into []float32, y int, absent uint32) (missing, unusable int) {
	m, values := v.member, v.scratch
	if len(into) >= len(values) {
		values = into[:len(values)]
	}
	if v.line.row != m.down[y] {
		v.line.fill(&m.layout, y, v.shifts, m.subtracted)
	}
	mean, shift, cols := m.mean[y*m.stride:], v.line.values, m.Shape.Cols
	if m.Float {
		if raw := paddedRow(v.floats, y, cols, m.floatRow); m.subtractFloat(values, raw, mean, shift, v.line.wrap, absent) {
			missing = blankFloats(values, raw[:cols], absent)
		}
		unusable = missing
	} else if raw := paddedRow(v.raw, y, cols, m.keyRow); m.subtract(values, raw, mean, shift, v.line.wrap, absent, min(m.Full, m.Largest+1)) {
		missing, unusable = m.markOdd(values, raw[:cols], mean, absent)
	}
	if len(into) < len(values) {
		copy(into, values[:cols])
	}
	return missing, unusable
}

// Rows writes some rows of a frame of values, with NaN for absent pixels.
func (v *View) Rows(frame []float32, top, bottom int) {
	for y, cols := top, v.member.Shape.Cols; y < bottom; y++ {
		v.Row(frame[y*cols:bottom*cols], y, NaNBits)
	}
}

func blankFloats(values, raw []float32, absent uint32) (missing int) {
	for x, r := range raw {
		if !(r <= adc.LargestFloat && r >= -adc.LargestFloat) {
			values[x] = math.Float32frombits(absent)
			missing++
		}
	}
	return missing
}

func (r *Rule) markOdd(values []float32, raw []uint16, mean []float32, absent uint32) (missing, unusable int) {
	odd := min(r.Full, r.Largest+1)
	for x, value := range raw {
		if uint32(value) < odd {
			continue
		}
		if uint32(value) > r.Largest {
			values[x] = math.Float32frombits(absent)
			if unusable++; value == frame.Absent {
				missing++
			}
		}
		if saturates(value, r.Full, r.FullStaged) && !isNaN(mean[x]) {
			values[x] = Saturated
		}
	}
	return missing, unusable
}

// Masked says whether a pixel is left out of this frame.
func (v *View) Masked(x, y int) bool { return isNaN(v.member.mean[y*v.member.stride+x]) }
