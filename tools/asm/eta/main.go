// Command eta generates the AVX2 kernels of package eta. Each repeats, operation
// for operation, the plain function that its comment names.
package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

// These equal the constants of package eta.
const (
	columnBytes = 4 * 256
	signBit     = 1 << 31
	rankSteps   = 2048
	gridSteps   = 64
)

// Predicates of VCMPPS, all false for NaN.
const (
	equal   = operand.U8(0x00)
	less    = operand.U8(0x11)
	atMost  = operand.U8(0x12)
	atLeast = operand.U8(0x1D)
)

type vector = reg.VecVirtual

func main() {
	emit.Generate(transpose, edges, findValue, sum, gains, dither, matched, bestBlock, classics, mark, count, rank, condition, bins)
}

func constant(v float32) vector { return emit.Splat(math.Float32bits(v)) }

func splatFloat(param string) vector {
	return emit.Apply(build.VBROADCASTSS, build.Load(build.Param(param), build.XMM()))
}

func at(column, i reg.Register) operand.Mem { return emit.At(column, i, 4, 0) }
func cellAt(cells, i reg.Register, cell int) operand.Mem {
	return emit.At(cells, i, 4, cell*columnBytes)
}

func add(a vector, b operand.Op) vector { return emit.Apply(build.VADDPS, b, a) }
func sub(a vector, b operand.Op) vector { return emit.Apply(build.VSUBPS, b, a) }
func mul(a vector, b operand.Op) vector { return emit.Apply(build.VMULPS, b, a) }
func and(a vector, b operand.Op) vector { return emit.Apply(build.VANDPS, b, a) }

// eachVector ends the function with a loop over its n clusters.
func eachVector(body func(i reg.GPVirtual)) {
	emit.Loop("next", emit.Param("n"), 8, body)
	emit.Return()
}

func transpose() {
	const recordBytes = 40
	emit.Function("transposeAVX2", "func(records *byte, centre *uint32, cells *float32, integers uint32, n int)",
		"is loadAs for a multiple of 8 records of 3x3. integers is all ones for int32, and 0 for float32.")
	records, centre, cells, integers := emit.Param("records"), emit.Param("centre"), emit.Param("cells"), emit.SplatParam("integers")
	eachVector(func(i reg.GPVirtual) {
		// Ten words take three squares of four, of which the last overlaps.
		for _, square := range []struct{ first, skip int }{{0, 0}, {4, 0}, {6, 2}} {
			var rows [4]vector
			for k := range rows {
				rows[k] = build.YMM()
				build.VBROADCASTF128(operand.Mem{Base: records, Disp: k*recordBytes + 4*square.first}, rows[k])
				build.VINSERTF128(operand.U8(1), operand.Mem{Base: records, Disp: (k+4)*recordBytes + 4*square.first}, rows[k], rows[k])
			}
			for half, interleave := range []func(...operand.Op){build.VUNPCKLPS, build.VUNPCKHPS} {
				if 2*half < square.skip {
					continue
				}
				upper, lower := emit.Apply(interleave, rows[1], rows[0]), emit.Apply(interleave, rows[3], rows[2])
				for k, pick := range []func(...operand.Op){build.VUNPCKLPD, build.VUNPCKHPD} {
					word, v := square.first+2*half+k, emit.Apply(pick, lower, upper)
					if word == 0 {
						build.VMOVUPS(v, at(centre, i))
						continue
					}
					build.VBLENDVPS(integers, emit.Apply(build.VCVTDQ2PS, v), v, v)
					build.VMOVUPS(v, cellAt(cells, i, word-1))
				}
			}
		}
		build.ADDQ(operand.U32(8*recordBytes), records)
	})
}

func edges() {
	emit.Function("edgesAVX2", "func(centre *uint32, onEdge *uint64, last uint32, n int)", "is edgesPlain.")
	centre, onEdge, last, zero := emit.Param("centre"), emit.Param("onEdge"), emit.SplatParam("last"), emit.Splat(0)
	eachVector(func(i reg.GPVirtual) {
		xy, bits := emit.Load(at(centre, i)), build.GP32()
		atEnd := emit.Apply(build.VPCMPEQW, xy, emit.Apply(build.VPMAXUW, last, xy))
		either := emit.Apply(build.VORPS, atEnd, emit.Apply(build.VPCMPEQW, zero, xy))
		build.VMOVMSKPS(emit.Apply(build.VORPS, either, emit.Apply(build.VPSLLD, operand.U8(16), either)), bits)
		build.MOVB(bits.As8(), operand.Mem{Base: onEdge})
		build.INCQ(onEdge)
	})
}

