package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

const subtractSignature = "func(v []float32, raw []uint16, base, offset, shift []float32, largest uint32, masked bool) (missing, unusable int)"

func subtract() {
	emit.Function("subtractAVX2", subtractSignature, "is subtract.")
	out, raw, base, offset, shift := emit.Base("v"), emit.Base("raw"), emit.Base("base"), emit.Base("offset"), emit.Base("shift")
	end := emit.Len("v")
	largest := emit.SplatParam("largest")
	allOnes, absent := emit.Splat(0xFFFF), emit.Splat(signBit)
	missing, unusable := emit.Splat(0), emit.Splat(0)

	difference := func(x reg.GPVirtual) (r, v reg.VecVirtual) {
		build.PREFETCHT0(emit.At(raw, x, 2, ahead))
		r = emit.Apply(build.VPMOVZXWD, emit.At(raw, x, 2, 0))
		v = emit.Apply(build.VCVTDQ2PS, r)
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
			build.VBLENDVPS(emit.Apply(build.VORPS, tooLarge, emit.Compare(v, unordered, v)), absent, v, v)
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
	emit.Return(none, none)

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
		absent := emit.Compare(emit.Apply(build.VANDNPS, v, sign), notAtMost, largest)
		build.VPSUBD(absent, missing, missing)
		build.VSUBPS(emit.At(base, x, 4, 0), v, v)
		build.VSUBPS(emit.At(offset, x, 4, 0), v, v)
		build.VBLENDVPS(emit.Apply(build.VORPS, absent, emit.Compare(v, unordered, v)), sign, v, v)
		build.VMOVUPS(v, emit.At(out, x, 4, 0))
	})
	emit.Return(sumLanes(missing))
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

func subtractWide() {
	emit.Function("subtractAVX512", subtractSignature, "is subtract.")
	out, raw, base, offset, shift := emit.Base("v"), emit.Base("raw"), emit.Base("base"), emit.Base("offset"), emit.Base("shift")
	end := emit.Len("v")
	largest, absent := emit.ApplyWide(build.VPBROADCASTD, build.Load(build.Param("largest"), build.GP32())), emit.SplatWide(signBit)
	missing, unusable := emit.Zero(), emit.Zero()

	difference := func(x reg.GPVirtual) (r, v reg.VecVirtual) {
		build.PREFETCHT0(emit.At(raw, x, 2, ahead))
		build.PREFETCHT0(emit.At(base, x, 4, ahead))
		build.PREFETCHT0(emit.At(offset, x, 4, ahead))
		r = emit.ApplyWide(build.VPMOVZXWD, emit.At(raw, x, 2, 0))
		v = emit.ApplyWide(build.VCVTDQ2PS, r)
		build.VSUBPS(emit.At(base, x, 4, 0), v, v)
		build.VSUBPS(emit.At(offset, x, 4, 0), v, v)
		return r, v
	}
	careful := func(label string, shifted bool) {
		build.Label(label)
		allOnes := emit.SplatWide(0xFFFF)
		emit.Loop(label+"Next", end, wideLanes, func(x reg.GPVirtual) {
			r, v := difference(x)
			if shifted {
				build.VSUBPS(emit.At(shift, x, 4, 0), v, v)
			}
			tooLarge := emit.Test(build.VPCMPGTD, largest, r)
			countInto(unusable, tooLarge)
			countInto(missing, emit.Test(build.VPCMPEQD, allOnes, r))
			gone := emit.Test(build.VCMPPS, unordered, v, v)
			build.KORW(tooLarge, gone, gone)
			build.VMOVUPS(emit.ApplyWide(build.VBLENDMPS, absent, v, gone), emit.At(out, x, 4, 0))
		})
		build.JMP(operand.LabelRef("done"))
	}
	build.CMPQ(emit.Len("shift"), operand.U8(0))
	build.JNE(operand.LabelRef("withShift"))

	// Most rows have no unusable value. Assume so, and do the row again if one turns up.
	hopeful := func(label string, masked bool) {
		build.Label(label)
		highest := emit.SplatWide(0)
		emit.Loop(label+"Next", end, wideLanes, func(x reg.GPVirtual) {
			r, v := difference(x)
			build.VPMAXUD(r, highest, highest)
			if masked {
				v = emit.ApplyWide(build.VBLENDMPS, absent, v, emit.Test(build.VCMPPS, unordered, v, v))
			}
			build.VMOVUPS(v, emit.At(out, x, 4, 0))
		})
		tooLarge := emit.Test(build.VPCMPGTD, largest, highest)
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
	emit.Return(missing, unusable)
}
