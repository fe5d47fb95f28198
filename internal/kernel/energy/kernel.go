package energy

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

//go:generate go run -C ../../../tools/asm ./energy -out ../../internal/kernel/energy/avx2_amd64.s -stubs ../../internal/kernel/energy/avx2_amd64.go -pkg energy

// The gain bits of a JUNGFRAU's value.
const (
	gainBits    = 0xC000
	bitsG1      = 0x4000
	bitsInvalid = 0x8000
	bitsG2      = 0xC000
)

// Why a value is NaN. The first that holds is counted. energy.cu and the
// generator of the assembly repeat this order.
const (
	Masked = iota
	Absent
	Invalid
	NoPedestal
	NoGain
	Saturated
	causes
)

// quietNaN is the one NaN of the output. In the table, a pedestal of quietNaN
// plus a cause stands for constants that cannot be used, so the kernels learn
// why from a load that they make anyway.
const quietNaN = 0x7FC00000

func failure(cause uint32) float32 { return math.Float32frombits(quietNaN + cause) }

// rule is what a kernel needs besides the planes.
type rule struct {
	stride           int     // from a pixel's constants to those of its next stage; 0 without stages
	largest          uint32  // the largest raw value that is in the first stage and does not saturate
	full, fullStaged uint32  // as in follow.Rule
	stageBits        uint32  // gainBits, or 0 without stages
	photon           float32 // keV, or 0 for energies
}

// A kernel converts a run of pixels. Pedestal and gain start at the first of
// them, and reach on through the later stages. If followed is set, out already
// holds the values of the first stage less their pedestal, or NaN for a hot pixel.
type kernel func(out []float32, raw []uint16, pedestal, gain []float32, switched []uint32, counts *[causes]int64, stride int, largest, stageBits, full, fullStaged uint32, photon float32, followed bool)

// fastConvert takes whole vectors only. It is replaced where there is assembly.
var fastConvert kernel = convert

func convert(out []float32, raw []uint16, pedestal, gain []float32, switched []uint32, counts *[causes]int64, stride int, largest, stageBits, full, fullStaged uint32, photon float32, followed bool) {
	for i := range raw {
		r, p, g := uint32(raw[i]), pedestal[i], gain[i]
		first := followed && r&stageBits == 0
		if r > largest {
			masked := math.Float32bits(p) == quietNaN+Masked
			switch bits := r & stageBits; {
			case r == math.MaxUint16:
				p = failure(Absent)
			case bits == bitsInvalid:
				p = failure(Invalid)
			case bits == bitsG1:
				p, g = pedestal[i+stride], gain[i+stride]
				switched[i]++
			case bits == bitsG2:
				p, g = pedestal[i+2*stride], gain[i+2*stride]
				switched[i]++
			}
			if r == full || r|0x8000 == fullStaged {
				p = failure(Saturated)
			}
			if masked {
				p = failure(Masked)
			}
			r &^= stageBits
		}
		if first && math.IsNaN(float64(out[i])) && !math.IsNaN(float64(p)) {
			p = failure(Masked)
		}
		if cause := math.Float32bits(p) - quietNaN; cause < causes {
			counts[cause]++
			out[i] = math.Float32frombits(quietNaN)
			continue
		}
		value := float32(r) - p
		if first {
			value = out[i]
		}
		value /= g
		if photon != 0 {
			value = max(float32(math.RoundToEven(float64(value/photon))), 0)
		}
		out[i] = value
	}
}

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
	Masked         []bool // or nil
	// Followed, if set, gives the values of the first stage.
	Followed *follow.Run
}

// NewTable takes a plane for each gain stage that is known. Masked may be nil.
// Staged frames carry a JUNGFRAU's gain bits. Photon is in keV, or 0 for energies.
func NewTable(pedestal, gain [][]float64, masked []bool, staged bool, photon float64) *Table {
	t, stages := &Table{Masked: masked, pixels: len(pedestal[0]), rule: rule{largest: frame.Absent - 1, full: noValue, fullStaged: noValue, photon: float32(photon)}}, 1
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

const noValue = 1 << 16

// Saturate has the kernels take some raw values for saturated, as in follow.Rule.
func (t *Table) Saturate(full, fullStaged uint32) {
	t.largest, t.full, t.fullStaged = min(t.largest, full-1), full, fullStaged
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
