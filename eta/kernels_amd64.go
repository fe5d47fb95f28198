//go:build amd64 && !noasm

package eta

import (
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/base/simd"
)

func init() {
	if !simd.AVX2 {
		return
	}
	fastKernels = kernels{
		transpose: func(b *block, records []byte, count int, integers, usesBlock bool) {
			convert := uint32(0)
			if integers {
				convert = math.MaxUint32
			}
			transposeAVX2(&records[0], &b.centre[b.n], &b.cells[0][b.n], convert, count)
			if usesBlock {
				bestBlockAVX2(&b.cells[0][b.n], &b.corner[b.n], count)
			}
		},
		edges:         func(b *block, last uint32) { edgesAVX2(&b.centre[0], &b.onEdge[0], last, b.n) },
		findSaturated: func(b *block) { findValueAVX2(&b.cells[0][0], &b.saturated[0], cluster.Saturated, b.n) },
		sum:           func(b *block) { sumAVX2(&b.cells[0][0], &b.energy[0], b.n) },
		sumScaled: func(b *block, plane []float32, pitch int) {
			clear(b.centre[b.n:][:simd.Lanes]) // keeps the rest of the last vector inside the plane
			sumScaledAVX2(&b.cells[0][0], &b.scales[0][0], &b.energy[0], &b.centre[0], &plane[0], uint32(pitch), b.n)
		},
		rescale: func(b *block) { rescaleAVX2(&b.cells[0][0], &b.scales[0][0], b.n) },
		ditherRounded: func(b *block) {
			ditherAVX2(&b.cells[0][0], &b.key[0], &b.centre[0], mixFirst, mixSecond, ditherStep, b.n)
		},
		measure: measureAVX2,
		bins: func(b *block, zoom int, usesBlock bool) {
			block := uint32(0)
			if usesBlock {
				block = 1
			}
			binsAVX2(&b.u[0], &b.centre[0], &b.corner[0], &b.binX[0], 0, block, uint32(zoom), b.n)
			binsAVX2(&b.v[0], &b.centre[0], &b.corner[0], &b.binY[0], 1, block, uint32(zoom), b.n)
		},
		mark: func(b *block, low, high float32, bit uint32) {
			markAVX2(&b.energy[0], &b.etaX[0], &b.etaY[0], &b.windows[0], low, high, bit, b.n)
		},
		count: func(b *block) (finite, kept int64) {
			return countAVX2(&b.energy[0], &b.etaX[0], &b.etaY[0], &b.windows[0], b.n)
		},
		rank: func(b *block, t *lookup) {
			clear(b.table[:])
			for _, cut := range t.cuts {
				passCutAVX2(&b.energy[0], &b.table[0], cut, b.n)
			}
			rankAVX2(&b.etaX[0], &t.rankX[0], &b.u[0], &b.table[0], &b.nodeX[0], t.low, t.scale, b.n)
			rankAVX2(&b.etaY[0], &t.rankY[0], &b.v[0], &b.table[0], &b.nodeY[0], t.low, t.scale, b.n)
		},
		condition: func(b *block, nodes []float32, given, ranked, into *column[float32]) {
			conditionAVX2(&b.table[0], &nodes[0], &given[0], &ranked[0], &into[0], b.n)
		},
	}
}

func measureAVX2(b *block, m Method) {
	cells, corner, x, y := &b.cells[0][0], &b.corner[0], &b.etaX[0], &b.etaY[0]
	switch m {
	case Eta2:
		eta2AVX2(cells, corner, x, y, b.n)
	case FullEta2:
		fullEta2AVX2(cells, corner, x, y, b.n)
	case Eta3:
		eta3AVX2(cells, corner, x, y, b.n)
	case CrossEta3:
		crossEta3AVX2(cells, corner, x, y, b.n)
	default:
		matchedAVX2(cells, x, y, leastWeight, b.n)
	}
}
