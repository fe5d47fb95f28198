// Command hist generates the AVX2 kernels of package hist. Their plain Go twins
// in that package define what they compute.
package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

// Predicates of VCMPPS and VCMPPD. Only the negated ones hold for NaN.
const (
	less      = operand.U8(1)
	notLess   = operand.U8(5)
	notAtMost = operand.U8(6)
)

func main() { emit.Generate(trackers, locate, prefetch) }

func trackers() {
	track("trackUint16AVX2", "uint16", func() func(raw, i reg.Register) reg.VecVirtual {
		largest := emit.SplatParam("largest")
		return func(raw, i reg.Register) reg.VecVirtual {
			r := emit.Apply(build.VPMOVZXWD, emit.At(raw, i, 2, 0))
			absent := emit.Apply(build.VPCMPGTD, largest, r)
			build.VCVTDQ2PS(r, r)
			return emit.Apply(build.VORPS, absent, r) // all ones is a NaN
		}
	})
	track("trackFloat32AVX2", "float32", func() func(raw, i reg.Register) reg.VecVirtual {
		largest, sign := emit.Splat(math.Float32bits(1e12)), emit.Splat(1<<31)
		return func(raw, i reg.Register) reg.VecVirtual {
			r := emit.Load(emit.At(raw, i, 4, 0))
			absent := emit.Compare(emit.Apply(build.VANDNPS, r, sign), notAtMost, largest)
			return emit.Apply(build.VORPS, absent, r)
		}
	})
}

func track(name, rawType string, newLoader func() func(raw, i reg.Register) reg.VecVirtual) {
	emit.Function(name, "func(values []float32, raw []"+rawType+", base, offset, gate []float32, weight float32, largest uint32)",
		"is track for a positive multiple of 8 values.")
	values, raw, base, offsets, gate := emit.Base("values"), emit.Base("raw"), emit.Base("base"), emit.Base("offset"), emit.Base("gate")
	weight, sign, load := build.YMM(), emit.Splat(1<<31), newLoader()
	build.VBROADCASTSS(emit.Address("weight"), weight)
	emit.Loop("next", emit.Len("values"), 8, func(i reg.GPVirtual) {
		offset, near := emit.Load(emit.At(offsets, i, 4, 0)), build.YMM()
		v := emit.Apply(build.VSUBPS, offset, emit.Apply(build.VSUBPS, emit.At(base, i, 4, 0), load(raw, i)))
		build.VMOVUPS(v, emit.At(values, i, 4, 0))
		build.VCMPPS(less, emit.At(gate, i, 4, 0), emit.Apply(build.VANDNPS, v, sign), near)
		build.VMOVUPS(emit.Apply(build.VADDPS, offset, emit.Apply(build.VANDPS, near, emit.Apply(build.VMULPS, weight, v))), emit.At(offsets, i, 4, 0))
	})
	emit.Return()
}

func locate() {
	emit.Function("locateAVX2", "func(bins []int32, values []float32, lo, width, scale, count float64, lo32, hi32 float32, last uint32)",
		"is locate for a positive multiple of 8 values.")
	bins, values := emit.Base("bins"), emit.Base("values")
	double := func(name string) reg.VecVirtual { return emit.Apply(build.VBROADCASTSD, emit.Address(name)) }
	lo, width, scale, count := double("lo"), double("width"), double("scale"), double("count")
	lo32, hi32, last := build.YMM(), build.YMM(), emit.SplatParam("last")
	build.VBROADCASTSS(emit.Address("lo32"), lo32)
	build.VBROADCASTSS(emit.Address("hi32"), hi32)
	// Adding this rounds to a whole number, and leaves that in the low 32 bits.
	rounder := emit.Apply(build.VCVTPS2PD, emit.Splat(math.Float32bits(0x1.8p52)).AsX())
	fourBins := func(from operand.Mem) reg.VecVirtual {
		v := emit.Apply(build.VCVTPS2PD, from)
		rounded := emit.Apply(build.VADDPD, rounder, emit.Apply(build.VMULPD, scale, emit.Apply(build.VSUBPD, lo, v)))
		nearest := emit.Apply(build.VSUBPD, rounder, rounded)
		edge := emit.Apply(build.VADDPD, lo, emit.Apply(build.VDIVPD, count, emit.Apply(build.VMULPD, width, nearest)))
		return emit.Apply(build.VPADDD, rounded, emit.Apply(build.VCMPPD, less, edge, v))
	}
	emit.Loop("next", emit.Len("values"), 8, func(i reg.GPVirtual) {
		const evenLanes, inOrder = operand.U8(0b10_00_10_00), operand.U8(0b11_01_10_00)
		first, second := fourBins(emit.At(values, i, 4, 0)), fourBins(emit.At(values, i, 4, 16))
		bin := emit.Apply(build.VPERMQ, inOrder, emit.Apply(build.VSHUFPS, evenLanes, second, first))
		v := emit.Load(emit.At(values, i, 4, 0))
		outside := emit.Apply(build.VORPS, emit.Compare(v, less, lo32), emit.Compare(v, notLess, hi32))
		build.VMOVUPS(emit.Apply(build.VORPS, outside, emit.Apply(build.VPMINSD, last, bin)), emit.At(bins, i, 4, 0))
	})
	emit.Return()
}

func prefetch() {
	emit.Function("prefetchAVX2", "func(memory []byte)", "starts loading memory into the cache.")
	memory := emit.Base("memory")
	emit.Loop("next", emit.Len("memory"), 64, func(i reg.GPVirtual) { build.PREFETCHT0(emit.At(memory, i, 1, 0)) })
	build.RET()
}
