//go:build amd64 && !noasm

package commonmode

import "github.com/sluice-xray/sluice/internal/base/simd"

func init() {
	if simd.AVX2 {
		fastKernels = kernels{quantiseAVX2, countBelowAVX2, selectKeyAVX2}
	}
}
