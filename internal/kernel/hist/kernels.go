package hist

import (
	"math"

	"github.com/sluice-xray/sluice/internal/engine/adc"
)

//go:generate go run -C ../../../tools/asm ./hist -out ../../internal/kernel/hist/avx2_amd64.s -stubs ../../internal/kernel/hist/avx2_amd64.go -pkg hist

// kernels work on one tile of one frame. fill.cu is their twin on the GPU.
type kernels struct {
	trackUint16  func(values []float32, raw []uint16, base, offset, gate []float32, weight float32, largest uint32)
	trackFloat32 func(values, raw, base, offset, gate []float32, weight float32, largest uint32)
	locate       func(bins []int32, values []float32, r *ruler)
	prefetch     func(memory []byte)
}

var plainKernels = kernels{trackUint16, trackFloat32, locate[float32], func([]byte) {}}

// fastKernels take whole vectors only. They are replaced where there is assembly.
var fastKernels = plainKernels

// trackUint16 gives the values less the pedestal, NaN where absent, and updates the pedestal.
func trackUint16(values []float32, raw []uint16, base, offset, gate []float32, weight float32, largest uint32) {
	for i := range values {
		values[i] = track(float32(raw[i]), uint32(raw[i]) <= largest, base[i], &offset[i], gate[i], weight)
	}
}

func trackFloat32(values, raw, base, offset, gate []float32, weight float32, _ uint32) {
	for i := range values {
		values[i] = track(raw[i], max(raw[i], -raw[i]) <= adc.LargestFloat, base[i], &offset[i], gate[i], weight)
	}
}

func track(raw float32, present bool, base float32, offset *float32, gate, weight float32) float32 {
	if !present {
		return float32(math.NaN())
	}
	v := raw - base - *offset
	if v < gate && -v < gate {
		*offset += float32(weight * v) // the conversion prevents fusing
	}
	return v
}

// locate gives each value's bin, as Axis.Bin does, or -1.
func locate[T uint16 | uint32 | float32 | float64](bins []int32, values []T, r *ruler) {
	lo, hi, origin, scale, edges := r.lo, r.hi, r.origin, r.scale, r.edges
	bins = bins[:len(values)]
	for i, stored := range values {
		bin := -1
		if value := float64(stored); value >= lo && value < hi {
			nearest := int((value - origin) * scale)
			bin = nearest - oneIf(value < edges[nearest])
		}
		bins[i] = int32(bin)
	}
}

// binTable returns the bin of every uint16, or -1.
func binTable(r *ruler) *[1 << 16]int32 {
	table, values := new([1 << 16]int32), make([]uint16, 1<<16)
	for value := range values {
		values[value] = uint16(value)
	}
	locate(table[:], values, r)
	return table
}

// increment counts the located values, and says whether any had no bin. Its
// loop is as short as can be, so that many cache misses overlap.
func increment(counts []uint32, bins []int32, stride int) (anyOutside bool) {
	first := 0
	for _, bin := range bins {
		if bin >= 0 {
			counts[first+int(bin)]++
		} else {
			anyOutside = true
		}
		first += stride
	}
	return anyOutside
}

// countOutside counts the values that had no bin.
func countOutside[T uint16 | uint32 | float32 | float64](out *Outside, values []T, bins []int32, lo float64) {
	for i, bin := range bins {
		if bin < 0 {
			out[KindOf(float64(values[i]), lo)]++
		}
	}
}
