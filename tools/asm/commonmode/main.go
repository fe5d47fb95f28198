// Command commonmode generates the AVX2 kernels of internal/kernel/commonmode.
package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

func main() { emit.Generate(quantise, countBelow, selectKey) }

func quantise() {
	emit.Function("quantiseAVX2", "func(keys []int16, values []float32)", "is quantise for a positive multiple of 8 values.")
	keys, values := emit.Base("keys"), emit.Base("values")
	scale, lo, hi := emit.Splat(math.Float32bits(4)), emit.Splat(math.Float32bits(-32766)), emit.Splat(math.Float32bits(32766))
	absent, absentKey := emit.Splat(1<<31), emit.Splat(math.MaxInt16)
	emit.Loop("next", emit.Len("values"), 8, func(i reg.GPVirtual) {
		v := emit.Load(emit.At(values, i, 4, 0))
		key := emit.Apply(build.VMINPS, hi, emit.Apply(build.VMAXPS, lo, emit.Apply(build.VMULPS, scale, v)))
		build.VCVTPS2DQ(key, key)
		build.VBLENDVPS(emit.Apply(build.VPCMPEQD, absent, v), absentKey, key, key)
		upper := build.XMM()
		build.VEXTRACTI128(operand.U8(1), key, upper)
		build.VPACKSSDW(upper, key.AsX(), upper)
		build.VMOVDQU(upper, emit.At(keys, i, 2, 0))
	})
	emit.Return()
}

func countBelow() {
	emit.Function("countBelowAVX2", "func(keys []int16, limit int32) int", "is countBelow for a positive multiple of 16 keys.")
	keys, limit, count := emit.Base("keys"), build.YMM(), emit.Zero()
	build.VMOVD(build.Load(build.Param("limit"), build.GP32()), limit.AsX())
	build.VPBROADCASTW(limit.AsX(), limit)
	emit.Loop("next", emit.Len("keys"), 16, func(i reg.GPVirtual) {
		bits := build.GP64()
		build.VPMOVMSKB(emit.Apply(build.VPCMPGTW, emit.At(keys, i, 2, 0), limit), bits.As32())
		build.POPCNTL(bits.As32(), bits.As32())
		build.ADDQ(bits, count)
	})
	build.SHRQ(operand.U8(1), count) // two bits for each key
	emit.Return(count)
}

// selectKey finds the key's bits from the highest on, without a branch that depends on them.
func selectKey() {
	emit.Function("selectKeyAVX2", "func(keys []int16, rank int) int", "is selectKey for a positive multiple of 16 keys.")
	keys, end, rank, key, bit := emit.Base("keys"), emit.Len("keys"), emit.Param("rank"), build.GP64(), build.GP64()
	build.ADDQ(rank, rank) // two bits for each key
	build.MOVQ(operand.I32(math.MinInt16), key)
	build.MOVQ(operand.U32(1<<15), bit)
	build.Label("bit")
	trial, limit, count := build.GP64(), build.YMM(), emit.Zero()
	build.LEAQ(emit.At(key, bit, 1, 0), trial)
	build.VMOVD(trial.As32(), limit.AsX())
	build.VPBROADCASTW(limit.AsX(), limit)
	emit.Loop("next", end, 16, func(i reg.GPVirtual) {
		bits := build.GP64()
		build.VPMOVMSKB(emit.Apply(build.VPCMPGTW, emit.At(keys, i, 2, 0), limit), bits.As32())
		build.POPCNTL(bits.As32(), bits.As32())
		build.ADDQ(bits, count)
	})
	build.CMPQ(count, rank)
	build.CMOVQLE(trial, key)
	build.SHRQ(operand.U8(1), bit)
	build.JNZ(operand.LabelRef("bit"))
	emit.Return(key)
}
