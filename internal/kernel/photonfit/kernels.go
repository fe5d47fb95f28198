package photonfit

import (
	"unsafe"

	"github.com/sluice-xray/sluice/internal/base/simd"
)

// Kernels fit whole slices for one model.
type Kernels struct {
	model *Model
	lines int
	assembly
}

type assembly struct {
	singles       func(*[2 * simd.Lanes]Single, *Model)
	pairs, refits func(*[simd.Lanes]Pair, *Model)
}

// Most beams have one line, and leaving out the others saves a tenth of the time.
var forOneLine, forAllLines assembly

// NewKernels returns those in assembly where there are any, unless plain is set.
func NewKernels(m *Model, plain bool) Kernels {
	k := Kernels{m, MostLines, forAllLines}
	if m.Lines[1].Cost == Never {
		k.lines, k.assembly = 1, forOneLine
	}
	if plain {
		k.assembly = assembly{}
	}
	return k
}

// Singles fits each. Their slice must have room up to a multiple of two vectors.
func (k Kernels) Singles(all []Single) { each(k, all, fitSingle, k.singles) }

// Pairs is as Singles.
func (k Kernels) Pairs(all []Pair) { each(k, all, fitPair, k.pairs) }

// Refits is as Pairs, for those that it has marked.
func (k Kernels) Refits(all []Pair) { each(k, all, refitPair, k.refits) }

func each[T any, Many [simd.Lanes]T | [2 * simd.Lanes]T](k Kernels, all []T, plain func(*T, *Model, int), fast func(*Many, *Model)) {
	for i := 0; fast == nil && i < len(all); i++ {
		plain(&all[i], k.model, k.lines)
	}
	for i, many := 0, len(*new(Many)); fast != nil && i < len(all); i += many {
		fast((*Many)(unsafe.Pointer(&all[i : i+many][0])), k.model)
	}
}
