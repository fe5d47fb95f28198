package hist

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/adc"
)

// These work on one tile of one frame. fill.cu is their twin.

func countValues[T uint32 | float32 | float64](counts []uint32, values []T, a Axis, out *outside) {
	for i, stored := range values {
		if value := float64(stored); value >= a.Lo && value < a.Hi {
			counts[i*a.Bins+a.Bin(value)]++
		} else {
			out.add(value, a.Lo, 1)
		}
	}
}

// binTable returns the bin of every uint16, or -1.
func binTable(a Axis) []int32 {
	table := make([]int32, 1<<16)
	for i := range table {
		if table[i] = -1; float64(i) >= a.Lo && float64(i) < a.Hi {
			table[i] = int32(a.Bin(float64(i)))
		}
	}
	return table
}

func countByTable(counts []uint32, values []uint16, table *[1 << 16]int32, a Axis, out *outside) {
	for i, value := range values {
		if bin := table[value]; bin >= 0 {
			counts[i*a.Bins+int(bin)]++
		} else {
			out.add(float64(value), a.Lo, 1)
		}
	}
}

// track gives the tile's values less the pedestal, NaN where absent, and updates the pedestal.
func (j *job) track(values []float32, pixels []byte, tile frame.Span) {
	adc.Widen(values, pixels, j.info)
	base, offset, gate := j.base[tile.Start:][:len(values)], j.offset[tile.Start:][:len(values)], j.gate[tile.Start:][:len(values)]
	for i, raw := range values {
		v := raw - base[i] - offset[i]
		if math.Float32frombits(math.Float32bits(v)&^(1<<31)) < gate[i] {
			offset[i] += float32(j.weight * v) // the conversion prevents fusing
		}
		values[i] = v
	}
}
