// Command sum generates the AVX2 kernels of package sum. Their plain Go twins
// in that package define what they compute.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

type instruction = func(...operand.Op)

const vectorBytes = 32

func main() {
	emit.Generate(func() {
		addNarrow("Uint8", 1, build.VPMOVZXBD)
		addNarrow("Uint16", 2, build.VPMOVZXWD)
		addNarrow("Int16", 2, build.VPMOVSXWD)
		addWide("Uint32", build.VPMOVZXDQ)
		addWide("Int32", build.VPMOVSXDQ)
		addRounded()
		addFloats()
		siftUint16()
		siftRounded()
		totals()
		skip("skip16AVX2", build.VPBROADCASTW, build.VPSUBW, build.VPMAXUW)
		skip("skip32AVX2", build.VPBROADCASTD, build.VPSUBD, build.VPMAXUD)
	})
}

// adder is the frame of a kernel: a loop over its pixels, and in that one over its frames.
type adder struct {
	size                 int // of a value
	sums, pixels, starts reg.Register
	frames               reg.Register
}

func newAdder(name string, size int) adder {
	emit.Function("add"+name+"AVX2", "func(sums, rests []int64, pixels []byte, starts []int, rounder float64)", "is a kernel for a positive multiple of 32 pixels.")
	return adderOf(size)
}

func newSifter(name string, size int) adder {
	emit.Function("sift"+name+"AVX2", "func(sums []int64, marked []uint32, pixels []byte, starts []int, rounder float64)", "is a sifter.")
	return adderOf(size)
}

func adderOf(size int) adder {
	return adder{size, emit.Base("sums"), emit.Base("pixels"), emit.Base("starts"), emit.Len("starts")}
}

// eachFrame gives body the place of each frame's values, some pixels after pixel i.
func (a adder) eachFrame(i reg.Register, body func(value func(after int) operand.Mem)) {
	const ahead = 512 // bytes; a core's own prefetch follows only a few frames at once
	emit.Loop("frame", a.frames, 1, func(f reg.GPVirtual) {
		start := build.GP64()
		build.MOVQ(emit.At(a.starts, f, 8, 0), start)
		build.ADDQ(a.pixels, start)
		build.PREFETCHT0(emit.At(start, i, uint8(a.size), ahead))
		body(func(after int) operand.Mem { return emit.At(start, i, uint8(a.size), after*a.size) })
	})
}

// vectors returns n of them from a plane, from pixel i on.
func vectors(plane, i reg.Register, n int) (all []reg.VecVirtual) {
	for k := range n {
		all = append(all, emit.Load(emit.At(plane, i, 8, k*vectorBytes)))
	}
	return all
}

func store(plane, i reg.Register, all []reg.VecVirtual) {
	for k, v := range all {
		build.VMOVUPS(v, emit.At(plane, i, 8, k*vectorBytes))
	}
}

// addNarrow adds its frames in 32 bits, which hold 32,767 of them.
func addNarrow(name string, size int, widen instruction) {
	a := newAdder(name, size)
	emit.Loop("next", emit.Len("sums"), 32, func(i reg.GPVirtual) {
		narrow := zeros()
		a.eachFrame(i, func(value func(int) operand.Mem) {
			for k, sum := range narrow {
				build.VPADDD(emit.Apply(widen, value(8*k)), sum, sum)
			}
		})
		a.addWidened(i, narrow)
	})
	emit.Return()
}

func zeros() (all [4]reg.VecVirtual) {
	for k := range all {
		all[k] = build.YMM()
		build.VPXOR(all[k], all[k], all[k])
	}
	return all
}

func (a adder) addWidened(i reg.Register, narrow [4]reg.VecVirtual) {
	for k, sum := range narrow {
		upper := build.XMM()
		build.VEXTRACTI128(operand.U8(1), sum, upper)
		for h, half := range []operand.Op{sum.AsX(), upper} {
			at := emit.At(a.sums, i, 8, (2*k+h)*vectorBytes)
			build.VMOVUPS(emit.Apply(build.VPADDQ, at, emit.Apply(build.VPMOVSXDQ, half)), at)
		}
	}
}

