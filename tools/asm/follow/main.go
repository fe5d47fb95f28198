// Command follow generates the AVX2 and AVX-512 kernels of internal/kernel/follow. Their plain
// Go twins in that package define what they compute.
package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sluice-xray/sluice/tools/asm/emit"
)

const (
	lanes, words = 8, 16 // in a vector
	marginBytes  = 2 * words
	signBit      = 1 << 31
	// ahead is how many bytes ahead a frame is fetched.
	ahead = 2048
)

// Predicates of VCMPPS.
const (
	unordered = operand.U8(3)
	notAtMost = operand.U8(6) // true for NaN
)

const (
	deviateSignature  = "func(distances, loud []int16, keys []uint16, reference, limit, rough []int16, rows, cols, stride, wrap int, full, fullStaged uint32) (saturated bool)"
	tallySignature    = "func(distances, loud, limit, sums, counts, columnSums, columnCounts []int16, rows, stride int)"
	subtractSignature = "func(v []float32, raw []uint16, mean, shift []float32, wrap int, absent, odd uint32) (anyOdd bool)"
)

func main() {
	emit.Generate(offsets, deviate, deviateWide, tally, tallyWide, total, addSquares, quantise, subtract, subtractWide, subtractFloat, renew)
}

func splatWord(word uint16) reg.VecVirtual { return emit.Splat(uint32(word) * 0x10001) }

func splatWordParam(name string) reg.VecVirtual {
	return emit.Apply(build.VPBROADCASTW, emit.SplatParam(name).AsX())
}

// wrapped returns a column's place in a line of groups.
func wrapped(x, wrap reg.Register) reg.Register {
	at := build.GP64()
	build.MOVQ(x, at)
	build.ANDQ(wrap, at)
	return at
}

// returnAny returns whether a vector has a bit set.
func returnAny(v reg.VecVirtual) {
	set := build.GP8()
	build.VPTEST(v, v)
	build.SETNE(set)
	emit.Return(set)
}

// eachRow emits a loop over the rows, and one over each row's vectors of so many keys. After
// a row it moves the planes on by a stride, the lines of marks by that and their margins, and calls next.
func eachRow(step int, planes, marks []reg.Register, next func(), body func(x reg.GPVirtual)) {
	left := build.AllocLocal(8)
	build.MOVQ(emit.Param("rows"), left)
	build.Label("row")
	emit.Loop("next", emit.Address("stride"), step, body)
	stride := emit.Param("stride")
	for _, plane := range planes {
		build.LEAQ(emit.At(plane, stride, 2, 0), plane)
	}
	for _, line := range marks {
		build.LEAQ(emit.At(line, stride, 2, 2*marginBytes), line)
	}
	next()
	build.DECQ(left)
	build.JNZ(operand.LabelRef("row"))
}

// nextKeys moves on to the next row of a frame.
func nextKeys(keys reg.Register) func() {
	return func() { build.LEAQ(emit.At(keys, emit.Param("cols"), 2, 0), keys) }
}

// threeLines returns the lines of marks above, of and below the first row.
func threeLines() (above, beside, below reg.Register) {
	above, beside, below, stride := emit.Base("loud"), build.GP64(), build.GP64(), emit.Param("stride")
	build.LEAQ(emit.At(above, stride, 2, 2*marginBytes), beside)
	build.LEAQ(emit.At(beside, stride, 2, 2*marginBytes), below)
	return above, beside, below
}

func offsets() {
	emit.Function("offsetsAVX2", "func(values []int16, keys []uint16, reference []int16, largest uint32) (present int)", "is offsets.")
	values, keys, reference, present := emit.Base("values"), emit.Base("keys"), emit.Base("reference"), emit.Zero()
	largest, top, lowest, highest, none := splatWordParam("largest"), splatWord(0x8000), splatWord(0x8001), splatWord(math.MaxInt16-1), splatWord(math.MaxInt16)
	emit.Loop("next", emit.Len("values"), words, func(x reg.GPVirtual) {
		key, bits := emit.Load(emit.At(keys, x, 2, 0)), build.GP64()
		d := emit.Apply(build.VPSUBSW, emit.At(reference, x, 2, 0), emit.Apply(build.VXORPS, top, key))
		d = emit.Apply(build.VPMINSW, highest, emit.Apply(build.VPMAXSW, lowest, d))
		there := emit.Apply(build.VPCMPEQW, key, emit.Apply(build.VPMINUW, largest, key))
		build.VPBLENDVB(there, d, none, d)
		build.VMOVDQU(d, emit.At(values, x, 2, 0))
		build.VPMOVMSKB(there, bits.As32())
		build.POPCNTL(bits.As32(), bits.As32())
		build.ADDQ(bits, present)
	})
	build.SHRQ(operand.U8(1), present) // two bits for each key
	emit.Return(present)
}

