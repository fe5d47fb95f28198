package photonfit

import "github.com/sluice-xray/sluice/internal/base/simd"

// Kernels fit whole slices.
type Kernels struct {
	singles       func(*[simd.Lanes]Single, *Model)
	pairs, refits func(*[simd.Lanes]Pair, *Model)
}

var fastKernels Kernels

// NewKernels returns those in assembly where there are any, unless plain is set.
func NewKernels(plain bool) Kernels {
	if plain {
		return Kernels{}
	}
	return fastKernels
}

// Singles fits each. Their slice must have room up to a whole vector.
func (k Kernels) Singles(all []Single, m *Model) { each(all, m, fitSingle, k.singles) }

// Pairs is as Singles.
func (k Kernels) Pairs(all []Pair, m *Model) { each(all, m, fitPair, k.pairs) }

// Refits is as Pairs, for those that it has marked.
func (k Kernels) Refits(all []Pair, m *Model) { each(all, m, refitPair, k.refits) }

func each[T any](all []T, m *Model, plain func(*T, *Model), fast func(*[simd.Lanes]T, *Model)) {
	for i := 0; fast == nil && i < len(all); i++ {
		plain(&all[i], m)
	}
	for i := 0; fast != nil && i < len(all); i += simd.Lanes {
		fast((*[simd.Lanes]T)(all[i:i+simd.Lanes]), m)
	}
}