// gather puts the signs of a vector's lanes into bits, from some place on.
func gather(signs func(from, to operand.Op), v reg.VecVirtual, place int, bits reg.GPVirtual) {
	some := build.GP32()
	signs(v, some)
	build.SHLL(operand.U8(place), some)
	build.ORL(some, bits.As32())
}

func siftUint16() {
	a, marked, mark := newSifter("Uint16", 2), emit.Base("marked"), emit.Splat(0xFFFF)
	emit.Loop("next", emit.Len("sums"), 32, func(i reg.GPVirtual) {
		narrow, highest := zeros(), zeros()
		a.eachFrame(i, func(value func(int) operand.Mem) {
			for k, sum := range narrow {
				v := emit.Apply(build.VPMOVZXWD, value(8*k))
				build.VPADDD(v, sum, sum)
				build.VPMAXUD(v, highest[k], highest[k])
			}
		})
		bits := emit.Zero()
		for k, sum := range narrow {
			isMarked := emit.Apply(build.VPCMPEQD, mark, highest[k])
			build.VPANDN(sum, isMarked, sum)
			gather(build.VMOVMSKPS, isMarked, 8*k, bits)
		}
		build.MOVL(bits.As32(), operand.Mem{Base: marked})
		build.ADDQ(operand.U8(4), marked)
		a.addWidened(i, narrow)
	})
	emit.Return()
}

// siftRounded lets a NaN spoil the sum in its register, and then keeps the one in memory.
func siftRounded() {
	const unordered = 3
	a, marked, rounder := newSifter("Rounded", 4), emit.Base("marked"), emit.Apply(build.VBROADCASTSD, emit.Address("rounder"))
	emit.Loop("next", emit.Len("sums"), 16, func(i reg.GPVirtual) {
		sums := vectors(a.sums, i, 4)
		a.eachFrame(i, func(value func(int) operand.Mem) {
			for k, sum := range sums {
				addRoundedTo(sum, value(4*k), rounder)
			}
		})
		bits := emit.Zero()
		for k, sum := range sums {
			isMarked := build.YMM()
			build.VCMPPD(operand.U8(unordered), sum, sum, isMarked)
			build.VBLENDVPD(isMarked, emit.At(a.sums, i, 8, k*vectorBytes), sum, sum)
			gather(build.VMOVMSKPD, isMarked, 4*k, bits)
		}
		build.MOVW(bits.As16(), operand.Mem{Base: marked})
		build.ADDQ(operand.U8(2), marked)
		store(a.sums, i, sums)
	})
	emit.Return()
}

// inRegisters takes 16 sums at a time through the frames.
func (a adder) inRegisters(add func(value operand.Mem, sum reg.VecVirtual)) {
	emit.Loop("next", emit.Len("sums"), 16, func(i reg.GPVirtual) {
		sums := vectors(a.sums, i, 4)
		a.eachFrame(i, func(value func(int) operand.Mem) {
			for k, sum := range sums {
				add(value(4*k), sum)
			}
		})
		store(a.sums, i, sums)
	})
	emit.Return()
}

func addWide(name string, widen instruction) {
	newAdder(name, 4).inRegisters(func(value operand.Mem, sum reg.VecVirtual) { build.VPADDQ(emit.Apply(widen, value), sum, sum) })
}

func addRounded() {
	a, rounder := newAdder("Rounded", 4), emit.Apply(build.VBROADCASTSD, emit.Address("rounder"))
	a.inRegisters(func(value operand.Mem, sum reg.VecVirtual) { addRoundedTo(sum, value, rounder) })
}

func addRoundedTo(sum reg.VecVirtual, value operand.Mem, rounder reg.VecVirtual) {
	build.VADDPD(emit.Apply(build.VSUBPD, rounder, emit.Apply(build.VADDPD, rounder, emit.Apply(build.VCVTPS2PD, value))), sum, sum)
}

