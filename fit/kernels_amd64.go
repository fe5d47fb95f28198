//go:build amd64 && !noasm

package fit

import (
	"golang.org/x/sys/cpu"

	"github.com/sluice-xray/sluice/internal/simd"
)

// The kernels are not function values, since the terms would then escape to the heap.
var vectorised = simd.AVX2 && cpu.X86.HasFMA

func bell(g, gz, gzz, x []float64, mu, scale float64) {
	if vectorised {
		bellAVX2(g, gz, gzz, x, mu, scale, &expTerms)
	} else {
		bellGo(g, gz, gzz, x, mu, scale)
	}
}

func step(f, fz, g, x []float64, mu, scale float64) {
	if vectorised {
		stepAVX2(f, fz, g, x, mu, scale, &tailTerms)
	} else {
		stepGo(f, fz, g, x, mu, scale)
	}
}

func combine(out []float64, terms ...term) {
	if !vectorised {
		combineGo(out, terms)
		return
	}
	scaleAVX2(out, terms[0].vector, terms[0].factor)
	for _, t := range terms[1:] {
		addScaledAVX2(out, t.vector, t.factor)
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
