// Package emit holds the idioms that Sluice's assembly generators share.
package emit

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Generate emits the kernels, and writes the files that the command line names.
func Generate(kernels ...func()) {
	build.ConstraintExpr("amd64,!noasm")
	for _, kernel := range kernels {
		kernel()
	}
	build.Generate()
}

// Function starts a function that keeps none of its pointers.
func Function(name, signature, doc string) {
	build.TEXT(name, build.NOSPLIT, signature)
	build.Doc(name + " " + doc)
	build.Pragma("noescape")
}

// Return stores the results in their order, and ends a function that used YMM registers.
func Return(results ...reg.Register) {
	for i, result := range results {
		build.Store(result, build.ReturnIndex(i))
	}
	build.VZEROUPPER()
	build.RET()
}

// Param loads a pointer or an int.
func Param(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

// Address returns where a parameter lies. avo's own load of a float is an SSE
// instruction, which stalls among AVX ones.
func Address(param string) operand.Mem {
	resolved, err := build.Param(param).Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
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

// SplatParam returns a vector with an integer parameter in each lane.
func SplatParam(name string) reg.VecVirtual {
	return SplatRegister(build.Load(build.Param(name), build.GP32()))
}

// SplatRegister returns a vector with a 32-bit register in each lane.
func SplatRegister(r reg.Register) reg.VecVirtual {
	v := build.YMM()
	build.VMOVD(r, v.AsX())
	build.VPBROADCASTD(v.AsX(), v)
	return v
}

// Apply emits an instruction into a new vector. The operands are
// in Go's order, so Apply(VSUBPS, b, a) is a - b, and only b may be in memory.
func Apply(instruction func(...operand.Op), operands ...operand.Op) reg.VecVirtual {
	result := build.YMM()
	instruction(append(operands, result)...)
	return result
}

// Load reads a vector.
func Load(from operand.Mem) reg.VecVirtual { return Apply(build.VMOVUPS, from) }

// Compare returns all ones in the float32 lanes in which a predicate of VCMPPS holds.
func Compare(a reg.VecVirtual, predicate operand.U8, b operand.Op) reg.VecVirtual {
	return Apply(build.VCMPPS, predicate, b, a)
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
