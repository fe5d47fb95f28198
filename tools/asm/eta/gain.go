package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

func gains() {
	emit.Function("sumScaledAVX2", "func(cells, scales, energy *float32, centre *uint32, plane *float32, pitch uint32, n int)",
		"is sumScaledPlain. plane points above and left of pixel (0, 0).")
	cells, scales, energy, centre, plane := pointer("cells"), pointer("scales"), pointer("energy"), pointer("centre"), pointer("plane")
	pitch, lowHalf := splatInteger("pitch"), emit.Splat(0xFFFF)
	eachVector(func(i reg.GPVirtual) {
		xy, total := emit.Load(at(centre, i)), emit.Load(at(energy, i))
		index := emit.Apply(build.VPADDD, and(xy, lowHalf), emit.Apply(build.VPMULLD, pitch, emit.Apply(build.VPSRLD, operand.U8(16), xy)))
		for cell := range 9 {
			if cell == 3 || cell == 6 {
				index = emit.Apply(build.VPADDD, pitch, index)
			}
			mask, scale := emit.Apply(build.VPCMPEQD, index, index), emit.Apply(build.VXORPS, index, index)
			build.VGATHERDPS(mask, operand.Mem{Base: plane, Index: index, Scale: 4, Disp: 4 * (cell % 3)}, scale)
			build.VMOVUPS(scale, cellAt(scales, i, cell))
			total = add(total, mul(scale, cellAt(cells, i, cell)))
		}
		build.VMOVUPS(total, at(energy, i))
	})

	emit.Function("rescaleAVX2", "func(cells, scales *float32, n int)", "is rescalePlain.")
	cells, scales = pointer("cells"), pointer("scales")
	eachVector(func(i reg.GPVirtual) {
		for cell := range 9 {
			build.VMOVUPS(mul(emit.Load(cellAt(cells, i, cell)), cellAt(scales, i, cell)), cellAt(cells, i, cell))
		}
	})
}
