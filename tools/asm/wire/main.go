// Command wire generates the AVX2 and AVX-512 kernels of internal/engine/wire.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

const (
	escapes = 0x00FF00FF
	// ahead is how many bytes ahead records are fetched, since the processor stops at each page.
	ahead = 4096
)

func main() { emit.Generate(encodeAVX512, encodeAVX2, widen) }

// encoder emits a loop that fills a cache line of codes in each turn.
func encoder(line func(codes, values, lowest func(byteOffset int) operand.Mem, escape func(bits reg.GPVirtual) operand.Mem)) {
	codes, list, values, lowest, count := emit.Base("codes"), emit.Base("escapes"), emit.Base("values"), emit.Base("lowest"), emit.Zero()
	nextCodes, nextValues := emit.Base("nextCodes"), emit.Base("nextValues")
	emit.Loop("line", emit.Len("codes"), 64, func(i reg.GPVirtual) {
		in := func(base reg.Register, scale uint8) func(int) operand.Mem {
			return func(offset int) operand.Mem { return emit.At(base, i, scale, offset) }
		}
		build.PREFETCHT1(in(nextValues, 2)(0))
		build.PREFETCHT1(in(nextValues, 2)(64))
		build.PREFETCHT1(in(nextCodes, 1)(0))
		line(in(codes, 1), in(values, 2), in(lowest, 2), func(bits reg.GPVirtual) operand.Mem {
			before := build.GP64()
			build.MOVQ(count, before)
			build.POPCNTL(bits.As32(), bits.As32())
			build.ADDQ(bits, count)
			return emit.At(list, before, 2, 0)
		})
	})
	emit.Return(count)
}

func encodeAVX512() {
	emit.Function("encodeAVX512",
		"func(codes []byte, escapes, values, lowest []uint16, nextCodes []byte, nextValues []uint16) int", "is encode for a positive multiple of 64 codes.")
	most, word := build.ZMM(), build.GP32()
	build.MOVL(operand.U32(escapes), word)
	build.VPBROADCASTD(word, most)
	encoder(func(codes, values, lowest func(int) operand.Mem, escape func(reg.GPVirtual) operand.Mem) {
		for half := range 2 {
			raw, code, mask, bits := build.ZMM(), build.ZMM(), build.K(), build.GP64()
			build.VMOVDQU64(values(64*half), raw)
			build.VPSUBW(lowest(64*half), raw, code)
			build.VPMINUW(most, code, code)
			build.VPCMPEQW(most, code, mask)
			build.VPMOVWB(code, code.AsY())
			build.VMOVDQU(code.AsY(), codes(32*half))
			build.VPCOMPRESSW(raw, mask, raw)
			build.KMOVD(mask, bits.As32())
			build.VMOVDQU64(raw, escape(bits))
		}
	})
}

func encodeAVX2() {
	emit.Function("encodeAVX2",
		"func(codes []byte, escapes, values, lowest []uint16, nextCodes []byte, nextValues []uint16, shuffles *[256][16]byte) int", "is encode for a positive multiple of 64 codes.")
	most, allOnes, shuffles := emit.Splat(escapes), emit.Splat(0xFFFFFFFF), emit.Param("shuffles")
	encoder(func(codes, values, lowest func(int) operand.Mem, escape func(reg.GPVirtual) operand.Mem) {
		for half := range 2 {
			code := func(at int) reg.VecVirtual {
				return emit.Apply(build.VPMINUW, most, emit.Apply(build.VPSUBW, lowest(at), emit.Load(values(at))))
			}
			bytes, mask := emit.Apply(build.VPACKUSWB, code(64*half+32), code(64*half)), build.GP64()
			build.VPERMQ(operand.U8(0b11_01_10_00), bytes, bytes)
			build.VMOVDQU(bytes, codes(32*half))
			build.VPMOVMSKB(emit.Apply(build.VPCMPEQB, allOnes, bytes), mask.As32())
			for eight := range 4 {
				bits, raw := build.GP64(), build.XMM()
				build.MOVBLZX(mask.As8(), bits.As32())
				build.SHRL(operand.U8(8), mask.As32())
				build.SHLL(operand.U8(4), bits.As32())
				build.VMOVDQU(values(64*half+16*eight), raw)
				build.VPSHUFB(emit.At(shuffles, bits, 1, 0), raw, raw)
				build.VMOVDQU(raw, escape(bits))
			}
		}
	})
}

func widen() {
	lanes := build.GLOBL("lanes", build.RODATA|build.NOPTR)
	for lane := range 8 {
		build.DATA(4*lane, operand.U32(lane))
	}
	emit.Function("widenAVX2", "func(words []uint32, narrow []byte, values, recordWords int)",
		"is widenPlain for whole cache lines, at least one. So many values come before the first centre.")
	words, narrow, lane := emit.Base("words"), emit.Base("narrow"), emit.Load(lanes)
	values, recordWords := emit.Param("values"), emit.Param("recordWords")
	emit.Loop("vector", emit.Len("words"), 8, func(i reg.GPVirtual) {
		out, after, centre := build.YMM(), build.YMM(), build.YMM()
		build.PREFETCHT1(operand.Mem{Base: narrow, Disp: ahead})
		build.VPMOVSXWD(operand.Mem{Base: narrow}, out)
		build.CMPQ(values, operand.U8(8))
		build.JGE(operand.LabelRef("store"))

		// One lane has a centre, whose second half moves the later lanes' values.
		at := emit.SplatRegister(values.(reg.GPVirtual).As32())
		build.VPMOVSXWD(operand.Mem{Base: narrow, Disp: 2}, after)
		build.VPBROADCASTD(emit.At(narrow, values, 2, 0), centre)
		build.VBLENDVPS(emit.Apply(build.VPCMPGTD, at, lane), after, out, out)
		build.VBLENDVPS(emit.Apply(build.VPCMPEQD, at, lane), centre, out, out)
		build.ADDQ(operand.U8(2), narrow)
		build.ADDQ(recordWords, values)

		build.Label("store")
		build.VMOVNTDQ(out, emit.At(words, i, 4, 0))
		build.ADDQ(operand.U8(16), narrow)
		build.SUBQ(operand.U8(8), values)
	})
	build.SFENCE()
	emit.Return()
}
