package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The idioms of AVX-512.

type instruction = func(...operand.Op)

// apply emits an instruction into a new vector. The operands are in Go's order,
// so apply(VSUBPS, b, a) is a - b.
func apply(op instruction, operands ...operand.Op) reg.VecVirtual {
	result := build.ZMM()
	op(append(operands, result)...)
	return result
}

// test emits a comparison into a new mask.
func test(op instruction, operands ...operand.Op) reg.OpmaskVirtual {
	mask := build.K()
	op(append(operands, mask)...)
	return mask
}

func load(from operand.Mem) reg.VecVirtual { return apply(build.VMOVUPS, from) }

func splat(bits uint32) reg.VecVirtual {
	r := build.GP32()
	build.MOVL(operand.U32(bits), r)
	return apply(build.VPBROADCASTD, r)
}

// countInto adds the number of a mask's bits to a total, and returns the bits.
func countInto(total reg.Register, mask reg.OpmaskVirtual) reg.GPVirtual {
	bits, count := build.GP64(), build.GP64()
	build.KMOVW(mask, bits.As32())
	build.POPCNTL(bits.As32(), count.As32())
	build.ADDQ(count, total)
	return bits
}
