package eta

import (
	"math"

	"github.com/sluice-xray/sluice/cluster"
)

//go:generate go run -C ../tools/asm ./eta -out ../../eta/avx2_amd64.s -stubs ../../eta/avx2_amd64.go -pkg eta

// kernels are the steps that have a faster form. The plain ones below define
// them. The others may also work on the rest of a column's last vector.
type kernels struct {
	// transpose is loadAs for whole vectors of 3×3 clusters of int32 or float32. It may be nil.
	transpose     func(b *block, records []byte, count int, integers, usesBlock bool)
	edges         func(b *block, last uint32)
	findSaturated func(b *block)
	sum           func(b *block)
	sumScaled     func(b *block, plane []float32, pitch int)
	rescale       func(b *block)
	ditherRounded func(b *block)
	measure       func(b *block, m Method)
	mark          func(b *block, low, high float32, bit uint32)
	count         func(b *block) (finite, kept int64)
	rank          func(b *block, t *lookup)
	condition     func(b *block, nodes []float32, given, ranked, into *column[float32])
	bins          func(b *block, zoom int, usesBlock bool)
}

var plainKernels = kernels{
	edges: edgesPlain, findSaturated: findSaturatedPlain, sum: sumPlain, sumScaled: sumScaledPlain, rescale: rescalePlain,
	ditherRounded: ditherRoundedPlain, measure: measurePlain, mark: markPlain, count: countPlain,
	rank: rankPlain, condition: conditionPlain, bins: binsPlain,
}

// fastKernels is replaced where the processor allows.
var fastKernels = plainKernels

// edgesPlain marks the centres in the first row or column, and those at or past the last.
func edgesPlain(b *block, last uint32) {
	clear(b.onEdge[:])
	lastX, lastY := split(last)
	for i, centre := range b.centre[:b.n] {
		if x, y := split(centre); x == 0 || y == 0 || x >= lastX || y >= lastY {
			b.onEdge.set(i)
		}
	}
}

func findSaturatedPlain(b *block) {
	clear(b.saturated[:])
	for cell := range b.cells {
		for i, value := range b.cells[cell][:b.n] {
			if value == cluster.Saturated {
				b.saturated.set(i)
			}
		}
	}
}

func sumPlain(b *block) {
	c := &b.cells
	for i := range b.energy[:b.n] {
		b.energy[i] = b.energy[i] + c[0][i] + c[1][i] + c[2][i] + c[3][i] + c[4][i] + c[5][i] + c[6][i] + c[7][i] + c[8][i]
	}
}

// sumScaledPlain looks up the scale of each cell, in a plane that starts above
// and left of pixel (0, 0), and adds up the energy in keV.
func sumScaledPlain(b *block, plane []float32, pitch int) {
	for i, centre := range b.centre[:b.n] {
		x, y := split(centre)
		for row := range 3 {
			for column, scale := range plane[(y+row)*pitch+x:][:3] {
				b.scales[3*row+column][i] = scale
				b.energy[i] += float32(scale * b.cells[3*row+column][i])
			}
		}
	}
}

func rescalePlain(b *block) {
	for cell := range b.cells {
		for i, scale := range b.scales[cell][:b.n] {
			b.cells[cell][i] *= scale
		}
	}
}

// mix is a hash in which each bit of h changes half of the result.
func mix(h uint32) uint32 {
	h = (h ^ h>>16) * mixFirst
	h = (h ^ h>>15) * mixSecond
	return h ^ h>>16
}

const (
	mixFirst  = 0x7feb352d
	mixSecond = 0x846ca68b
	// ditherStep takes a cluster's random number from one cell to the next.
	ditherStep = 0x915f77f5
)

// ditherSeed depends only on what a cluster keeps when it is reduced to 2×2.
func ditherSeed(b *block, i int) uint32 {
	return mix(mix(b.key[i]^b.centre[i]) ^ math.Float32bits(b.cells[4][i]))
}

// centred takes a random number to the range from −½ to ½.
func centred(random uint32) float32 { return float32(float32(int32(random)) * 0x1p-32) }

