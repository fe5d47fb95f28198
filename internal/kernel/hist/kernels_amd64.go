//go:build amd64 && !noasm

package hist

import "github.com/sluice-xray/sluice/internal/base/simd"

func init() {
	if simd.AVX2 {
		fastKernels = kernels{trackUint16AVX2, trackFloat32AVX2, locateByRuler, prefetchAVX2}
	}
}

func locateByRuler(bins []int32, values []float32, r *ruler) {
	count := len(r.edges) - 1
	locateAVX2(bins, values, r.lo, r.hi-r.lo, r.scale, float64(count), r.lo32, r.hi32, uint32(count-1))
}
