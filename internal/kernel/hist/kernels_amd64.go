//go:build amd64 && !noasm

package hist

import "github.com/sluice-xray/sluice/internal/base/simd"

func init() {
	if simd.AVX2 {
		fastKernels = kernels{trackUint16AVX2, trackFloat32AVX2, locateByRuler, prefetchAVX2}
	}
}

func locateByRuler(bins []int32, values []float32, r *ruler) {
	locateAVX2(bins, values, r.lo, r.hi, r.scale, r.bins)
}
