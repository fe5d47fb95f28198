// Command filter generates the AVX2 kernels of package filter.
//
// A step makes 32 pixels as two vectors of words, the even pixels and the odd
// ones, so no byte ever has to change its lane.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

const width = 32

type vector = reg.VecVirtual

func add(a, b vector) vector { return emit.Apply(build.VPADDW, b, a) }
func sub(a, b vector) vector { return emit.Apply(build.VPSUBW, b, a) }

func shiftRight(v vector, bits uint8) vector { return emit.Apply(build.VPSRLW, operand.U8(bits), v) }

func abs(v vector) vector {
	build.VPABSW(v, v)
	return v
}

func main() { emit.Generate(blur, sobel, threshold) }

// across emits body for vectors that cover a row less a margin at each end.
// The first and last overlap their neighbours, so the rest start at multiples of 32.
func across(margin uint8, body func(x reg.Register) vector) {
	out, last, x := emit.Base("out"), emit.Len("out"), build.GP64()
	build.SUBQ(operand.U8(width+margin), last)
	build.MOVQ(operand.U32(margin), x)
	build.Label("next")
	build.VMOVDQU(body(x), emit.At(out, x, 1, 0))
	build.CMPQ(x, last)
	build.JGE(operand.LabelRef("done"))
	build.ORQ(operand.U8(width-1), x)
	build.INCQ(x)
	build.CMPQ(x, last)
	build.JLE(operand.LabelRef("next"))
	build.MOVQ(last, x)
	build.JMP(operand.LabelRef("next"))
	build.Label("done")
	emit.Return()
}

// window reads the three rows around the pixels from x on.
type window struct {
	rows           [3]reg.Register
	x              reg.Register
	ones, lowBytes vector
}

func (w window) at(row, dx int) operand.Mem { return emit.At(w.rows[row], w.x, 1, dx) }

// pairs returns, for each even pixel, the sum of the pixels dx and dx+1 from it.
func (w window) pairs(row, dx int) vector {
	return emit.Apply(build.VPMADDUBSW, w.ones, emit.Load(w.at(row, dx)))
}

// single returns, for each even pixel, the pixel dx from it, for dx from -1 to 2.
func (w window) single(row, dx int) vector {
	if dx == 2 {
		return shiftRight(emit.Load(w.at(row, 1)), 8)
	}
	return emit.Apply(build.VANDPS, w.at(row, dx), w.lowBytes)
}

// windowKernel emits a 3×3 kernel. Prepare emits its constants, and returns its body.
func windowKernel(name string, prepare func() func(window) (even, odd vector)) {
	emit.Function(name+"AVX2", "func(out, above, row, below []byte)", "is "+name+"Row for at least 34 pixels.")
	w := window{rows: [3]reg.Register{emit.Base("above"), emit.Base("row"), emit.Base("below")},
		ones: emit.Splat(0x01010101), lowBytes: emit.Splat(0x00FF00FF)}
	body := prepare()
	across(1, func(x reg.Register) vector {
		w.x = x
		even, odd := body(w)
		return emit.Apply(build.VORPS, even, emit.Apply(build.VPSLLW, operand.U8(8), odd))
	})
}

func blur() {
	windowKernel("blur", func() func(window) (vector, vector) {
		// (sum × 7282) >> 16 is sum / 9 for every sum up to 9 × 255.
		ninth := emit.Splat(7282 * 0x10001)
		return func(w window) (even, odd vector) {
			column := func(read func(row, dx int) vector, dx int) vector {
				return add(add(read(0, dx), read(1, dx)), read(2, dx))
			}
			shared := column(w.pairs, 0)
			mean := func(dx int) vector { return emit.Apply(build.VPMULHUW, ninth, add(shared, column(w.single, dx))) }
			return mean(-1), mean(2)
		}
	})
}

// sobel uses |gx| + |gy| = max(|gx + gy|, |gx - gy|). Those two are even, and
// their halves are differences across the diagonals.
func sobel() {
	windowKernel("sobel", func() func(window) (vector, vector) {
		return func(w window) (even, odd vector) {
			above, below := w.pairs(0, 0), w.pairs(2, 0)
			gradient := func(aboveLeft, aboveRight, belowLeft, belowRight, across vector) vector {
				falling, rising := add(sub(belowRight, aboveLeft), across), add(sub(aboveRight, belowLeft), across)
				return shiftRight(emit.Apply(build.VPMAXUW, abs(falling), abs(rising)), 2)
			}
			return gradient(w.pairs(0, -1), above, w.pairs(2, -1), below, sub(w.single(1, 1), w.single(1, -1))),
				gradient(above, w.pairs(0, 1), below, w.pairs(2, 1), sub(w.single(1, 2), w.single(1, 0)))
		}
	})
}

func threshold() {
	emit.Function("thresholdAVX2", "func(out, row []byte, level uint8)", "is thresholdRow for at least 32 pixels.")
	row, level := emit.Base("row"), emit.SplatParam("level")
	build.VPBROADCASTB(level.AsX(), level)
	across(0, func(x reg.Register) vector {
		return emit.Apply(build.VPCMPEQB, level, emit.Apply(build.VPMINUB, emit.At(row, x, 1, 0), level))
	})
}
