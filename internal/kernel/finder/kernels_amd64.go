//go:build amd64 && !noasm

package finder

import "github.com/sluice-xray/sluice/internal/base/simd"

func avx2Kernels(r Rule) kernels {
	return kernels{"avx2", subtractAVX2, subtractFloatAVX2,
		ofSize(r, decide3AVX2, decide5AVX2, decide7AVX2, decide9AVX2), ofSize(r, detect3AVX2, detect5AVX2, detect7AVX2, detect9AVX2),
		ofType(r, ofSize(r, gather3IntAVX2, gather5IntAVX2, gather7IntAVX2, gather9IntAVX2),
			ofSize(r, gather3FloatAVX2, gather5FloatAVX2, gather7FloatAVX2, gather9FloatAVX2))}
}

// avx512Kernels keep the window's columns in registers. With VBMI2 they also list
// a row's hits without a branch.
func avx512Kernels(r Rule) kernels {
	k := avx2Kernels(r)
	k.name, k.subtract = "avx512", subtractAVX512
	k.decide = ofSize(r, decide3AVX512, decide5AVX512, decide7AVX512, decide9AVX512)
	k.detect = ofSize(r, detect3AVX512, detect5AVX512, detect7AVX512, detect9AVX512)
	if simd.VBMI2 {
		k.gather = ofType(r, ofSize(r, gather3IntAVX512, gather5IntAVX512, gather7IntAVX512, gather9IntAVX512),
			ofSize(r, gather3FloatAVX512, gather5FloatAVX512, gather7FloatAVX512, gather9FloatAVX512))
	}
	return k
}

func ofSize[K any](r Rule, from3To9 ...K) K { return from3To9[r.radius()-1] }

func ofType(r Rule, integer, float gatherKernel) gatherKernel {
	if r.Float {
		return float
	}
	return integer
}

func init() {
	if simd.AVX2 {
		listBits = listBitsBMI
	}
}