func ditherRoundedPlain(b *block) {
	for i := range b.key[:b.n] {
		random := ditherSeed(b, i)
		for cell := range b.cells {
			random *= ditherStep
			b.cells[cell][i] += centred(random)
		}
	}
}

func ditherTruncated(b *block) {
	for i := range b.key[:b.n] {
		random := ditherSeed(b, i)
		for cell := range b.cells {
			random *= ditherStep
			switch value := &b.cells[cell][i]; {
			case *value > 0:
				*value += centred(random) + 0.5
			case *value < 0:
				*value += centred(random) - 0.5
			default:
				*value = 2 * centred(random)
			}
		}
	}
}

func measurePlain(b *block, m Method) {
	if c := &b.cells; m == Matched {
		for i := range b.etaX[:b.n] {
			b.etaX[i] = matched(c[0][i], c[1][i], c[2][i], c[3][i], c[4][i], c[5][i], c[6][i], c[7][i], c[8][i])
			b.etaY[i] = matched(c[0][i], c[3][i], c[6][i], c[1][i], c[4][i], c[7][i], c[2][i], c[5][i], c[8][i])
		}
		return
	}
	var v [9]float32
	for i := range b.etaX[:b.n] {
		for cell := range v {
			v[cell] = b.cells[cell][i]
		}
		x, y := measure(m, &v, int(b.corner[i]), 3)
		b.etaX[i], b.etaY[i] = float32(x), float32(y)
	}
}

func (b *block) isFinite(i int) bool { return abs(b.energy[i]+b.etaX[i]+b.etaY[i]) <= math.MaxFloat32 }

func markPlain(b *block, low, high float32, bit uint32) {
	for i, energy := range b.energy[:b.n] {
		if b.isFinite(i) && low <= energy && energy < high {
			b.windows[i] |= bit
		}
	}
}

func countPlain(b *block) (finite, kept int64) {
	for i, windows := range b.windows[:b.n] {
		if b.isFinite(i) {
			finite++
		}
		if windows != 0 {
			kept++
		}
	}
	return finite, kept
}

// belowOne is the largest float32 that is less than 1.
const belowOne = 1 - 0x1p-24

// locate finds a share among steps, as a step and the way through it. It takes
// NaN to 0, so that even clusters that are left out stay inside the tables.
func locate(share, steps float32) (step int, part float32) {
	if !(share > 0) {
		share = 0
	}
	if share > belowOne {
		share = belowOne
	}
	at := float32(share * steps)
	step = int(at)
	return step, at - float32(step)
}

func between(from, to, part float32) float32 { return from + float32((to-from)*part) }

// rankPlain finds each cluster's energy bin, and the rank of each η by itself.
func rankPlain(b *block, t *lookup) {
	for i, energy := range b.energy[:b.n] {
		table := t.binOf(energy)
		x, xPart := locate(t.share(b.etaX[i]), rankSteps)
		y, yPart := locate(t.share(b.etaY[i]), rankSteps)
		x, y = x+table*rankNodes, y+table*rankNodes
		b.table[i], b.nodeX[i], b.nodeY[i] = int32(table), int32(x), int32(y)
		b.u[i], b.v[i] = between(t.rankX[x], t.rankX[x+1], xPart), between(t.rankY[y], t.rankY[y+1], yPart)
	}
}

// conditionPlain turns one rank into that among the photons that share the other.
func conditionPlain(b *block, nodes []float32, given, ranked, into *column[float32]) {
	for i, table := range b.table[:b.n] {
		row, across := locate(given[i], gridSteps)
		step, along := locate(ranked[i], gridSteps)
		near := nodes[(int(table)*gridNodes+row)*gridNodes+step:][:gridNodes+2]
		into[i] = between(between(near[0], near[1], along), between(near[gridNodes], near[gridNodes+1], along), across)
	}
}

// binsPlain finds the column and row of each photon in a zoomed image.
func binsPlain(b *block, zoom int, usesBlock bool) {
	for i := range b.binX[:b.n] {
		x, y := b.position(i, usesBlock)
		b.binX[i], b.binY[i] = int32(x*zoom>>fineBits), int32(y*zoom>>fineBits)
	}
}
