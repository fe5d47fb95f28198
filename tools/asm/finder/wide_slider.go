package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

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
		return apply(build.VALIGND, operand.U8(wideLanes+dx), t.before, t.middle)
	case dx > 0:
		return apply(build.VALIGND, operand.U8(dx), t.middle, t.after)
	}
	return t.middle
}

func (t trio) shift() {
	build.VMOVAPS(t.middle, t.before)
	build.VMOVAPS(t.after, t.middle)
}

func newSlider(op instruction, first []reg.VecVirtual) *slider {
	s := &slider{op: op}
	s.columns = trio{before: splat(0), middle: s.down(first)}
	if len(first) > 3 {
		s.threes = trio{before: splat(0), middle: s.three(s.columns.at(-2), s.columns.at(-1), s.columns.middle)}
	}
	return s
}

func (s *slider) three(a, b, c reg.VecVirtual) reg.VecVirtual {
	return apply(s.op, c, apply(s.op, b, a))
}

// down folds a column in threes from the first cell on, and then the rest one by one.
func (s *slider) down(cells []reg.VecVirtual) reg.VecVirtual {
	result := s.three(cells[0], cells[1], cells[2])
	for cells = cells[3:]; len(cells) >= 3; cells = cells[3:] {
		result = apply(s.op, s.three(cells[0], cells[1], cells[2]), result)
	}
	for _, cell := range cells {
		result = apply(s.op, cell, result)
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
		result = apply(s.op, s.threes.at(dx+3), result)
	}
	for ; dx < radius; dx++ {
		result = apply(s.op, s.columns.at(dx+1), result)
	}
	return result
}