func findValue() {
	emit.Function("findValueAVX2", "func(cells *float32, marks *uint64, value float32, n int)", "is findSaturatedPlain, given the mark's value.")
	cells, marks, value := emit.Param("cells"), emit.Param("marks"), splatFloat("value")
	eachVector(func(i reg.GPVirtual) {
		found, bits := emit.Apply(build.VPCMPEQD, cellAt(cells, i, 0), value), build.GP32()
		for cell := 1; cell < 9; cell++ {
			found = emit.Apply(build.VORPS, found, emit.Apply(build.VPCMPEQD, cellAt(cells, i, cell), value))
		}
		build.VMOVMSKPS(found, bits)
		build.MOVB(bits.As8(), operand.Mem{Base: marks})
		build.INCQ(marks)
	})
}

func sum() {
	emit.Function("sumAVX2", "func(cells, energy *float32, n int)", "is sumPlain.")
	cells, energy := emit.Param("cells"), emit.Param("energy")
	eachVector(func(i reg.GPVirtual) {
		total := emit.Load(at(energy, i))
		for cell := range 9 {
			total = add(total, cellAt(cells, i, cell))
		}
		build.VMOVUPS(total, at(energy, i))
	})
}

func gains() {
	emit.Function("sumScaledAVX2", "func(cells, scales, energy *float32, centre *uint32, plane *float32, pitch uint32, n int)",
		"is sumScaledPlain. plane points above and left of pixel (0, 0).")
	cells, scales, energy, centre, plane := emit.Param("cells"), emit.Param("scales"), emit.Param("energy"), emit.Param("centre"), emit.Param("plane")
	pitch, lowHalf := emit.SplatParam("pitch"), emit.Splat(0xFFFF)
	eachVector(func(i reg.GPVirtual) {
		xy, total := emit.Load(at(centre, i)), emit.Load(at(energy, i))
		index := emit.Apply(build.VPADDD, and(xy, lowHalf), emit.Apply(build.VPMULLD, pitch, emit.Apply(build.VPSRLD, operand.U8(16), xy)))
		for cell := range 9 {
			if cell == 3 || cell == 6 {
				index = emit.Apply(build.VPADDD, pitch, index)
			}
			mask, scale := emit.Apply(build.VPCMPEQD, index, index), emit.Apply(build.VXORPS, index, index)
			build.VGATHERDPS(mask, operand.Mem{Base: plane, Index: index, Scale: 4, Disp: 4 * (cell % 3)}, scale)
			build.VMOVUPS(scale, cellAt(scales, i, cell))
			total = add(total, mul(scale, cellAt(cells, i, cell)))
		}
		build.VMOVUPS(total, at(energy, i))
	})

	emit.Function("rescaleAVX2", "func(cells, scales *float32, n int)", "is rescalePlain.")
	cells, scales = emit.Param("cells"), emit.Param("scales")
	eachVector(func(i reg.GPVirtual) {
		for cell := range 9 {
			build.VMOVUPS(mul(emit.Load(cellAt(cells, i, cell)), cellAt(scales, i, cell)), cellAt(cells, i, cell))
		}
	})
}

