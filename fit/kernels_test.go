package fit

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBellAndStepAgreeWithPackageMath(t *testing.T) {
	x := grid(4000, -reach, reach)
	bells, steps := Gaussian.Evaluate(x, vector{1, 0, 1}), GaussianErfcPlateau.Evaluate(x, vector{0, 1, 0, 1})
	for i, z := range x {
		if !(math.Abs(bells[i]/math.Exp(-z*z/2)-1) < 1e-12 && math.Abs(steps[i]/(math.Erfc(z/math.Sqrt2)/2)-1) < 1e-12) {
			t.Fatalf("at %v: bell %v, step %v", z, bells[i], steps[i])
		}
	}
}

// The outputs lie between inputs and spare values, so a stray write shows too.
func TestKernelsGiveTheBitsOfPlainGo(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	for range 300 {
		n, mu, scale := lanes*(1+random.IntN(30)), random.NormFloat64(), 10*random.NormFloat64()
		fast := make([]float64, 14*(n+1)+4*columnCount)
		for i := range fast {
			fast[i] = random.NormFloat64()
		}
		plain := slices.Clone(fast)
		f := func(k int) []float64 { return fast[1+k*(n+1):][:n] }
		p := func(k int) []float64 { return plain[1+k*(n+1):][:n] }
		bell(f(1), f(2), f(3), f(0), mu, scale, 1.7)
		bellGo(p(1), p(2), p(3), p(0), mu, scale, 1.7)
		step(f(4), f(5), f(1), f(0), mu, scale)
		stepGo(p(4), p(5), p(1), p(0), mu, scale)
		mix(f(6), f(6), f(7), mu, scale)
		mixGo(p(6), p(6), p(7), mu, scale)
		var got, want [2][lanes]float64
		extent(&got, f(0))
		extentGo(&want, p(0))
		dots((*[4]float64)(f(8)), f(0), f(7), fast[9*(n+1):])
		dotsGo((*[4]float64)(p(8)), p(0), p(7), plain[9*(n+1):])
		triangle(fast[14*(n+1):], f(0), fast[9*(n+1):])
		triangleGo(plain[14*(n+1):], p(0), plain[9*(n+1):])
		if got != want || !slices.Equal(fast, plain) {
			t.Fatalf("they differ for %d values", n)
		}
	}
}
