//go:build amd64 && !noasm

package hist

import "github.com/sluice-xray/sluice/internal/base/simd"

func init() {
	if simd.AVX2 {
		fastKernels = kernels{trackUint16AVX2, trackFloat32AVX2, locateAVX2, prefetchAVX2}
	}
}
