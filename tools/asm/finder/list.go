package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

// listBits takes four bits at a time, whether they are there or not, so that its branch is easy to predict.
func listBits() {
	const spareBits = 4
	emit.Function("listBitsBMI", "func(places []uint32, row []byte, first uint32) (count int)", "is listBits for a row that is not empty.")
	places, row, first, count := emit.Base("places"), emit.Base("row"), build.Load(build.Param("first"), build.GP32()), emit.Zero()
	emit.Loop("word", emit.Len("row"), 8, func(i reg.GPVirtual) {
		set, inWord, place, at := build.GP64(), build.GP64(), build.GP64(), build.GP64()
		build.MOVQ(emit.At(row, i, 1, 0), set)
		build.LEAQ(emit.At(places, count, 4, 0), at)
		build.POPCNTQ(set, inWord)
		build.ADDQ(inWord, count)
		build.Label("more")
		for k := range spareBits {
			build.TZCNTQ(set, place)
			build.ADDL(first, place.As32())
			build.MOVL(place.As32(), operand.Mem{Base: at, Disp: 4 * k})
			build.BLSRQ(set, set)
		}
		build.LEAQ(operand.Mem{Base: at, Disp: 4 * spareBits}, at)
		build.JNZ(operand.LabelRef("more"))
		build.ADDL(operand.U8(64), first)
	})
	emit.Return(count)
}
