// Command pedestal generates the AVX2 kernel of package pedestal.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

func main() {
	build.ConstraintExpr("amd64,!noasm")
	emit.Function("accumulateAVX2", "func(raw []uint16, count, sum, lowest, highest []uint32, squares []uint64, largest uint32)",
		"is accumulate for a positive multiple of 8 values.")
	raw, count, sum := emit.Base("raw"), emit.Base("count"), emit.Base("sum")
	lowest, highest, squares := emit.Base("lowest"), emit.Base("highest"), emit.Base("squares")
	largest, one := emit.SplatRegister(build.Load(build.Param("largest"), build.GP32())), emit.Splat(1)
	fold := func(instruction func(...operand.Op), into operand.Mem, v reg.VecVirtual) {
		build.VMOVDQU(emit.Apply(instruction, into, v), into)
	}

	emit.Loop("next", emit.Len("raw"), 8, func(i reg.GPVirtual) {
		r, wide := build.YMM(), build.YMM()
		build.VPMOVZXWD(emit.At(raw, i, 2, 0), r)
		absent := emit.Apply(build.VPCMPGTD, largest, r)
		fold(build.VPMINUD, emit.At(lowest, i, 4, 0), emit.Apply(build.VORPS, absent, r))
		build.VPANDN(r, absent, r)
		fold(build.VPMAXUD, emit.At(highest, i, 4, 0), r)
		fold(build.VPADDD, emit.At(sum, i, 4, 0), r)
		fold(build.VPADDD, emit.At(count, i, 4, 0), emit.Apply(build.VPADDD, absent, one))
		for half := range 2 {
			if half == 1 {
				build.VEXTRACTI128(operand.U8(1), r, r.AsX())
			}
			build.VPMOVZXDQ(r.AsX(), wide)
			fold(build.VPADDQ, emit.At(squares, i, 8, 32*half), emit.Apply(build.VPMULUDQ, wide, wide))
		}
	})
	emit.Return()
	build.Generate()
}
