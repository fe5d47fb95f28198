//go:build amd64 && !noasm

package photonfit

import (
	"golang.org/x/sys/cpu"

	"github.com/sluice-xray/sluice/internal/base/simd"
)

//go:noescape
func fitSingleAVX2(tasks *[simd.Lanes]Single, model *Model)

//go:noescape
func fitPairAVX2(tasks *[simd.Lanes]Pair, model *Model)

//go:noescape
func refitPairAVX2(tasks *[simd.Lanes]Pair, model *Model)

func init() {
	if simd.AVX2 && cpu.X86.HasFMA {
		fastKernels = Kernels{fitSingleAVX2, fitPairAVX2, refitPairAVX2}
	}
}