func deviate() {
	emit.Function("deviateAVX2", deviateSignature, "is deviate.")
	distances, loud, keys := emit.Base("distances"), emit.Base("loud"), emit.Base("keys")
	reference, limit, rough, wrap := emit.Base("reference"), emit.Base("limit"), emit.Base("rough"), emit.Param("wrap")
	full, fullStaged, top, lowest, saturated := splatWordParam("full"), splatWordParam("fullStaged"), splatWord(0x8000), splatWord(0x8001), emit.Splat(0)
	eachRow(words, []reg.Register{distances, reference, limit}, []reg.Register{loud}, nextKeys(keys), func(x reg.GPVirtual) {
		build.PREFETCHT0(emit.At(keys, x, 2, ahead))
		key := emit.Load(emit.At(keys, x, 2, 0))
		either := emit.Apply(build.VORPS, emit.Apply(build.VPCMPEQW, full, key), emit.Apply(build.VPCMPEQW, fullStaged, emit.Apply(build.VORPS, top, key)))
		build.VPOR(either, saturated, saturated)
		d := emit.Apply(build.VPSUBSW, emit.At(reference, x, 2, 0), emit.Apply(build.VXORPS, top, key))
		build.VPSUBSW(emit.At(rough, wrapped(x, wrap), 2, 0), d, d)
		build.VPMAXSW(lowest, d, d)
		build.VMOVDQU(d, emit.At(distances, x, 2, 0))
		build.VMOVDQU(emit.Apply(build.VPCMPGTW, emit.At(limit, x, 2, 0), emit.Apply(build.VPABSW, d)), emit.At(loud, x, 2, marginBytes))
	})
	returnAny(saturated)
}

func tally() {
	emit.Function("tallyAVX2", tallySignature, "is tally.")
	above, beside, below := threeLines()
	distances, limit := emit.Base("distances"), emit.Base("limit")
	sums, counts, columnSums, columnCounts := emit.Base("sums"), emit.Base("counts"), emit.Base("columnSums"), emit.Base("columnCounts")
	masked, one, inside := splatWord(math.MaxInt16), splatWord(1), splatWord(256)
	eachRow(words, []reg.Register{distances, limit, sums, counts}, []reg.Register{above, beside, below}, func() {}, func(x reg.GPVirtual) {
		own := emit.Load(emit.At(beside, x, 2, marginBytes))
		outside := emit.Apply(build.VORPS, own, emit.Apply(build.VPCMPEQW, emit.At(limit, x, 2, 0), masked))
		busy := outside
		for _, other := range []operand.Mem{emit.At(above, x, 2, marginBytes), emit.At(below, x, 2, marginBytes),
			emit.At(beside, x, 2, marginBytes-2), emit.At(beside, x, 2, marginBytes+2)} {
			busy = emit.Apply(build.VORPS, other, busy)
		}
		d, quiet := emit.Apply(build.VANDNPS, emit.At(distances, x, 2, 0), busy), emit.Apply(build.VANDNPS, one, busy)
		plus := func(line reg.Register, v vector) vector { return emit.Apply(build.VPADDW, emit.At(line, x, 2, 0), v) }
		storeAll(x, []reg.Register{distances, sums, counts, columnSums, columnCounts},
			d, plus(sums, d), plus(counts, emit.Apply(build.VORPS, quiet, emit.Apply(build.VANDNPS, inside, outside))), plus(columnSums, d), plus(columnCounts, quiet))
	})
	emit.Return()
}

// storeAll comes after all loads: one that followed a store at the same offset of another page would wait for it.
func storeAll(x reg.Register, lines []reg.Register, values ...vector) {
	for i, v := range values {
		build.VMOVUPS(v, emit.At(lines[i], x, 2, 0))
	}
}

func total() {
	emit.Function("totalAVX2", "func(sums, counts []int16) (sum, count int)", "is total.")
	sums, counts, one, sum, count := emit.Base("sums"), emit.Base("counts"), splatWord(1), emit.Splat(0), emit.Splat(0)
	emit.Loop("next", emit.Len("sums"), words, func(x reg.GPVirtual) {
		build.VPADDD(emit.Apply(build.VPMADDWD, emit.At(sums, x, 2, 0), one), sum, sum)
		build.VPADDD(emit.Apply(build.VPMADDWD, emit.At(counts, x, 2, 0), one), count, count)
	})
	both, upper := build.YMM(), build.XMM()
	build.VPHADDD(count, sum, both)
	build.VEXTRACTI128(operand.U8(1), both, upper)
	build.VPADDD(upper, both.AsX(), upper)
	build.VPHADDD(upper, upper, upper)
	first, second := build.GP64(), build.GP64()
	build.VMOVQ(upper, second)
	build.MOVLQSX(second.As32(), first)
	build.SARQ(operand.U8(32), second)
	emit.Return(first, second)
}