func dither() {
	emit.Function("ditherAVX2", "func(cells *float32, key, centre *uint32, mixFirst, mixSecond, step uint32, n int)", "is ditherRoundedPlain.")
	cells, key, centre := emit.Param("cells"), emit.Param("key"), emit.Param("centre")
	first, second, step, scale := emit.SplatParam("mixFirst"), emit.SplatParam("mixSecond"), emit.SplatParam("step"), constant(0x1p-32)
	fold := func(h vector, shift operand.U8) vector {
		return emit.Apply(build.VXORPS, h, emit.Apply(build.VPSRLD, shift, h))
	}
	mix := func(h vector, with operand.Mem) vector {
		h = emit.Apply(build.VPMULLD, first, fold(emit.Apply(build.VXORPS, with, h), 16))
		return fold(emit.Apply(build.VPMULLD, second, fold(h, 15)), 16)
	}
	eachVector(func(i reg.GPVirtual) {
		random := mix(mix(emit.Load(at(key, i)), at(centre, i)), cellAt(cells, i, 4))
		for cell := range 9 {
			random = emit.Apply(build.VPMULLD, step, random)
			build.VMOVUPS(add(mul(emit.Apply(build.VCVTDQ2PS, random), scale), cellAt(cells, i, cell)), cellAt(cells, i, cell))
		}
	})
}

func matched() {
	emit.Function("matchedAVX2", "func(cells, etaX, etaY *float32, leastWeight float32, n int)", "is measurePlain for Matched.")
	cells, etaX, etaY := emit.Param("cells"), emit.Param("etaX"), emit.Param("etaY")
	least, sign, size := splatFloat("leastWeight"), emit.Splat(signBit), emit.Splat(signBit-1)
	eachVector(func(i reg.GPVirtual) {
		for _, axis := range []struct {
			into          reg.Register
			across, along int
		}{{etaX, 3, 1}, {etaY, 1, 3}} {
			cell := func(row, column int) operand.Mem { return cellAt(cells, i, row*axis.across+column*axis.along) }
			var weights, profile [3]vector
			for row := range weights {
				weights[row] = add(add(emit.Load(cell(row, 0)), cell(row, 1)), cell(row, 2))
			}
			for column := range profile {
				profile[column] = add(add(mul(weights[0], cell(0, column)), mul(weights[1], cell(1, column))), mul(weights[2], cell(2, column)))
			}
			along := sub(mul(profile[2], and(profile[2], size)), mul(profile[0], and(profile[0], size)))
			shared := emit.Apply(build.VSQRTPS, and(along, size))
			eta := emit.Apply(build.VDIVPS, add(add(and(profile[1], size), shared), least), shared)
			build.VMOVUPS(emit.Apply(build.VORPS, and(along, sign), eta), at(axis.into, i))
		}
	})
}

// finiteness loads the parameters that isFinite needs.
func finiteness() func(i reg.Register) (energy, finite vector) {
	energies, etaX, etaY, size, largest := emit.Param("energy"), emit.Param("etaX"), emit.Param("etaY"), emit.Splat(signBit-1), constant(math.MaxFloat32)
	return func(i reg.Register) (energy, finite vector) {
		energy = emit.Load(at(energies, i))
		return energy, emit.Compare(and(add(add(energy, at(etaX, i)), at(etaY, i)), size), atMost, largest)
	}
}

func mark() {
	emit.Function("markAVX2", "func(energy, etaX, etaY *float32, windows *uint32, low, high float32, bit uint32, n int)", "is markPlain.")
	load, windows, low, high, bit := finiteness(), emit.Param("windows"), splatFloat("low"), splatFloat("high"), emit.SplatParam("bit")
	eachVector(func(i reg.GPVirtual) {
		energy, finite := load(i)
		inside := and(and(emit.Compare(energy, atLeast, low), emit.Compare(energy, less, high)), finite)
		build.VMOVUPS(emit.Apply(build.VORPS, at(windows, i), and(inside, bit)), at(windows, i))
	})
}

func count() {
	emit.Function("countAVX2", "func(energy, etaX, etaY *float32, windows *uint32, n int) (finite, kept int64)", "is countPlain.")
	load, windows, zero, finites, kept := finiteness(), emit.Param("windows"), emit.Splat(0), emit.Zero(), emit.Zero()
	tally := func(into reg.Register, lanes vector, flip operand.U32) {
		bits := build.GP64()
		build.VMOVMSKPS(lanes, bits.As32())
		build.XORL(flip, bits.As32())
		build.POPCNTL(bits.As32(), bits.As32())
		build.ADDQ(bits, into)
	}
	emit.Loop("next", emit.Param("n"), 8, func(i reg.GPVirtual) {
		_, finite := load(i)
		tally(finites, finite, 0)
		tally(kept, emit.Apply(build.VPCMPEQD, at(windows, i), zero), 0xFF)
	})
	emit.Return(finites, kept)
}

