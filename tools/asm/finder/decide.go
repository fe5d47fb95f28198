package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

func decide(size int) {
	emit.Function(fmt.Sprintf("decide%dAVX2", size),
		"func(lines [][]float32, sums, peaks, offset, variance, gate []float32, hits, seen []byte, k *[5]float32) (updated int)",
		fmt.Sprintf("is decide for %d lines.", size))
	lines, sums, peaks, end := lineBases(size), emit.Base("sums"), emit.Base("peaks"), emit.Len("offset")

	emit.Loop("columns", end, lanes, func(x reg.GPVirtual) {
		var column []operand.Op
		for _, line := range lines {
			column = append(column, emit.Load(emit.At(line, x, 4, marginBytes)))
		}
		build.VMOVUPS(fold(build.VADDPS, column), emit.At(sums, x, 4, marginBytes))
		build.VMOVUPS(fold(build.VMAXPS, column), emit.At(peaks, x, 4, marginBytes))
	})

	offsets, variances, gates := emit.Base("offset"), emit.Base("variance"), emit.Base("gate")
	hits, seen, updated := emit.Base("hits"), emit.Base("seen"), emit.Zero()
	k := build.Load(build.Param("k"), build.GP64())
	factor := func(i int) reg.VecVirtual {
		v := build.YMM()
		build.VBROADCASTSS(operand.Mem{Base: k, Disp: 4 * i}, v)
		return v
	}
	sigma2, inverseSize, weight, keep := factor(0), factor(1), factor(2), factor(3)
	sign, leastVariance := emit.Splat(signBit), factor(4)

	emit.Loop("pixels", end, lanes, func(x reg.GPVirtual) {
		across := func(line reg.Register) (cells []operand.Op) {
			for i := range size {
				cells = append(cells, emit.At(line, x, 4, marginBytes+4*(i-size/2)))
			}
			return cells
		}
		mean := emit.Apply(build.VMULPS, inverseSize, fold(build.VADDPS, across(sums)))
		peak := fold(build.VMAXPS, across(peaks))
		v := emit.Load(emit.At(lines[size/2], x, 4, marginBytes))
		build.VMAXPS(emit.Apply(build.VXORPS, sign, v), peak, peak)
		level := emit.Apply(build.VMAXPS, mean, peak)
		busy := compare(greater, emit.Apply(build.VMULPS, level, level), emit.Apply(build.VMULPS, emit.At(gates, x, 4, 0), sigma2))

		// The peak now includes -v, so a busy pixel that equals it is above 0.
		bits := build.GP64()
		build.VMOVMSKPS(emit.Apply(build.VANDPS, busy, compare(equal, v, peak)), bits.As32())
		build.MOVB(bits.As8(), operand.Mem{Base: hits})

		skip := emit.Apply(build.VORPS, busy, emit.Apply(build.VPCMPEQD, sign, v))
		step := emit.Apply(build.VMULPS, weight, v)
		offset := emit.At(offsets, x, 4, 0)
		build.VMOVUPS(emit.Apply(build.VADDPS, offset, emit.Apply(build.VANDNPS, step, skip)), offset)
		old := emit.Load(emit.At(variances, x, 4, 0))
		variance := emit.Apply(build.VMULPS, keep, emit.Apply(build.VADDPS, old, emit.Apply(build.VMULPS, step, v)))
		build.VMAXPS(leastVariance, variance, variance)
		build.VBLENDVPS(skip, old, variance, variance)
		build.VMOVUPS(variance, emit.At(variances, x, 4, 0))

		build.VMOVMSKPS(skip, bits.As32())
		build.XORL(operand.U32(0xFF), bits.As32())
		build.ORB(bits.As8(), operand.Mem{Base: seen})
		build.POPCNTL(bits.As32(), bits.As32())
		build.ADDQ(bits, updated)
		build.INCQ(hits)
		build.INCQ(seen)
	})
	build.Store(updated, build.Return("updated"))
	emit.Return()
}

// fold combines cells in threes from the first on, and then the rest one by one.
func fold(instruction func(...operand.Op), cells []operand.Op) reg.VecVirtual {
	three := func(cells []operand.Op) reg.VecVirtual {
		first := cells[0]
		if memory, ok := first.(operand.Mem); ok {
			first = emit.Load(memory)
		}
		return emit.Apply(instruction, cells[2], emit.Apply(instruction, cells[1], first))
	}
	result := three(cells)
	for cells = cells[3:]; len(cells) >= 3; cells = cells[3:] {
		instruction(three(cells), result, result)
	}
	for _, cell := range cells {
		instruction(cell, result, result)
	}
	return result
}
