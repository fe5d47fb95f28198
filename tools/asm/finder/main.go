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

func main() { emit.Generate(subtract, subtractWide, subtractFloat, windows, listBits) }

// windows emits the kernels for each size of window.
func windows() {
	for _, size := range []int{3, 5, 7, 9} {
		for _, updates := range []bool{true, false} {
			decide(size, updates)
			decideWide(size, updates)
		}
		for _, float := range []bool{false, true} {
			gather(size, float, "AVX2", walkBits)
			gather(size, float, "AVX512", walkList)
		}
	}
}

// ahead is how many bytes ahead inputs are fetched. They are read
// in short bursts, which the processor's own prefetcher follows badly.
const ahead = 2048

type instruction = func(...operand.Op)

// countInto adds the number of a mask's bits to a total, and returns the bits.
func countInto(total reg.Register, mask reg.OpmaskVirtual) reg.GPVirtual {
	bits, count := build.GP64(), build.GP64()
	build.KMOVW(mask, bits.As32())
	build.POPCNTL(bits.As32(), count.As32())
	build.ADDQ(count, total)
	return bits
}
