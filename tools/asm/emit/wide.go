package emit

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// ApplyWide is Apply for AVX-512.
func ApplyWide(instruction func(...operand.Op), operands ...operand.Op) reg.VecVirtual {
	result := build.ZMM()
	instruction(append(operands, result)...)
	return result
}

// Test emits a comparison into a new mask.
func Test(instruction func(...operand.Op), operands ...operand.Op) reg.OpmaskVirtual {
	mask := build.K()
	instruction(append(operands, mask)...)
	return mask
}

// LoadWide is Load for AVX-512.
func LoadWide(from operand.Mem) reg.VecVirtual { return ApplyWide(build.VMOVUPS, from) }

// SplatWide is Splat for AVX-512.
func SplatWide(bits uint32) reg.VecVirtual {
	r := build.GP32()
	build.MOVL(operand.U32(bits), r)
	return ApplyWide(build.VPBROADCASTD, r)
}
