//go:build amd64 && !noasm

package filter

import "github.com/sluice-xray/sluice/internal/base/simd"

func init() {
	if simd.AVX2 {
		fastKernels = kernels{blurAVX2, sobelAVX2, thresholdAVX2}
	}
}
