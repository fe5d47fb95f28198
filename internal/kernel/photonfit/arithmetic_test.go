package photonfit

import (
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestFusedProductsAreRoundedOnce(t *testing.T) {
	// Rounding to float64 first would put the sums of these exactly between two float32.
	cases := [][3]float32{{1 + 0x1p-12, 1 + 0x1p-12, 0x1p-70}, {1 + 0x1p-12, 1 + 0x1p-12, -0x1p-70}, {1 + 0x1p-12, 1 + 3*0x1p-12, -0x1p-70}}
	for r := rand.New(rand.NewPCG(3, 4)); len(cases) < 2000; {
		cases = append(cases, [3]float32{float32(r.NormFloat64()), float32(r.NormFloat64()), float32(r.NormFloat64())})
	}
	exact := func(v float32) *big.Float { return big.NewFloat(float64(v)).SetPrec(400) }
	for _, c := range cases {
		sum := exact(c[0])
		if want, _ := sum.Add(sum.Mul(sum, exact(c[1])), exact(c[2])).Float32(); fma(c[0], c[1], c[2]) != want {
			t.Errorf("%v gives %v, not %v", c, fma(c[0], c[1], c[2]), want)
		}
	}
}
