package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

const decideSignature = "func(lines [][]float32, sums, peaks, offset, variance, gate []float32, hits, seen []byte, k *[5]float32) (updated int)"

// verb names the kernel that updates the pedestal, and the one that does not.
var verb = map[bool]string{true: "decide", false: "detect"}

func decide(size int, updates bool) {
	emit.Function(fmt.Sprintf("%s%dAVX2", verb[updates], size), decideSignature, fmt.Sprintf("is %s for %d lines.", verb[updates], size))
	lines, sums, peaks, end := lineBases(emit.Base("lines"), size), emit.Base("sums"), emit.Base("peaks"), emit.Len("gate")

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
	k := emit.Param("k")
	factor := func(i int) reg.VecVirtual { return emit.Apply(build.VBROADCASTSS, operand.Mem{Base: k, Disp: 4 * i}) }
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
		busy := emit.Compare(emit.Apply(build.VMULPS, level, level), greater, emit.Apply(build.VMULPS, emit.At(gates, x, 4, 0), sigma2))

		// The peak now includes -v, so a busy pixel that equals it is above 0.
		bits := build.GP64()
		build.VMOVMSKPS(emit.Apply(build.VANDPS, busy, emit.Compare(v, equal, peak)), bits.As32())
		build.MOVB(bits.As8(), operand.Mem{Base: hits})
		build.INCQ(hits)
		if !updates {
			return
		}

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
		build.INCQ(seen)
	})
	emit.Return(updated)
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

func decideWide(size int, updates bool) {
	emit.Function(fmt.Sprintf("%s%dAVX512", verb[updates], size), decideSignature, fmt.Sprintf("is %s for %d lines. It needs no scratch lines.", verb[updates], size))
	k := emit.Param("k")
	factor := func(i int) reg.VecVirtual {
		return emit.ApplyWide(build.VBROADCASTSS, operand.Mem{Base: k, Disp: 4 * i})
	}
	sigma2, inverseSize, weight, keep, leastVariance, sign := factor(0), factor(1), factor(2), factor(3), factor(4), emit.SplatWide(signBit)

	// There are too few registers for nine addresses, so lines are loaded from their slices.
	headers := emit.Base("lines")
	line := func(i int) reg.Register { return lineBase(headers, i) }
	if size <= 5 {
		bases := lineBases(headers, size)
		line = func(i int) reg.Register { return bases[i] }
	}
	column := func(x reg.Register, pixels int) (cells []reg.VecVirtual) {
		for i := range size {
			cells = append(cells, emit.LoadWide(emit.At(line(i), x, 4, marginBytes+4*pixels)))
		}
		return cells
	}
	first := column(emit.Zero(), 0)
	sums, peaks, v := newSlider(build.VADDPS, first), newSlider(build.VMAXPS, first), emit.ApplyWide(build.VMOVAPS, first[size/2])

	offsets, variances, gates := emit.Base("offset"), emit.Base("variance"), emit.Base("gate")
	hits, seen, updated := emit.Base("hits"), emit.Base("seen"), emit.Zero()
	emit.Loop("pixels", emit.Len("gate"), wideLanes, func(x reg.GPVirtual) {
		next := column(x, wideLanes)
		build.PREFETCHT0(emit.At(map[bool]reg.Register{true: variances, false: gates}[updates], x, 4, ahead))
		mean := emit.ApplyWide(build.VMULPS, inverseSize, sums.advance(next))
		peak := emit.ApplyWide(build.VMAXPS, emit.ApplyWide(build.VXORPS, sign, v), peaks.advance(next))
		level := emit.ApplyWide(build.VMAXPS, mean, peak)
		busy := emit.Test(build.VCMPPS, greater, emit.ApplyWide(build.VMULPS, emit.At(gates, x, 4, 0), sigma2), emit.ApplyWide(build.VMULPS, level, level))
		// The peak includes -v, so a busy pixel that equals it is above 0.
		build.KMOVW(emit.Test(build.VCMPPS, equal, peak, v, busy), operand.Mem{Base: hits})
		build.ADDQ(operand.U8(2), hits)
		defer build.VMOVAPS(next[size/2], v)
		if !updates {
			return
		}

		update := emit.Test(build.VPCMPD, notEqual, sign, v)
		build.KANDNW(update, busy, update)
		step := emit.ApplyWide(build.VMULPS, weight, v)
		offset := emit.LoadWide(emit.At(offsets, x, 4, 0))
		build.VADDPS(step, offset, update, offset)
		build.VMOVUPS(offset, emit.At(offsets, x, 4, 0))
		variance := emit.LoadWide(emit.At(variances, x, 4, 0))
		decayed := emit.ApplyWide(build.VMULPS, keep, emit.ApplyWide(build.VADDPS, variance, emit.ApplyWide(build.VMULPS, step, v)))
		build.VMAXPS(leastVariance, decayed, update, variance)
		build.VMOVUPS(variance, emit.At(variances, x, 4, 0))
		build.ORW(countInto(updated, update).As16(), operand.Mem{Base: seen})
		build.ADDQ(operand.U8(2), seen)
	})
	emit.Return(updated)
}

