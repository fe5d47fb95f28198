package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

func subtractWide() {
	emit.Function("subtractAVX512",
		"func(v []float32, raw []uint16, base, offset, shift []float32, largest uint32, masked bool) (missing, unusable int)", "is subtract.")
	out, raw, base, offset, shift := emit.Base("v"), emit.Base("raw"), emit.Base("base"), emit.Base("offset"), emit.Base("shift")
	end := emit.Len("v")
	largest, absent := apply(build.VPBROADCASTD, build.Load(build.Param("largest"), build.GP32())), splat(signBit)
	missing, unusable := emit.Zero(), emit.Zero()

	difference := func(x reg.GPVirtual) (r, v reg.VecVirtual) {
		build.PREFETCHT0(emit.At(raw, x, 2, ahead))
		build.PREFETCHT0(emit.At(base, x, 4, ahead))
		build.PREFETCHT0(emit.At(offset, x, 4, ahead))
		r = apply(build.VPMOVZXWD, emit.At(raw, x, 2, 0))
		v = apply(build.VCVTDQ2PS, r)
		build.VSUBPS(emit.At(base, x, 4, 0), v, v)
		build.VSUBPS(emit.At(offset, x, 4, 0), v, v)
		return r, v
	}
	careful := func(label string, shifted bool) {
		build.Label(label)
		allOnes := splat(0xFFFF)
		emit.Loop(label+"Next", end, wideLanes, func(x reg.GPVirtual) {
			r, v := difference(x)
			if shifted {
				build.VSUBPS(emit.At(shift, x, 4, 0), v, v)
			}
			tooLarge := test(build.VPCMPGTD, largest, r)
			countInto(unusable, tooLarge)
			countInto(missing, test(build.VPCMPEQD, allOnes, r))
			gone := test(build.VCMPPS, unordered, v, v)
			build.KORW(tooLarge, gone, gone)
			build.VMOVUPS(apply(build.VBLENDMPS, absent, v, gone), emit.At(out, x, 4, 0))
		})
		build.JMP(operand.LabelRef("done"))
	}
	build.CMPQ(emit.Len("shift"), operand.U8(0))
	build.JNE(operand.LabelRef("withShift"))

	// Most rows have no unusable value. Assume so, and do the row again if one turns up.
	hopeful := func(label string, masked bool) {
		build.Label(label)
		highest := splat(0)
		emit.Loop(label+"Next", end, wideLanes, func(x reg.GPVirtual) {
			r, v := difference(x)
			build.VPMAXUD(r, highest, highest)
			if masked {
				v = apply(build.VBLENDMPS, absent, v, test(build.VCMPPS, unordered, v, v))
			}
			build.VMOVUPS(v, emit.At(out, x, 4, 0))
		})
		tooLarge := test(build.VPCMPGTD, largest, highest)
		build.KORTESTW(tooLarge, tooLarge)
		build.JZ(operand.LabelRef("done"))
		build.JMP(operand.LabelRef("withUnusable"))
	}
	masked := build.Load(build.Param("masked"), build.GP8())
	build.TESTB(masked, masked)
	build.JNZ(operand.LabelRef("withMasked"))
	hopeful("whole", false)
	hopeful("withMasked", true)
	careful("withUnusable", false)
	careful("withShift", true)

	build.Label("done")
	build.Store(missing, build.Return("missing"))
	build.Store(unusable, build.Return("unusable"))
	emit.Return()
}
