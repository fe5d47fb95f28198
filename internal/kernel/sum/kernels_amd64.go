//go:build amd64 && !noasm

package sum

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
)

func init() {
	if simd.AVX2 {
		fastKernels = map[kernelKey]kernel{
			{frame.Uint8, false}: addUint8AVX2, {frame.Uint16, false}: addUint16AVX2, {frame.Uint32, false}: addUint32AVX2,
			{frame.Int16, false}: addInt16AVX2, {frame.Int32, false}: addInt32AVX2,
			{frame.Float32, false}: addFloat32AVX2, {frame.Float32, true}: addRoundedAVX2,
		}
		sifters = map[frame.Type]sifter{frame.Uint16: siftUint16AVX2, frame.Float32: siftRoundedAVX2}
		fastLaneTotals = func(values []float32) (lanes [totalLanes]float64) {
			laneTotalsAVX2(&lanes, values)
			return lanes
		}
		fastTotal16 = func(values []uint16) uint64 {
			all, low := byteTotalsAVX2(values)
			return (all-low)<<8 + low
		}
		skippers = map[int]skipper{2: skip16AVX2, 4: skip32AVX2}
	}
}