func addSquares() {
	emit.Function("addSquaresAVX2", "func(squares []int32, distances []int16)", "is addSquares.")
	squares, distances := emit.Base("squares"), emit.Base("distances")
	emit.Loop("next", emit.Len("squares"), lanes, func(x reg.GPVirtual) {
		d := emit.Apply(build.VPMOVZXWD, emit.At(distances, x, 2, 0))
		build.VMOVDQU(emit.Apply(build.VPADDD, emit.At(squares, x, 4, 0), emit.Apply(build.VPMADDWD, d, d)), emit.At(squares, x, 4, 0))
	})
	emit.Return()
}

// absentFloats returns a function that finds the calibrated values that are absent.
func absentFloats() func(raw reg.VecVirtual) reg.VecVirtual {
	largest, sign := emit.Splat(math.Float32bits(1e12)), emit.Splat(signBit)
	return func(raw reg.VecVirtual) reg.VecVirtual {
		return emit.Compare(emit.Apply(build.VANDNPS, raw, sign), notAtMost, largest)
	}
}

func quantise() {
	emit.Function("quantiseAVX2", "func(keys []uint16, raw, base []float32, scale float32)", "is quantise.")
	keys, raw, base, scale := emit.Base("keys"), emit.Base("raw"), emit.Base("base"), emit.Apply(build.VBROADCASTSS, emit.Address("scale"))
	lo, hi, zeroKey, absentKey := emit.Splat(math.Float32bits(-0x8000)), emit.Splat(math.Float32bits(0x7FFD)), emit.Splat(0x8000), emit.Splat(0xFFFF)
	absent := absentFloats()
	emit.Loop("next", emit.Len("keys"), lanes, func(x reg.GPVirtual) {
		r := emit.Load(emit.At(raw, x, 4, 0))
		key := emit.Apply(build.VMULPS, scale, emit.Apply(build.VSUBPS, emit.At(base, x, 4, 0), r))
		build.VCVTPS2DQ(emit.Apply(build.VMINPS, hi, emit.Apply(build.VMAXPS, lo, key)), key)
		build.VBLENDVPS(absent(r), absentKey, emit.Apply(build.VPADDD, zeroKey, key), key)
		upper := build.XMM()
		build.VEXTRACTI128(operand.U8(1), key, upper)
		build.VPACKUSDW(upper, key.AsX(), upper)
		build.VMOVDQU(upper, emit.At(keys, x, 2, 0))
	})
	emit.Return()
}

// subtraction returns a function that stores a vector of v.
func subtraction() func(x reg.Register, raw reg.VecVirtual) {
	out, mean, shift, wrap, absent := emit.Base("v"), emit.Base("mean"), emit.Base("shift"), emit.Param("wrap"), emit.SplatParam("absent")
	return func(x reg.Register, raw reg.VecVirtual) {
		build.PREFETCHT0(emit.At(mean, x, 4, ahead))
		v := emit.Apply(build.VSUBPS, emit.At(mean, x, 4, 0), raw)
		build.VSUBPS(emit.At(shift, wrapped(x, wrap), 4, 0), v, v)
		build.VBLENDVPS(emit.Compare(v, unordered, v), absent, v, v)
		build.VMOVUPS(v, emit.At(out, x, 4, 0))
	}
}

func subtract() {
	emit.Function("subtractAVX2", subtractSignature, "is subtract.")
	raw, store, highest := emit.Base("raw"), subtraction(), emit.Splat(0)
	emit.Loop("next", emit.Len("v"), lanes, func(x reg.GPVirtual) {
		build.PREFETCHT0(emit.At(raw, x, 2, ahead))
		r := emit.Apply(build.VPMOVZXWD, emit.At(raw, x, 2, 0))
		build.VPMAXUD(r, highest, highest)
		store(x, emit.Apply(build.VCVTDQ2PS, r))
	})
	returnAny(emit.Apply(build.VPCMPEQD, highest, emit.Apply(build.VPMAXUD, emit.SplatParam("odd"), highest)))
}

func subtractFloat() {
	emit.Function("subtractFloatAVX2", "func(v, raw, mean, shift []float32, wrap int, absent uint32) (anyOdd bool)", "is subtractFloat.")
	raw, store, absent, zero, odd := emit.Base("raw"), subtraction(), absentFloats(), emit.Splat(0), emit.Splat(0)
	emit.Loop("next", emit.Len("v"), lanes, func(x reg.GPVirtual) {
		r := emit.Apply(build.VADDPS, emit.At(raw, x, 4, 0), zero)
		build.VORPS(absent(r), odd, odd)
		store(x, r)
	})
	returnAny(odd)
}