// locator returns locate for so many steps.
func locator(steps float32) func(share vector) (step, part vector) {
	zero, belowOne, all := emit.Splat(0), constant(1-0x1p-24), constant(steps)
	return func(share vector) (step, part vector) {
		// Given NaN, VMAXPS returns the operand that Go writes first.
		where := mul(emit.Apply(build.VMINPS, belowOne, emit.Apply(build.VMAXPS, zero, share)), all)
		step = emit.Apply(build.VCVTTPS2DQ, where)
		return step, sub(where, emit.Apply(build.VCVTDQ2PS, step))
	}
}

func between(from, to, part vector) vector { return add(from, mul(sub(to, from), part)) }

// interpolate reads between the nodes at index+offset and the next.
func interpolate(nodes reg.Register, index vector, offset int, part vector) vector {
	// Neighbours are gathered as one 64-bit word, which halves the loads.
	var pairs [2]vector
	order := emit.Apply(build.VPERMQ, operand.U8(0xD8), index)
	for half := range pairs {
		mask, indices := emit.Apply(build.VPCMPEQD, order, order), build.XMM()
		pairs[half] = emit.Apply(build.VXORPS, order, order)
		build.VEXTRACTI128(operand.U8(half), order, indices)
		build.VGATHERDPD(mask, operand.Mem{Base: nodes, Index: indices, Scale: 4, Disp: 4 * offset}, pairs[half])
	}
	from := emit.Apply(build.VSHUFPS, operand.U8(0x88), pairs[1], pairs[0])
	to := emit.Apply(build.VSHUFPS, operand.U8(0xDD), pairs[1], pairs[0])
	return between(from, to, part)
}

func rank() {
	emit.Function("rankAVX2", "func(eta, nodes, rank *float32, table, node *int32, low, scale float32, n int)", "is rankPlain for one axis.")
	eta, nodes, ranks, table, node := emit.Param("eta"), emit.Param("nodes"), emit.Param("rank"), emit.Param("table"), emit.Param("node")
	low, scale, locate, pitch := splatFloat("low"), splatFloat("scale"), locator(rankSteps), emit.Splat(rankSteps+1)
	eachVector(func(i reg.GPVirtual) {
		step, part := locate(mul(sub(emit.Load(at(eta, i)), low), scale))
		index := emit.Apply(build.VPADDD, step, emit.Apply(build.VPMULLD, at(table, i), pitch))
		build.VMOVDQU(index, at(node, i))
		build.VMOVUPS(interpolate(nodes, index, 0, part), at(ranks, i))
	})

	emit.Function("passCutAVX2", "func(energy *float32, table *int32, cut float32, n int)", "adds 1 to the energy bin of the clusters at or above a cut.")
	energy, table, cut := emit.Param("energy"), emit.Param("table"), splatFloat("cut")
	eachVector(func(i reg.GPVirtual) {
		above := emit.Compare(emit.Load(at(energy, i)), atLeast, cut)
		build.VMOVDQU(emit.Apply(build.VPSUBD, above, emit.Load(at(table, i))), at(table, i))
	})
}

func condition() {
	emit.Function("conditionAVX2", "func(table *int32, nodes, given, ranked, into *float32, n int)", "is conditionPlain.")
	table, nodes, given, ranked, into := emit.Param("table"), emit.Param("nodes"), emit.Param("given"), emit.Param("ranked"), emit.Param("into")
	locate, pitch := locator(gridSteps), emit.Splat(gridSteps+1)
	eachVector(func(i reg.GPVirtual) {
		row, across := locate(emit.Load(at(given, i)))
		step, along := locate(emit.Load(at(ranked, i)))
		row = emit.Apply(build.VPADDD, row, emit.Apply(build.VPMULLD, at(table, i), pitch))
		index := emit.Apply(build.VPADDD, step, emit.Apply(build.VPMULLD, pitch, row))
		build.VMOVUPS(between(interpolate(nodes, index, 0, along), interpolate(nodes, index, gridSteps+1, along), across), at(into, i))
	})
}
