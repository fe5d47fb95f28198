//go:build amd64 && !noasm

package photonfit

import "github.com/sluice-xray/sluice/internal/base/simd"

//go:noescape
func fitSingleAVX2(tasks *[simd.Lanes]Single, model *Model)

//go:noescape
func fitPairAVX2(tasks *[simd.Lanes]Pair, model *Model)

func init() {
	if simd.AVX2 {
		fastKernels = Kernels{fitSingleAVX2, fitPairAVX2}
	}
}