// slider folds square windows along a row, with the neighbouring columns in registers.
type slider struct {
	op      instruction
	columns trio
	threes  trio // the fold of each column with the two to its left
}

// trio is three consecutive vectors of a row, of which the middle one is being decided.
type trio struct{ before, middle, after reg.VecVirtual }

// at returns the middle vector moved by some pixels.
func (t trio) at(dx int) reg.VecVirtual {
	switch {
	case dx < 0:
		return emit.ApplyWide(build.VALIGND, operand.U8(wideLanes+dx), t.before, t.middle)
	case dx > 0:
		return emit.ApplyWide(build.VALIGND, operand.U8(dx), t.middle, t.after)
	}
	return t.middle
}

func (t trio) shift() {
	build.VMOVAPS(t.middle, t.before)
	build.VMOVAPS(t.after, t.middle)
}

func newSlider(op instruction, first []reg.VecVirtual) *slider {
	s := &slider{op: op}
	s.columns = trio{before: emit.SplatWide(0), middle: s.down(first)}
	if len(first) > 3 {
		s.threes = trio{before: emit.SplatWide(0), middle: s.three(s.columns.at(-2), s.columns.at(-1), s.columns.middle)}
	}
	return s
}

func (s *slider) three(a, b, c reg.VecVirtual) reg.VecVirtual {
	return emit.ApplyWide(s.op, c, emit.ApplyWide(s.op, b, a))
}

// down folds a column in threes from the first cell on, and then the rest one by one.
func (s *slider) down(cells []reg.VecVirtual) reg.VecVirtual {
	result := s.three(cells[0], cells[1], cells[2])
	for cells = cells[3:]; len(cells) >= 3; cells = cells[3:] {
		result = emit.ApplyWide(s.op, s.three(cells[0], cells[1], cells[2]), result)
	}
	for _, cell := range cells {
		result = emit.ApplyWide(s.op, cell, result)
	}
	return result
}

// advance takes the next vector's column, and returns the windows of the one before it.
func (s *slider) advance(next []reg.VecVirtual) reg.VecVirtual {
	radius := len(next) / 2
	s.columns.after = s.down(next)
	defer s.columns.shift()
	if radius == 1 {
		return s.three(s.columns.at(-1), s.columns.middle, s.columns.at(1))
	}
	ahead := trio{before: s.columns.middle, middle: s.columns.after}
	s.threes.after = s.three(ahead.at(-2), ahead.at(-1), ahead.middle)
	defer s.threes.shift()
	dx := 2 - radius
	result := s.threes.at(dx)
	for ; dx+3 <= radius; dx += 3 {
		result = emit.ApplyWide(s.op, s.threes.at(dx+3), result)
	}
	for ; dx < radius; dx++ {
		result = emit.ApplyWide(s.op, s.columns.at(dx+1), result)
	}
	return result
}

// lineBase loads the address of one of the slices at headers.
func lineBase(headers reg.Register, i int) reg.Register {
	base := build.GP64()
	build.MOVQ(operand.Mem{Base: headers, Disp: 24 * i}, base)
	return base
}

func lineBases(headers reg.Register, size int) (bases []reg.Register) {
	for i := range size {
		bases = append(bases, lineBase(headers, i))
	}
	return bases
}
