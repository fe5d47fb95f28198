package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

// As in pedestal/stages_sums.go.
const (
	gainShift  = 14
	countShift = 39
)

// addUniform emits the kernel that sums a JUNGFRAU's darks.
func addUniform() {
	emit.Function("addUniformAVX2", "func(words []uint64, raw []uint16, stride int) int", "is a uniformAdder.")
	words, raw, stride := emit.Base("words"), emit.Base("raw"), build.Load(build.Param("stride"), build.GP64())
	allOnes, gainBits, one := emit.Splat(0xFFFFFFFF), emit.Splat(0xC000C000), build.YMM()
	build.VPSRLQ(operand.U8(63), allOnes, one)
	build.VPSLLQ(operand.U8(countShift), one, one)

	var done reg.GPVirtual
	emit.Loop("next", emit.Len("raw"), 8, func(i reg.GPVirtual) {
		done = i
		r, odd, absent, at := build.XMM(), build.XMM(), build.XMM(), build.GP64()
		build.VMOVDQU(emit.At(raw, i, 2, 0), r)
		build.VPBROADCASTW(r, odd)
		build.VPXOR(r, odd, odd)
		build.VPCMPEQW(allOnes.AsX(), r, absent)
		build.VPOR(absent, odd, odd)
		build.VPTEST(gainBits.AsX(), odd)
		build.JNZ(operand.LabelRef("stop"))

		build.MOVWQZX(emit.At(raw, i, 2, 0), at)
		build.SHRQ(operand.U8(gainShift), at)
		build.IMULQ(stride, at)
		build.ADDQ(i, at)
		build.VPANDN(r, gainBits.AsX(), r)
		for half := range 2 {
			if half == 1 {
				build.VPSRLDQ(operand.U8(8), r, r)
			}
			wide, sums := build.YMM(), emit.At(words, at, 8, 32*half)
			build.VPMOVZXWQ(r, wide)
			build.VPOR(one, wide, wide)
			build.VMOVDQU(emit.Apply(build.VPADDQ, sums, wide), sums)
		}
	})
	build.Label("stop")
	build.Store(done, build.ReturnIndex(0))
	emit.Return()
}
