// Command fit generates the AVX2 kernels of package fit.
package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

// These are the constants of package fit.
const (
	lanes       = 4
	reach       = 20
	rounder     = 3 << 51
	expTerms    = 12
	tailTerms   = 18
	columnCount = 12
)

func main() { emit.Generate(bell, step, mix, extent, dots, triangle) }

func spread(from operand.Op) reg.VecVirtual { return emit.Apply(build.VBROADCASTSD, from) }
func parameter(name string) reg.VecVirtual  { return spread(emit.Address(name)) }

func constant(value float64) reg.VecVirtual {
	r, v := build.GP64(), build.XMM()
	build.MOVQ(operand.U64(math.Float64bits(value)), r)
	build.VMOVQ(r, v)
	return spread(v)
}

func at(base, i reg.Register) operand.Mem { return emit.At(base, i, 8, 0) }

func horner(terms reg.Register, count int, x reg.VecVirtual) reg.VecVirtual {
	term := func(k int) reg.VecVirtual { return spread(operand.Mem{Base: terms, Disp: 8 * k}) }
	sums, square := [2]reg.VecVirtual{term(0), term(1)}, emit.Apply(build.VMULPD, x, x)
	for k := 2; k < count; k++ {
		build.VFMADD213PD(term(k), square, sums[k%2])
	}
	build.VFMADD213PD(sums[1], x, sums[0])
	return sums[0]
}

func bell() {
	emit.Function("bellAVX2", fmt.Sprintf("func(gauss, gz, gzz, x []float64, mu, scale, slope float64, terms *[%d]float64)", expTerms), "is bellGo.")
	gauss, gz, gzz, x := emit.Base("gauss"), emit.Base("gz"), emit.Base("gzz"), emit.Base("x")
	terms, mu, scale := emit.Param("terms"), parameter("mu"), parameter("scale")
	slope := parameter("slope")
	high, low, minusHalf := constant(reach), constant(-reach), constant(-0.5)
	log2e, minusLn2, round := constant(math.Log2E), constant(-math.Ln2), constant(rounder)
	emit.Loop("next", emit.Len("gauss"), lanes, func(i reg.GPVirtual) {
		z := emit.Apply(build.VMULPD, scale, emit.Apply(build.VSUBPD, mu, emit.Load(at(x, i))))
		build.VMINPD(z, high, z)
		build.VMAXPD(z, low, z)
		power, twos := emit.Apply(build.VMULPD, minusHalf, emit.Apply(build.VMULPD, z, z)), emit.Apply(build.VMOVAPD, round)
		build.VFMADD231PD(log2e, power, twos)
		build.VFMADD231PD(minusLn2, emit.Apply(build.VSUBPD, round, twos), power)
		build.VPSLLQ(operand.U8(52), twos, twos)
		value := emit.Apply(build.VPADDQ, twos, horner(terms, expTerms, power))
		build.VMOVUPD(value, at(gauss, i))
		build.VMULPD(slope, value, value)
		for _, out := range []reg.Register{gz, gzz} {
			build.VMULPD(z, value, value)
			build.VMOVUPD(value, at(out, i))
		}
	})
	emit.Return()
}

func step() {
	emit.Function("stepAVX2", fmt.Sprintf("func(f, fz, gauss, x []float64, mu, scale float64, terms *[%d]float64)", tailTerms), "is stepGo.")
	f, fz, gauss, x := emit.Base("f"), emit.Base("fz"), emit.Base("gauss"), emit.Base("x")
	terms, mu, scale := emit.Param("terms"), parameter("mu"), parameter("scale")
	high, one, four, sign := constant(reach), constant(1), constant(4), constant(math.Copysign(0, -1))
	emit.Loop("next", emit.Len("f"), lanes, func(i reg.GPVirtual) {
		z := emit.Apply(build.VMULPD, scale, emit.Apply(build.VSUBPD, mu, emit.Load(at(x, i))))
		distance := emit.Apply(build.VMINPD, emit.Apply(build.VANDNPD, z, sign), high)
		inverse := emit.Apply(build.VDIVPD, emit.Apply(build.VADDPD, four, distance), one)
		tail := horner(terms, tailTerms, emit.Apply(build.VMULPD, inverse, emit.Apply(build.VSUBPD, four, distance)))
		build.VMULPD(inverse, tail, tail)
		build.VMULPD(at(gauss, i), tail, tail)
		build.VBLENDVPD(z, emit.Apply(build.VSUBPD, tail, one), tail, tail)
		build.VMOVUPD(tail, at(f, i))
		build.VMOVUPD(emit.Apply(build.VMULPD, z, tail), at(fz, i))
	})
	emit.Return()
}

