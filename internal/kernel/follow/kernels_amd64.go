//go:build amd64 && !noasm

package follow

import "github.com/sluice-xray/sluice/internal/base/simd"

func init() {
	if simd.AVX2 {
		narrowKernels = kernels{offsetsAVX2, deviateAVX2, tallyAVX2, totalAVX2, addSquaresAVX2, quantiseAVX2, subtractAVX2, subtractFloatAVX2, renewAVX2}
	}
	if fastKernels = narrowKernels; simd.AVX512 {
		fastKernels.deviate, fastKernels.tally, fastKernels.subtract = deviateAVX512, tallyAVX512, subtractAVX512
	}
}
