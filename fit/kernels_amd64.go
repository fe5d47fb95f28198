//go:build amd64 && !noasm

package fit

import (
	"golang.org/x/sys/cpu"

	"github.com/sluice-xray/sluice/internal/base/simd"
)

// The kernels are not function values, since their results would then escape to the heap.
var vectorised = simd.AVX2 && cpu.X86.HasFMA

func bell(g, gz, gzz, x []float64, mu, scale, slope float64) {
	if vectorised {
		bellAVX2(g, gz, gzz, x, mu, scale, slope, &expTerms)
	} else {
		bellGo(g, gz, gzz, x, mu, scale, slope)
	}
}

func step(f, fz, g, x []float64, mu, scale float64) {
	if vectorised {
		stepAVX2(f, fz, g, x, mu, scale, &tailTerms)
	} else {
		stepGo(f, fz, g, x, mu, scale)
	}
}

func mix(out, u, v []float64, a, b float64) {
	if vectorised {
		mixAVX2(out, u, v, a, b)
	} else {
		mixGo(out, u, v, a, b)
	}
}

func extent(out *[2][lanes]float64, v []float64) {
	if vectorised {
		extentAVX2(out, v)
	} else {
		extentGo(out, v)
	}
}

func dots(out *[4]float64, w, a, block []float64) {
	if vectorised {
		dotsAVX2(out, w, a, block)
	} else {
		dotsGo(out, w, a, block)
	}
}

func triangle(out, w, block []float64) {
	if vectorised {
		triangleAVX2(out, w, block)
	} else {
		triangleGo(out, w, block)
	}
}
