// Package emit holds the idioms that Sluice's assembly generators share.
package emit

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Function starts a function that keeps none of its pointers.
func Function(name, signature, doc string) {
	build.TEXT(name, build.NOSPLIT, signature)
	build.Doc(name + " " + doc)
	build.Pragma("noescape")
}

// Return ends a function that used YMM registers.
func Return() {
	build.VZEROUPPER()
	build.RET()
}

// Base loads the address of a slice parameter's elements.
func Base(param string) reg.Register { return build.Load(build.Param(param).Base(), build.GP64()) }

// Len loads the length of a slice parameter.
func Len(param string) reg.Register { return build.Load(build.Param(param).Len(), build.GP64()) }

// At addresses base + index*scale + offset.
func At(base, index reg.Register, scale uint8, offset int) operand.Mem {
	return operand.Mem{Base: base, Index: index, Scale: scale, Disp: offset}
}

// Zero returns a cleared general register.
func Zero() reg.GPVirtual {
	r := build.GP64()
	build.XORL(r.As32(), r.As32())
	return r
}

// Splat returns a vector with the same 32 bits in each lane.
func Splat(bits uint32) reg.VecVirtual {
	r := build.GP32()
	build.MOVL(operand.U32(bits), r)
	return SplatRegister(r)
}

// SplatRegister returns a vector with a 32-bit register in each lane.
func SplatRegister(r reg.Register) reg.VecVirtual {
	v := build.YMM()
	build.VMOVD(r, v.AsX())
	build.VPBROADCASTD(v.AsX(), v)
	return v
}

// Apply emits a three-operand instruction into a new vector. The operands are
// in Go's order, so Apply(VSUBPS, b, a) is a - b, and only b may be in memory.
func Apply(instruction func(...operand.Op), b, a operand.Op) reg.VecVirtual {
	result := build.YMM()
	instruction(b, a, result)
	return result
}

// Load reads a vector.
func Load(from operand.Mem) reg.VecVirtual {
	v := build.YMM()
	build.VMOVUPS(from, v)
	return v
}

// Loop emits body for i = 0, step, ... while i < end. It runs at least once.
func Loop(label string, end operand.Op, step int, body func(i reg.GPVirtual)) {
	i := Zero()
	build.Label(label)
	body(i)
	build.ADDQ(operand.U8(step), i)
	build.CMPQ(i, end)
	build.JL(operand.LabelRef(label))
}
