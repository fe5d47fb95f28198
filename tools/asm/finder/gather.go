package main

import (
	"fmt"
	"math"
	"sync"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

// outAhead is how many bytes ahead the output is fetched, so that stores do not wait for memory.
const outAhead = 4096

func gather(size int, float bool, isa string, eachHit func(record func(x reg.GPVirtual))) {
	kind := map[bool]string{false: "Int", true: "Float"}[float]
	emit.Function(fmt.Sprintf("gather%d%s%s", size, kind, isa),
		"func(out []byte, lines [][]float32, hits []byte, columns []uint16, hitMap []uint32, y int) (clusters int)",
		fmt.Sprintf("is a gatherKernel for %d lines.", size))
	out, lines, hitMap, clusters := emit.Base("out"), emit.Base("lines"), emit.Base("hitMap"), emit.Zero()
	row := emit.Param("y")
	build.SHLQ(operand.U8(16), row)
	// Adding the float just under one half and truncating rounds half away from zero.
	sign, nearHalf, zero := emit.Splat(signBit), emit.Splat(math.Float32bits(0.5)-1), emit.Splat(0)

	// copyCells converts 4 or 8 cells. What lands past a line's end is
	// overwritten by the next line or record.
	copyCells := func(from, to operand.Mem, count int) {
		fit := func(v reg.VecVirtual) reg.Register {
			if count <= 4 {
				return v.AsX()
			}
			return v
		}
		v, half := fit(build.YMM()), fit(build.YMM())
		build.VMOVUPS(from, v)
		if float {
			build.VADDPS(fit(zero), v, v) // an absent cell's -0 becomes 0
		} else {
			build.VANDPS(fit(sign), v, half)
			build.VORPS(fit(nearHalf), half, half)
			build.VADDPS(half, v, v)
			build.VCVTTPS2DQ(v, v)
		}
		build.VMOVUPS(v, to)
	}

	eachHit(func(x reg.GPVirtual) {
		scratch := build.GP64()
		build.INCL(emit.At(hitMap, x, 4, 0))
		build.LEAQ(emit.At(x, row, 1, 0), scratch)
		build.MOVL(scratch.As32(), operand.Mem{Base: out})
		for line := 0; line < 4*(1+size*size); line += 64 {
			build.PREFETCHT0(operand.Mem{Base: out, Disp: outAhead + line})
		}
		for i := range size {
			build.MOVQ(operand.Mem{Base: lines, Disp: 24 * i}, scratch)
			for first := 0; first < size; first += lanes {
				copyCells(emit.At(scratch, x, 4, marginBytes+4*(first-size/2)),
					operand.Mem{Base: out, Disp: 4 * (1 + i*size + first)}, size-first)
			}
		}
		build.ADDQ(operand.U32(4*(1+size*size)), out)
		build.INCQ(clusters)
	})
	emit.Return(clusters)
}

func walkBits(record func(x reg.GPVirtual)) {
	hits := emit.Base("hits")
	emit.Loop("word", emit.Len("hits"), 8, func(at reg.GPVirtual) {
		bits, x := build.GP64(), build.GP64()
		build.MOVQ(emit.At(hits, at, 1, 0), bits)
		build.TESTQ(bits, bits)
		build.JZ(operand.LabelRef("empty"))
		build.Label("bit")
		build.TZCNTQ(bits, x)
		build.LEAQ(emit.At(x, at, 8, 0), x)
		record(x)
		build.BLSRQ(bits, bits)
		build.JNZ(operand.LabelRef("bit"))
		build.Label("empty")
	})
}

// words is the number of uint16 in a wide vector.
const words = 2 * wideLanes

var counting = sync.OnceValue(func() operand.Mem {
	table := build.GLOBL("counting", build.RODATA|build.NOPTR)
	for i := range words {
		build.DATA(2*i, operand.U16(i))
	}
	return table
})

// walkList first lists the hits' columns without a branch. Walking the bits
// costs a mispredicted one for each word, and this only one for the row.
func walkList(record func(x reg.GPVirtual)) {
	hits, columns, count := emit.Base("hits"), emit.Base("columns"), emit.Zero()
	xs, step := emit.LoadWide(counting()), emit.SplatWide(words<<16|words)
	emit.Loop("list", emit.Len("hits"), words/8, func(at reg.GPVirtual) {
		bits, mask := build.GP64(), build.K()
		build.MOVL(emit.At(hits, at, 1, 0), bits.As32())
		build.KMOVD(bits.As32(), mask)
		// Compressing straight into memory is microcoded on Zen 4.
		packed := build.ZMM()
		build.VPCOMPRESSW_Z(xs, mask, packed)
		build.VMOVUPS(packed, emit.At(columns, count, 2, 0))
		build.POPCNTL(bits.As32(), bits.As32())
		build.ADDQ(bits, count)
		build.VPADDW(step, xs, xs)
	})
	build.TESTQ(count, count)
	build.JZ(operand.LabelRef("none"))
	emit.Loop("hit", count, 1, func(i reg.GPVirtual) {
		x := build.GP64()
		build.MOVWQZX(emit.At(columns, i, 2, 0), x)
		record(x)
	})
	build.Label("none")
}
