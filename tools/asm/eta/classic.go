package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

// choose takes yes where the mask's sign bit is set.
func choose(mask, yes, no vector) vector {
	result := build.YMM()
	build.VBLENDVPS(mask, yes, no, result)
	return result
}

// sumOf adds cells from left to right.
func sumOf(cells, i reg.Register, which ...int) vector {
	total := emit.Load(cellAt(cells, i, which[0]))
	for _, cell := range which[1:] {
		total = add(total, cellAt(cells, i, cell))
	}
	return total
}

// sides returns masks of the blocks that lie right of the centre, and below it.
func sides(corner vector) (right, below vector) {
	spread := func(shift operand.U8) vector {
		return emit.Apply(build.VPSRAD, operand.U8(31), emit.Apply(build.VPSLLD, shift, corner))
	}
	return spread(31), spread(30)
}

func bestBlock() {
	emit.Function("bestBlockAVX2", "func(cells *float32, corner *int32, n int)", "is the choice of a block in middle, for clusters of 3x3.")
	cells, corners := emit.Param("cells"), emit.Param("corner")
	numbers := []vector{emit.Splat(0), emit.Splat(1), emit.Splat(2), emit.Splat(3)}
	eachVector(func(i reg.GPVirtual) {
		best, corner := sumOf(cells, i, 0, 1, 3, 4), numbers[0]
		for other, first := range []int{1, 3, 4} {
			sum := sumOf(cells, i, first, first+1, first+3, first+4)
			better := emit.Compare(best, less, sum)
			best, corner = choose(better, sum, best), choose(better, numbers[other+1], corner)
		}
		build.VMOVUPS(corner, at(corners, i))
		right, below := sides(corner)
		for _, cell := range []int{0, 1, 2, 3, 5, 6, 7, 8} {
			v := emit.Load(cellAt(cells, i, cell))
			for axis, side := range []vector{right, below} {
				switch []int{cell % 3, cell / 3}[axis] {
				case 0:
					v = emit.Apply(build.VANDNPS, v, side)
				case 2:
					v = and(v, side)
				}
			}
			build.VMOVUPS(v, cellAt(cells, i, cell))
		}
	})
}

// classic emits measureBlock for one of aare's methods.
func classic(name string, fractions func(cells, corners, i reg.Register) (x, y [2]vector)) {
	emit.Function(name+"AVX2", "func(cells *float32, corner *int32, etaX, etaY *float32, n int)", "is measurePlain for one method.")
	cells, corners, etaX, etaY, zero := emit.Param("cells"), emit.Param("corner"), emit.Param("etaX"), emit.Param("etaY"), emit.Splat(0)
	ratio := func(f [2]vector) vector {
		return emit.Apply(build.VANDNPS, emit.Apply(build.VDIVPS, f[1], f[0]), emit.Compare(f[1], equal, zero))
	}
	eachVector(func(i reg.GPVirtual) {
		x, y := fractions(cells, corners, i)
		build.VMOVUPS(ratio(x), at(etaX, i))
		build.VMOVUPS(ratio(y), at(etaY, i))
	})
}

func classics() {
	classic("eta2", func(cells, corners, i reg.Register) (x, y [2]vector) {
		right, below := sides(emit.Load(at(corners, i)))
		along := func(side vector, step int) [2]vector {
			centre := sumOf(cells, i, 4)
			first, second := choose(side, centre, sumOf(cells, i, 4-step)), choose(side, sumOf(cells, i, 4+step), centre)
			return [2]vector{second, add(first, second)}
		}
		return along(right, 1), along(below, 3)
	})
	classic("fullEta2", func(cells, corners, i reg.Register) (x, y [2]vector) {
		right, below := sides(emit.Load(at(corners, i)))
		cell := func(first int) vector {
			row := func(first int) vector { return choose(right, sumOf(cells, i, first+1), sumOf(cells, i, first)) }
			return choose(below, row(first+3), row(first))
		}
		a, b, c, d := cell(0), cell(1), cell(3), cell(4)
		sum := add(add(add(a, b), c), d)
		return [2]vector{add(b, d), sum}, [2]vector{add(c, d), sum}
	})
	classic("eta3", func(cells, _, i reg.Register) (x, y [2]vector) {
		sum := sumOf(cells, i, 0, 1, 2, 3, 4, 5, 6, 7, 8)
		return [2]vector{sub(sumOf(cells, i, 2, 5, 8), sumOf(cells, i, 0, 3, 6)), sum}, [2]vector{sub(sumOf(cells, i, 6, 7, 8), sumOf(cells, i, 0, 1, 2)), sum}
	})
	classic("crossEta3", func(cells, _, i reg.Register) (x, y [2]vector) {
		along := func(step int) [2]vector {
			return [2]vector{sub(sumOf(cells, i, 4+step), cellAt(cells, i, 4-step)), sumOf(cells, i, 4-step, 4, 4+step)}
		}
		return along(1), along(3)
	})
}

func bins() {
	emit.Function("binsAVX2", "func(fraction *float32, centre *uint32, corner, into *int32, axis, usesBlock, zoom uint32, n int)",
		"is binsPlain for one axis: 0 for x, 1 for y.")
	fraction, centre, corners, into := emit.Param("fraction"), emit.Param("centre"), emit.Param("corner"), emit.Param("into")
	axis, usesBlock, zoom := emit.SplatParam("axis"), emit.SplatParam("usesBlock"), emit.SplatParam("zoom")
	pixel, last := constant(1<<16), emit.Splat(1<<16-1)
	half, bits := emit.Apply(build.VPSLLD, operand.U8(15), usesBlock), emit.Apply(build.VPSLLD, operand.U8(4), axis)
	eachVector(func(i reg.GPVirtual) {
		whole := and(emit.Apply(build.VPSRLVD, bits, emit.Load(at(centre, i))), last)
		whole = emit.Apply(build.VPADDD, whole, and(emit.Apply(build.VPSRLVD, axis, emit.Load(at(corners, i))), usesBlock))
		fine := emit.Apply(build.VPSUBD, half, emit.Apply(build.VPMINSD, last, emit.Apply(build.VCVTTPS2DQ, mul(pixel, at(fraction, i)))))
		within := emit.Apply(build.VPSRAD, operand.U8(16), emit.Apply(build.VPMULLD, zoom, fine))
		build.VMOVDQU(emit.Apply(build.VPADDD, within, emit.Apply(build.VPMULLD, zoom, whole)), at(into, i))
	})
}
