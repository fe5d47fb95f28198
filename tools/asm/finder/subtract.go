package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

func subtract() {
	emit.Function("subtractAVX2",
		"func(v []float32, raw []uint16, base, offset, shift []float32, largest uint32, masked bool) (missing, unusable int)", "is subtract.")
	out, raw, base, offset, shift := emit.Base("v"), emit.Base("raw"), emit.Base("base"), emit.Base("offset"), emit.Base("shift")
	end := emit.Len("v")
	largest := emit.SplatRegister(build.Load(build.Param("largest"), build.GP32()))
	allOnes, absent := emit.Splat(0xFFFF), emit.Splat(signBit)
	missing, unusable := emit.Splat(0), emit.Splat(0)

	difference := func(x reg.GPVirtual) (r, v reg.VecVirtual) {
		r, v = build.YMM(), build.YMM()
		build.PREFETCHT0(emit.At(raw, x, 2, ahead))
		build.VPMOVZXWD(emit.At(raw, x, 2, 0), r)
		build.VCVTDQ2PS(r, v)
		build.VSUBPS(emit.At(base, x, 4, 0), v, v)
		build.VSUBPS(emit.At(offset, x, 4, 0), v, v)
		return r, v
	}
	loop := func(label string, shifted bool) {
		emit.Loop(label, end, lanes, func(x reg.GPVirtual) {
			r, v := difference(x)
			if shifted {
				build.VSUBPS(emit.At(shift, x, 4, 0), v, v)
			}
			tooLarge := emit.Apply(build.VPCMPGTD, largest, r)
			build.VPSUBD(tooLarge, unusable, unusable)
			build.VPSUBD(emit.Apply(build.VPCMPEQD, allOnes, r), missing, missing)
			build.VBLENDVPS(emit.Apply(build.VORPS, tooLarge, compare(unordered, v, v)), absent, v, v)
			build.VMOVUPS(v, emit.At(out, x, 4, 0))
		})
	}
	build.CMPQ(emit.Len("shift"), operand.U8(0))
	build.JNE(operand.LabelRef("withShift"))

	// Most rows have no absent pixel. Assume so, and do the row again if one turns up.
	masked := build.Load(build.Param("masked"), build.GP8())
	build.TESTB(masked, masked)
	build.JNZ(operand.LabelRef("withAbsent"))
	highest := emit.Splat(0)
	emit.Loop("hopeful", end, lanes, func(x reg.GPVirtual) {
		r, v := difference(x)
		build.VPMAXUD(r, highest, highest)
		build.VMOVUPS(v, emit.At(out, x, 4, 0))
	})
	build.VPCMPGTD(largest, highest, highest)
	build.VPTEST(highest, highest)
	build.JNZ(operand.LabelRef("withAbsent"))
	none := emit.Zero()
	build.Store(none, build.Return("missing"))
	build.Store(none, build.Return("unusable"))
	emit.Return()

	build.Label("withAbsent")
	loop("careful", false)
	build.JMP(operand.LabelRef("done"))
	build.Label("withShift")
	loop("shifted", true)
	build.Label("done")
	build.Store(sumLanes(missing), build.Return("missing"))
	build.Store(sumLanes(unusable), build.Return("unusable"))
	emit.Return()
}

func subtractFloat() {
	emit.Function("subtractFloatAVX2", "func(v, raw, base, offset []float32) (missing int)", "is subtractFloat.")
	out, raw, base, offset := emit.Base("v"), emit.Base("raw"), emit.Base("base"), emit.Base("offset")
	largest, sign, zero, missing := emit.Splat(math.Float32bits(1e12)), emit.Splat(signBit), emit.Splat(0), emit.Splat(0)
	emit.Loop("next", emit.Len("v"), lanes, func(x reg.GPVirtual) {
		v := emit.Apply(build.VADDPS, emit.At(raw, x, 4, 0), zero)
		absent := compare(notAtMost, emit.Apply(build.VANDNPS, v, sign), largest)
		build.VPSUBD(absent, missing, missing)
		build.VSUBPS(emit.At(base, x, 4, 0), v, v)
		build.VSUBPS(emit.At(offset, x, 4, 0), v, v)
		build.VBLENDVPS(emit.Apply(build.VORPS, absent, compare(unordered, v, v)), sign, v, v)
		build.VMOVUPS(v, emit.At(out, x, 4, 0))
	})
	build.Store(sumLanes(missing), build.Return("missing"))
	emit.Return()
}

func sumLanes(v reg.VecVirtual) reg.Register {
	half, sum := build.XMM(), build.GP64()
	build.VEXTRACTI128(operand.U8(1), v, half)
	build.VPADDD(half, v.AsX(), half)
	build.VPHADDD(half, half, half)
	build.VPHADDD(half, half, half)
	build.VMOVD(half, sum.As32())
	return sum
}