func mix() {
	emit.Function("mixAVX2", "func(out, u, v []float64, a, b float64)", "is mixGo.")
	out, u, v, a, b := emit.Base("out"), emit.Base("u"), emit.Base("v"), parameter("a"), parameter("b")
	emit.Loop("next", emit.Len("out"), lanes, func(i reg.GPVirtual) {
		sum := emit.Apply(build.VMULPD, at(u, i), a)
		build.VFMADD231PD(at(v, i), b, sum)
		build.VMOVUPD(sum, at(out, i))
	})
	emit.Return()
}

func extent() {
	emit.Function("extentAVX2", "func(out *[2][4]float64, v []float64)", "is extentGo.")
	v := emit.Base("v")
	lowest, highest := emit.Load(operand.Mem{Base: v}), emit.Load(operand.Mem{Base: v})
	emit.Loop("next", emit.Len("v"), lanes, func(i reg.GPVirtual) {
		value := emit.Load(at(v, i))
		build.VMINPD(lowest, value, lowest)
		build.VMAXPD(highest, value, highest)
	})
	out := emit.Param("out")
	build.VMOVUPD(lowest, operand.Mem{Base: out})
	build.VMOVUPD(highest, operand.Mem{Base: out, Disp: 8 * lanes})
	emit.Return()
}

// block returns the addresses of four vectors that lie in a row.
func block(length reg.Register) [4]reg.Register {
	vectors := [4]reg.Register{emit.Base("block")}
	for k := 1; k < len(vectors); k++ {
		vectors[k] = build.GP64()
		build.LEAQ(at(vectors[k-1], length), vectors[k])
	}
	return vectors
}

func zeros(count int) []reg.VecVirtual {
	sums := make([]reg.VecVirtual, count)
	for k := range sums {
		sums[k] = build.YMM()
		build.VXORPD(sums[k], sums[k], sums[k])
	}
	return sums
}

// total stores four numbers: the sum of each vector's lanes, and then the last one again.
func total(sums []reg.VecVirtual, to operand.Mem) {
	sum := func(k int) reg.VecVirtual { return sums[min(k, len(sums)-1)] }
	first, second, lows := build.YMM(), build.YMM(), build.YMM()
	build.VHADDPD(sum(1), sum(0), first)
	build.VHADDPD(sum(3), sum(2), second)
	build.VPERM2F128(operand.U8(0x20), second, first, lows)
	build.VPERM2F128(operand.U8(0x31), second, first, first)
	build.VMOVUPD(emit.Apply(build.VADDPD, first, lows), to)
}

func dots() {
	emit.Function("dotsAVX2", "func(out *[4]float64, w, a, block []float64)", "is dotsGo.")
	w, a, length := emit.Base("w"), emit.Base("a"), emit.Len("w")
	vectors, sums := block(length), zeros(4)
	emit.Loop("next", length, lanes, func(i reg.GPVirtual) {
		weighted := emit.Apply(build.VMULPD, at(a, i), emit.Load(at(w, i)))
		for k, sum := range sums {
			build.VFMADD231PD(at(vectors[k], i), weighted, sum)
		}
	})
	total(sums, operand.Mem{Base: emit.Param("out")})
	emit.Return()
}

func triangle() {
	emit.Function("triangleAVX2", "func(out, w, block []float64)", "is triangleGo.")
	out, w, length := emit.Base("out"), emit.Base("w"), emit.Len("w")
	vectors, rows := block(length), [][]reg.VecVirtual{zeros(1), zeros(2), zeros(3), zeros(4)}
	emit.Loop("next", length, lanes, func(i reg.GPVirtual) {
		var values [4]reg.VecVirtual
		for k, row := range rows {
			values[k] = emit.Load(at(vectors[k], i))
			weighted := emit.Apply(build.VMULPD, at(w, i), values[k])
			for j, sum := range row {
				build.VFMADD231PD(values[j], weighted, sum)
			}
		}
	})
	for k, row := range rows {
		total(row, operand.Mem{Base: out, Disp: 8 * columnCount * k})
	}
	emit.Return()
}
