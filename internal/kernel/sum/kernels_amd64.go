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
		skippers = map[int]skipper{2: skip16AVX2, 4: skip32AVX2}
	}
}
