package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

// The kernels for AVX-512. Their lines of loud marks have a bit for each pixel.

func splatWide(word uint16) vector { return emit.SplatWide(uint32(word) * 0x10001) }

// byteOf returns where the mark of a column lies that is a multiple of 8.
func byteOf(x reg.Register) reg.Register {
	at := build.GP64()
	build.RORXQ(operand.U8(3), x, at)
	return at
}

func deviateWide() {
	emit.Function("deviateAVX512", deviateSignature, "is deviate.")
	distances, loud, keys := emit.Base("distances"), emit.Base("loud"), emit.Base("keys")
	reference, limit, rough, wrap := emit.Base("reference"), emit.Base("limit"), emit.Base("rough"), emit.Param("wrap")
	word := func(name string) vector {
		return emit.ApplyWide(build.VPBROADCASTW, build.Load(build.Param(name), build.GP32()))
	}
	full, fullStaged, top, lowest, nearest := word("full"), word("fullStaged"), splatWide(0x8000), splatWide(0x8001), splatWide(0xFFFF)
	eachRow(2*words, []reg.Register{distances, reference, limit}, []reg.Register{loud}, nextKeys(keys), func(x reg.GPVirtual) {
		build.PREFETCHT0(emit.At(keys, x, 2, ahead))
		key := emit.LoadWide(emit.At(keys, x, 2, 0))
		// A key that equals a full value differs from it by 0.
		d, apart := emit.ApplyWide(build.VPSUBSW, emit.At(reference, x, 2, 0), emit.ApplyWide(build.VPXORD, top, key)), emit.ApplyWide(build.VPXORD, full, key)
		const orThenXor = operand.U8(0x56)
		build.VPTERNLOGD(orThenXor, fullStaged, top, key)
		build.VPMINUW(emit.ApplyWide(build.VPMINUW, key, apart), nearest, nearest)
		build.VPSUBSW(emit.At(rough, wrapped(x, wrap), 2, 0), d, d)
		build.VPMAXSW(lowest, d, d)
		build.KMOVD(emit.Test(build.VPCMPGTW, emit.At(limit, x, 2, 0), emit.ApplyWide(build.VPABSW, d)), emit.At(loud, byteOf(x), 1, marginBytes))
		build.VMOVUPS(d, emit.At(distances, x, 2, 0))
	})
	returnAnyMask(emit.Test(build.VPTESTNMW, nearest, nearest))
}

func returnAnyMask(mask reg.OpmaskVirtual) {
	set := build.GP8()
	build.KORTESTD(mask, mask)
	build.SETNE(set)
	emit.Return(set)
}

func tallyWide() {
	emit.Function("tallyAVX512", tallySignature, "is tally.")
	above, beside, below := threeLines()
	distances, limit := emit.Base("distances"), emit.Base("limit")
	sums, counts, columnSums, columnCounts := emit.Base("sums"), emit.Base("counts"), emit.Base("columnSums"), emit.Base("columnCounts")
	masked, one, inside := splatWide(math.MaxInt16), splatWide(1), splatWide(256)
	eachRow(2*words, []reg.Register{distances, limit, sums, counts}, []reg.Register{above, beside, below}, func() {}, func(x reg.GPVirtual) {
		// The word from a byte before has the pixels' own marks from its bit 8 on.
		at, marks, busy := byteOf(x), build.GP64(), build.GP64()
		build.MOVQ(emit.At(beside, at, 1, marginBytes-1), marks)
		build.LEAQ(emit.At(marks, marks, 1, 0), busy)
		build.ORQ(marks, busy)
		build.SHRQ(operand.U8(1), marks)
		build.ORQ(marks, busy)
		build.SHRQ(operand.U8(8), busy)
		build.ORL(emit.At(above, at, 1, marginBytes), busy.As32())
		build.ORL(emit.At(below, at, 1, marginBytes), busy.As32())
		present, quiet, within := emit.Test(build.VPCMPGTW, emit.At(limit, x, 2, 0), masked), build.K(), build.K()
		build.KMOVD(busy.As32(), quiet)
		build.KANDND(present, quiet, quiet)
		build.KMOVD(emit.At(beside, at, 1, marginBytes), within)
		build.KANDND(present, within, within)

		d, count := build.ZMM(), emit.LoadWide(emit.At(counts, x, 2, 0))
		build.VMOVDQU16_Z(emit.At(distances, x, 2, 0), quiet, d)
		build.VPADDW(inside, count, within, count)
		build.VPADDW(one, count, quiet, count)
		columnCount := emit.LoadWide(emit.At(columnCounts, x, 2, 0))
		build.VPADDW(one, columnCount, quiet, columnCount)
		storeAll(x, []reg.Register{distances, sums, counts, columnSums, columnCounts},
			d, emit.ApplyWide(build.VPADDW, emit.At(sums, x, 2, 0), d), count, emit.ApplyWide(build.VPADDW, emit.At(columnSums, x, 2, 0), d), columnCount)
	})
	emit.Return()
}

func subtractWide() {
	emit.Function("subtractAVX512", subtractSignature, "is subtract.")
	out, raw, mean, shift, wrap := emit.Base("v"), emit.Base("raw"), emit.Base("mean"), emit.Base("shift"), emit.Param("wrap")
	param := func(name string) vector {
		return emit.ApplyWide(build.VPBROADCASTD, build.Load(build.Param(name), build.GP32()))
	}
	absent, highest := param("absent"), emit.SplatWide(0)
	emit.Loop("next", emit.Len("v"), 2*lanes, func(x reg.GPVirtual) {
		build.PREFETCHT0(emit.At(raw, x, 2, ahead))
		build.PREFETCHT0(emit.At(mean, x, 4, ahead))
		r := emit.ApplyWide(build.VPMOVZXWD, emit.At(raw, x, 2, 0))
		build.VPMAXUD(r, highest, highest)
		v := emit.ApplyWide(build.VSUBPS, emit.At(mean, x, 4, 0), emit.ApplyWide(build.VCVTDQ2PS, r))
		build.VSUBPS(emit.At(shift, wrapped(x, wrap), 4, 0), v, v)
		build.VMOVUPS(emit.ApplyWide(build.VBLENDMPS, absent, v, emit.Test(build.VCMPPS, unordered, v, v)), emit.At(out, x, 4, 0))
	})
	const notBelow = operand.U8(5)
	returnAnyMask(emit.Test(build.VPCMPUD, notBelow, param("odd"), highest))
}
