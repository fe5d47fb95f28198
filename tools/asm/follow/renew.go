package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

// The fields of a block of pixels, as in internal/kernel/follow/pixel.go.
const (
	level = iota
	slope
	p11
	p12
	p22
	variance
	excess
	flags
	fields
)

// Predicates of VCMPPS, which are false for NaN.
const (
	atMost  = operand.U8(2)
	atLeast = operand.U8(13)
	greater = operand.U8(14)
)

type vector = reg.VecVirtual

var constants = map[uint32]operand.Mem{}

// constant keeps a vector in memory, for lack of registers.
func constant(bits uint32) operand.Mem {
	if _, known := constants[bits]; !known {
		constants[bits] = build.GLOBL(fmt.Sprintf("all%08X", bits), build.RODATA|build.NOPTR)
		for lane := range lanes {
			build.DATA(4*lane, operand.U32(bits))
		}
	}
	return constants[bits]
}

func number(value float32) operand.Mem { return constant(math.Float32bits(value)) }

func add(a vector, b operand.Op) vector { return emit.Apply(build.VADDPS, b, a) }
func sub(a vector, b operand.Op) vector { return emit.Apply(build.VSUBPS, b, a) }
func mul(a vector, b operand.Op) vector { return emit.Apply(build.VMULPS, b, a) }
func div(a vector, b operand.Op) vector { return emit.Apply(build.VDIVPS, b, a) }
func toFloat(a vector) vector           { return emit.Apply(build.VCVTDQ2PS, a) }

// renew repeats the constants of renew.go and watch.go.
func renew() {
	emit.Function("renewAVX2", "func(left []byte, pixels []float32, sums, counts, limit, reference, fraction []int16, mean, gauges, residuals []float32, stride int, agility float32)",
		"is a renewKernel.")
	left, pixels, sums, counts, limit := emit.Base("left"), emit.Base("pixels"), emit.Base("sums"), emit.Base("counts"), emit.Base("limit")
	reference, mean, gauges, residuals := emit.Base("reference"), emit.Base("mean"), emit.Base("gauges"), emit.Base("residuals")
	fractions, half, shiftScale, agility := emit.Base("fraction"), number(0.5), number(256), emit.Apply(build.VBROADCASTSS, emit.Address("agility"))
	zero, one, quarter, three, four, six := number(0), number(1), number(0.25), number(3), number(4), number(6)
	epoch, fourEpochs, surprise, slopeKept, highest := number(64), number(256), number(16), number(1-1.0/48), number(0xFFFE)
	leastExcess, lastingBound, lowByte, keyOfZero, masked := number(0.6), number(0.6), constant(0xFF), constant(0x8000), constant(math.MaxInt16)

	emit.Loop("next", emit.Len("sums"), lanes, func(x reg.GPVirtual) {
		field := func(i int) operand.Mem { return operand.Mem{Base: pixels, Disp: 4 * lanes * i} }
		word := func(line, at reg.Register, offset int) vector {
			return emit.Apply(build.VPMOVSXWD, emit.At(line, at, 2, 2*offset))
		}
		insideOf := func(counts vector) vector { return emit.Apply(build.VPSRLD, operand.U8(8), counts) }
		for line := 0; line < 4*lanes*fields; line += 64 {
			build.PREFETCHT0(operand.Mem{Base: pixels, Disp: 2*ahead + line})
		}
		usual := emit.Apply(build.VPCMPEQD, zero, emit.Load(field(flags)))
		require := func(mask vector) { build.VANDPS(mask, usual, usual) }
		refuse := func(mask vector) { build.VANDNPS(usual, mask, usual) }

		inside, at := emit.Load(zero), build.GP64()
		neighbour := func(at reg.Register, offset int) {
			build.VPADDD(insideOf(word(counts, at, offset)), inside, inside)
			refuse(emit.Apply(build.VPCMPEQD, masked, word(limit, at, offset)))
		}
		neighbour(x, -1)
		neighbour(x, 1)
		for _, step := range []func(operand.Op, operand.Op){build.SUBQ, build.ADDQ} {
			build.MOVQ(x, at)
			step(emit.Address("stride"), at)
			neighbour(at, 0)
		}
		around, own := mul(sub(emit.Load(fourEpochs), toFloat(inside)), quarter), word(counts, x, 0)
		ownInside, quiet := toFloat(insideOf(own)), toFloat(emit.Apply(build.VANDPS, lowByte, own))
		require(emit.Compare(ownInside, greater, number(32)))
		require(emit.Compare(quiet, atLeast, three))
		now := sub(sub(emit.Load(epoch), ownInside), around)
		newExcess := add(mul(sub(now, field(excess)), number(0.125)), field(excess))
		standsOut := func(by vector, bound operand.Mem) {
			refuse(emit.Apply(build.VANDPS, emit.Compare(by, greater, zero), emit.Compare(mul(by, by), greater, mul(around, bound))))
		}
		standsOut(sub(now, four), six)
		standsOut(sub(newExcess, leastExcess), lastingBound)

		oldReference := word(reference, x, 0)
		fraction := sub(emit.Load(field(level)), toFloat(emit.Apply(build.VPADDD, keyOfZero, oldReference)))
		off, doubt := sub(sub(div(toFloat(word(sums, x, 0)), quiet), fraction), emit.At(residuals, x, 4, 0)), div(emit.Load(one), quiet)
		both := add(doubt, field(p11))
		require(emit.Compare(mul(off, off), atMost, mul(mul(both, surprise), field(variance))))
		inverse := div(emit.Load(one), both)
		levelGain, slopeGain := mul(inverse, field(p11)), mul(inverse, field(p12))
		newSlope := mul(add(mul(slopeGain, off), field(slope)), slopeKept)
		newLevel := add(add(add(mul(levelGain, off), field(level)), newSlope), emit.At(gauges, x, 4, 0))
		require(emit.Compare(newLevel, atLeast, zero))
		require(emit.Compare(newLevel, atMost, highest))

		store := func(v vector, to operand.Mem) {
			old := emit.Load(to)
			build.VBLENDVPS(usual, v, old, old)
			build.VMOVUPS(old, to)
		}
		store(newExcess, field(excess))
		store(newSlope, field(slope))
		store(newLevel, field(level))
		store(newLevel, emit.At(mean, x, 4, 0))
		next12, next22 := mul(slopeGain, doubt), sub(emit.Load(field(p22)), mul(slopeGain, field(p12)))
		new12 := add(next12, next22)
		store(add(add(mul(levelGain, doubt), next12), new12), field(p11))
		store(new12, field(p12))
		store(add(next22, agility), field(p22))

		storeWords := func(v vector, line reg.Register) {
			old, upper := word(line, x, 0), build.XMM()
			build.VBLENDVPS(usual, v, old, old)
			build.VEXTRACTI128(operand.U8(1), old, upper)
			build.VPACKSSDW(upper, old.AsX(), upper)
			build.VMOVDQU(upper, emit.At(line, x, 2, 0))
		}
		whole, bits := emit.Apply(build.VCVTTPS2DQ, add(newLevel, half)), build.GP32()
		storeWords(emit.Apply(build.VPSUBD, keyOfZero, whole), reference)
		storeWords(emit.Apply(build.VCVTTPS2DQ, mul(sub(newLevel, toFloat(whole)), shiftScale)), fractions)
		build.VMOVMSKPS(usual, bits)
		build.NOTL(bits)
		build.MOVB(bits.As8(), operand.Mem{Base: left})
		build.INCQ(left)
		build.ADDQ(operand.U32(4*lanes*fields), pixels)
	})
	emit.Return()
}
