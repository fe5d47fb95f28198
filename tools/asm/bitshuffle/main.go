// Command bitshuffle generates the AVX2 kernels of internal/format/bitshuffle.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

const (
	vectorBytes = 32
	cacheLine   = 64
)

func main() { emit.Generate(kernels) }

func kernels() {
	kernel("gatherBitsAVX2", 8, true, "is gatherBits for rows of at least 32 bytes. It prefetches as many bytes at next.")
	for _, rows := range []int{2, 4, 8} {
		kernel(fmt.Sprintf("interleave%dAVX2", rows), rows, false,
			fmt.Sprintf("is interleave for %d rows of at least 32 bytes.", rows))
	}
}

// kernel emits a function that interleaves the bytes of count rows, 32 columns
// at a time. The last step overlaps the one before it, so there is no tail.
func kernel(name string, count int, bits bool, doc string) {
	signature := "func(dst, src *byte, width int)"
	if bits {
		signature = "func(dst, src, next *byte, width int)"
	}
	emit.Function(name, signature, doc)
	dst := emit.Param("dst")
	starts := []reg.Register{emit.Param("src")}
	width := emit.Param("width")
	for i := 1; i < count; i++ {
		start := build.GP64()
		build.LEAQ(operand.Mem{Base: starts[i-1], Index: width, Scale: 1}, start)
		starts = append(starts, start)
	}
	var masks []reg.VecVirtual
	var next reg.Register
	if bits {
		next = emit.Param("next")
		masks = []reg.VecVirtual{emit.Splat(0x55555555), emit.Splat(0x33333333), emit.Splat(0x0f0f0f0f)}
	}
	column, last := build.GP64(), width
	build.XORQ(column, column)
	build.SUBQ(operand.U8(vectorBytes), last)

	build.Label("step")
	rows := make([]reg.VecVirtual, count)
	for i := range rows {
		rows[i] = build.YMM()
		build.VMOVDQU(operand.Mem{Base: starts[i], Index: column, Scale: 1}, rows[i])
	}
	for at := 0; bits && at < count*vectorBytes; at += cacheLine {
		build.PREFETCHT0(operand.Mem{Base: next, Index: column, Scale: uint8(count), Disp: at})
	}
	transposeBits(rows, masks)
	store(interleaveLanes(rows), operand.Mem{Base: dst, Index: column, Scale: uint8(count)})
	build.CMPQ(column, last)
	build.JEQ(operand.LabelRef("done"))
	build.ADDQ(operand.U8(vectorBytes), column)
	build.CMPQ(column, last)
	build.CMOVQGT(last, column)
	build.JMP(operand.LabelRef("step"))

	build.Label("done")
	emit.Return()
}

// transposeBits exchanges bit j of row i with bit i of row j in every column,
// by swapping the off-diagonal blocks of 1, 2 and 4 bits.
func transposeBits(rows, masks []reg.VecVirtual) {
	for level, mask := range masks {
		distance := 1 << level
		for i, low := range rows {
			if i&distance != 0 {
				continue
			}
			high, delta := rows[i+distance], emit.Apply(build.VPSRLW, operand.U8(distance), low)
			build.VPXOR(high, delta, delta)
			build.VPAND(mask, delta, delta)
			build.VPXOR(delta, high, high)
			build.VPSLLW(operand.U8(distance), delta, delta)
			build.VPXOR(delta, low, low)
		}
	}
}

// interleaveLanes interleaves the rows' bytes by repeated perfect shuffles,
// within each 128-bit lane.
func interleaveLanes(rows []reg.VecVirtual) []reg.VecVirtual {
	half := len(rows) / 2
	for done := 1; done < len(rows); done *= 2 {
		var next []reg.VecVirtual
		for i := range half {
			low := emit.Apply(build.VPUNPCKLBW, rows[i+half], rows[i])
			high := emit.Apply(build.VPUNPCKHBW, rows[i+half], rows[i])
			next = append(next, low, high)
		}
		rows = next
	}
	return rows
}

// store writes all low lanes, then all high lanes.
func store(rows []reg.VecVirtual, at operand.Mem) {
	for _, lanes := range []operand.U8{0x20, 0x31} {
		for i := 0; i < len(rows); i += 2 {
			joined := build.YMM()
			build.VPERM2I128(lanes, rows[i+1], rows[i], joined)
			build.VMOVDQU(joined, at)
			at = at.Offset(vectorBytes)
		}
	}
}
