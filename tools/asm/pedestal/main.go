// Command pedestal generates the AVX2 kernels of package pedestal.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

// ahead is how many bytes ahead each frame is fetched. There are too many for
// the processor's own prefetcher to follow.
const ahead = 512

func main() {
	build.ConstraintExpr("amd64,!noasm")
	emit.Function("accumulateAVX2", "func(raw []uint16, stride int, count, sum, lowest, highest []uint32, squares []uint64, largest uint32)",
		"is accumulate for a positive multiple of 8 pixels.")
	raw, end, stride := emit.Base("raw"), emit.Len("raw"), build.Load(build.Param("stride"), build.GP64())
	planes := []reg.Register{emit.Base("count"), emit.Base("sum"), emit.Base("lowest"), emit.Base("highest")}
	squares := emit.Base("squares")
	largest, one := emit.SplatRegister(build.Load(build.Param("largest"), build.GP32())), emit.Splat(1)

	emit.Loop("pixels", emit.Len("count"), 8, func(i reg.GPVirtual) {
		var held []reg.VecVirtual
		for _, plane := range planes {
			held = append(held, emit.Load(emit.At(plane, i, 4, 0)))
		}
		count, sum, lowest, highest := held[0], held[1], held[2], held[3]
		evenSquares, oddSquares := emit.Apply(build.VXORPS, one, one), emit.Apply(build.VXORPS, one, one)

		at, r := build.GP64(), build.YMM()
		build.MOVQ(i, at)
		build.Label("frames")
		build.PREFETCHT0(emit.At(raw, at, 2, ahead))
		build.VPMOVZXWD(emit.At(raw, at, 2, 0), r)
		absent := emit.Apply(build.VPCMPGTD, largest, r)
		build.VPMINUD(emit.Apply(build.VORPS, absent, r), lowest, lowest)
		build.VPANDN(r, absent, r)
		build.VPMAXUD(r, highest, highest)
		build.VPADDD(r, sum, sum)
		build.VPADDD(emit.Apply(build.VPADDD, absent, one), count, count)
		build.VPADDQ(emit.Apply(build.VPMULUDQ, r, r), evenSquares, evenSquares)
		build.VPSRLQ(operand.U8(32), r, r)
		build.VPADDQ(emit.Apply(build.VPMULUDQ, r, r), oddSquares, oddSquares)
		build.ADDQ(stride, at)
		build.CMPQ(at, end)
		build.JL(operand.LabelRef("frames"))

		for k, plane := range planes {
			build.VMOVDQU(held[k], emit.At(plane, i, 4, 0))
		}
		low, high := emit.Apply(build.VPUNPCKLQDQ, oddSquares, evenSquares), emit.Apply(build.VPUNPCKHQDQ, oddSquares, evenSquares)
		for half, lanes := range []operand.U8{0x20, 0x31} {
			ordered, into := build.YMM(), emit.At(squares, i, 8, 32*half)
			build.VPERM2I128(lanes, high, low, ordered)
			build.VMOVDQU(emit.Apply(build.VPADDQ, into, ordered), into)
		}
	})
	emit.Return()
	addUniform()
	build.Generate()
}
