// Command finder generates the AVX2 and AVX-512 kernels of internal/kernel/finder. Their
// plain Go twins in that package define what they compute.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

const (
	lanes       = 8
	wideLanes   = 16
	marginBytes = 4 * wideLanes
	signBit     = 1 << 31
)

// Predicates of VCMPPS.
const (
	equal     = operand.U8(0)
	unordered = operand.U8(3)
	notEqual  = operand.U8(4) // of VPCMPD too
	notAtMost = operand.U8(6) // true for NaN
	greater   = operand.U8(14)
)

func main() {
	build.ConstraintExpr("amd64,!noasm")
	subtract()
	subtractWide()
	subtractFloat()
	for _, size := range []int{3, 5, 7, 9} {
		decide(size)
		decideWide(size)
		for _, float := range []bool{false, true} {
			gather(size, float, "AVX2", walkBits)
			gather(size, float, "AVX512", walkList)
		}
	}
	build.Generate()
}

func compare(predicate operand.U8, a reg.VecVirtual, b operand.Op) reg.VecVirtual {
	mask := build.YMM()
	build.VCMPPS(predicate, b, a, mask)
	return mask
}

// ahead is how many bytes ahead inputs are fetched. They are read
// in short bursts, which the processor's own prefetcher follows badly.
const ahead = 2048

// lineBases loads the addresses of the slices in the parameter "lines".
func lineBases(size int) (bases []reg.Register) {
	headers := emit.Base("lines")
	for i := range size {
		base := build.GP64()
		build.MOVQ(operand.Mem{Base: headers, Disp: 24 * i}, base)
		bases = append(bases, base)
	}
	return bases
}
