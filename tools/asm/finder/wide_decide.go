package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

func decideWide(size int) {
	emit.Function(fmt.Sprintf("decide%dAVX512", size),
		"func(lines [][]float32, sums, peaks, offset, variance, gate []float32, hits, seen []byte, k *[5]float32) (updated int)",
		fmt.Sprintf("is decide for %d lines. It needs no scratch lines.", size))
	k := build.Load(build.Param("k"), build.GP64())
	factor := func(i int) reg.VecVirtual { return apply(build.VBROADCASTSS, operand.Mem{Base: k, Disp: 4 * i}) }
	sigma2, inverseSize, weight, keep, leastVariance, sign := factor(0), factor(1), factor(2), factor(3), factor(4), splat(signBit)

	// There are too few registers for nine addresses, so lines are loaded from their slices.
	headers := emit.Base("lines")
	line := func(i int) reg.Register {
		base := build.GP64()
		build.MOVQ(operand.Mem{Base: headers, Disp: 24 * i}, base)
		return base
	}
	if size <= 5 {
		var bases []reg.Register
		for i := range size {
			bases = append(bases, line(i))
		}
		line = func(i int) reg.Register { return bases[i] }
	}
	column := func(x reg.Register, pixels int) (cells []reg.VecVirtual) {
		for i := range size {
			cells = append(cells, load(emit.At(line(i), x, 4, marginBytes+4*pixels)))
		}
		return cells
	}
	first := column(emit.Zero(), 0)
	sums, peaks, v := newSlider(build.VADDPS, first), newSlider(build.VMAXPS, first), apply(build.VMOVAPS, first[size/2])

	offsets, variances, gates := emit.Base("offset"), emit.Base("variance"), emit.Base("gate")
	hits, seen, updated := emit.Base("hits"), emit.Base("seen"), emit.Zero()
	emit.Loop("pixels", emit.Len("offset"), wideLanes, func(x reg.GPVirtual) {
		next := column(x, wideLanes)
		build.PREFETCHT0(emit.At(variances, x, 4, ahead))
		mean := apply(build.VMULPS, inverseSize, sums.advance(next))
		peak := apply(build.VMAXPS, apply(build.VXORPS, sign, v), peaks.advance(next))
		level := apply(build.VMAXPS, mean, peak)
		busy := test(build.VCMPPS, greater, apply(build.VMULPS, emit.At(gates, x, 4, 0), sigma2), apply(build.VMULPS, level, level))
		// The peak includes -v, so a busy pixel that equals it is above 0.
		build.KMOVW(test(build.VCMPPS, equal, peak, v, busy), operand.Mem{Base: hits})

		update := test(build.VPCMPD, notEqual, sign, v)
		build.KANDNW(update, busy, update)
		step := apply(build.VMULPS, weight, v)
		offset := load(emit.At(offsets, x, 4, 0))
		build.VADDPS(step, offset, update, offset)
		build.VMOVUPS(offset, emit.At(offsets, x, 4, 0))
		variance := load(emit.At(variances, x, 4, 0))
		decayed := apply(build.VMULPS, keep, apply(build.VADDPS, variance, apply(build.VMULPS, step, v)))
		build.VMAXPS(leastVariance, decayed, update, variance)
		build.VMOVUPS(variance, emit.At(variances, x, 4, 0))
		build.ORW(countInto(updated, update).As16(), operand.Mem{Base: seen})

		build.VMOVAPS(next[size/2], v)
		build.ADDQ(operand.U8(2), hits)
		build.ADDQ(operand.U8(2), seen)
	})
	build.Store(updated, build.Return("updated"))
	emit.Return()
}
