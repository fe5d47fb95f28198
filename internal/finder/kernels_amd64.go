//go:build amd64 && !noasm

package finder

func simdKernels(r Rule) kernels {
	k := map[int]kernels{
		3: {subtractAVX2, subtractFloatAVX2, decide3AVX2, gather3IntAVX2},
		5: {subtractAVX2, subtractFloatAVX2, decide5AVX2, gather5IntAVX2},
		7: {subtractAVX2, subtractFloatAVX2, decide7AVX2, gather7IntAVX2},
		9: {subtractAVX2, subtractFloatAVX2, decide9AVX2, gather9IntAVX2},
	}[r.Size]
	if r.Float {
		k.gather = map[int]gatherKernel{3: gather3FloatAVX2, 5: gather5FloatAVX2, 7: gather7FloatAVX2, 9: gather9FloatAVX2}[r.Size]
	}
	return k
}
