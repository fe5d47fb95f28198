//go:build amd64 && !noasm

package photonfit

import (
	"golang.org/x/sys/cpu"

	"github.com/sluice-xray/sluice/internal/base/simd"
)

//go:noescape
func fitSingle1AVX2(tasks *[2 * simd.Lanes]Single, model *Model)

//go:noescape
func fitPair1AVX2(tasks *[simd.Lanes]Pair, model *Model)

//go:noescape
func refitPair1AVX2(tasks *[simd.Lanes]Pair, model *Model)

//go:noescape
func fitSingle6AVX2(tasks *[2 * simd.Lanes]Single, model *Model)

//go:noescape
func fitPair6AVX2(tasks *[simd.Lanes]Pair, model *Model)

//go:noescape
func refitPair6AVX2(tasks *[simd.Lanes]Pair, model *Model)

func init() {
	if simd.AVX2 && cpu.X86.HasFMA {
		forOneLine, forAllLines = assembly{fitSingle1AVX2, fitPair1AVX2, refitPair1AVX2}, assembly{fitSingle6AVX2, fitPair6AVX2, refitPair6AVX2}
	}
}