func addFloats() {
	a, restPlane := newAdder("Float32", 4), emit.Base("rests")
	minus := func(a, b reg.VecVirtual) reg.VecVirtual { return emit.Apply(build.VSUBPD, b, a) }
	emit.Loop("next", emit.Len("sums"), 16, func(i reg.GPVirtual) {
		sums, rests := vectors(a.sums, i, 4), vectors(restPlane, i, 4)
		a.eachFrame(i, func(value func(int) operand.Mem) {
			for k, sum := range sums {
				v := emit.Apply(build.VCVTPS2PD, value(4*k))
				next := emit.Apply(build.VADDPD, v, sum)
				part := minus(next, sum)
				build.VADDPD(emit.Apply(build.VADDPD, minus(v, part), minus(sum, minus(next, part))), rests[k], rests[k])
				build.VMOVAPD(next, sum)
			}
		})
		store(a.sums, i, sums)
		store(restPlane, i, rests)
	})
	emit.Return()
}

func totals() {
	emit.Function("laneTotalsAVX2", "func(lanes *[16]float64, values []float32)", "is laneTotals.")
	lanes, values, zero := emit.Param("lanes"), emit.Base("values"), emit.Zero()
	sums := vectors(lanes, zero, 4)
	emit.Loop("next", emit.Len("values"), 16, func(i reg.GPVirtual) {
		for k, sum := range sums {
			build.VADDPD(emit.Apply(build.VCVTPS2PD, emit.At(values, i, 4, 16*k)), sum, sum)
		}
	})
	store(lanes, zero, sums)
	emit.Return()

	emit.Function("byteTotalsAVX2", "func(values []uint16) (all, low uint64)", "adds up all bytes, and the low ones, of a positive multiple of 16 values.")
	values, all, low, none, lowBytes := emit.Base("values"), emit.Splat(0), emit.Splat(0), emit.Splat(0), emit.Splat(0x00FF00FF)
	emit.Loop("next", emit.Len("values"), 16, func(i reg.GPVirtual) {
		v := emit.Load(emit.At(values, i, 2, 0))
		add := func(bytes, sum reg.VecVirtual) {
			part := build.YMM()
			build.VPSADBW(none, bytes, part)
			build.VPADDQ(part, sum, sum)
		}
		add(v, all)
		add(emit.Apply(build.VANDPS, lowBytes, v), low)
	})
	across := func(v reg.VecVirtual) reg.Register {
		x, total := build.XMM(), build.GP64()
		build.VEXTRACTI128(operand.U8(1), v, x)
		build.VPADDQ(v.AsX(), x, x)
		build.VPSRLDQ(operand.U8(8), x, v.AsX())
		build.VPADDQ(v.AsX(), x, x)
		build.VMOVQ(x, total)
		return total
	}
	emit.Return(across(all), across(low))
}

func skip(name string, broadcast, subtract, larger instruction) {
	emit.Function(name, "func(pixels []byte, least, width, keep uint32) (bytes int)", "is a skipper.")
	pixels, last, done := emit.Base("pixels"), emit.Len("pixels"), emit.Zero()
	splat := func(name string) reg.VecVirtual { return emit.Apply(broadcast, emit.SplatParam(name).AsX()) }
	least, width, keep := splat("least"), splat("width"), splat("keep")
	distance := func(offset int) reg.VecVirtual {
		return emit.Apply(subtract, least, emit.Apply(build.VANDPS, emit.At(pixels, done, 1, offset), keep))
	}
	build.SUBQ(operand.U8(2*vectorBytes), last)
	build.Label("next")
	build.CMPQ(done, last)
	build.JG(operand.LabelRef("end"))
	beyond := emit.Apply(build.VXORPS, width, emit.Apply(larger, width, emit.Apply(larger, distance(0), distance(vectorBytes))))
	build.VPTEST(beyond, beyond)
	build.JNE(operand.LabelRef("end"))
	build.ADDQ(operand.U8(2*vectorBytes), done)
	build.JMP(operand.LabelRef("next"))
	build.Label("end")
	emit.Return(done)
}
