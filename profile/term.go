package profile

import (
	"math"
	"math/cmplx"
)

type shape int

const (
	gaussian shape = iota
	lorentzian
	flatTop // a Gaussian that is smeared evenly over a stretch
	tailed  // the Gaussians of tailedParts
)

// tailedParts have the shape of a sensor's position errors, which are small near a pixel's border and large where photons
// share little charge or overlap. Each is a share of a term's area, and a factor on its width.
var tailedParts = [...]struct{ share, wider float64 }{{0.5, 0.36}, {0.4, 1}, {0.1, 2.7}}

func (t term) part(i int) term {
	return term{gaussian, t.area * tailedParts[i].share, t.centre, t.width * tailedParts[i].wider, 0}
}

// term is a part of a spread function.
type term struct {
	shape
	area, centre float64
	width        float64 // σ, or a Lorentzian's half width
	smear        float64 // half the stretch of a flatTop
}

func normal(z float64) float64      { return math.Exp(-z*z/2) / math.Sqrt(2*math.Pi) }
func normalBelow(z float64) float64 { return math.Erfc(-z/math.Sqrt2) / 2 }

// primitives are a function's derivative, itself, and its first three integrals.
type primitives [5]float64

// The indices of primitives.
const (
	density = 1 + iota
	integral
	secondIntegral
)

func gaussianPrimitives(x, sigma float64) primitives {
	z := x / sigma
	height, below := normal(z), normalBelow(z)
	return primitives{-z * height / (sigma * sigma), height / sigma, below, sigma * (z*below + height), sigma * sigma * ((z*z+1)*below + z*height) / 2}
}

// primitive returns the term's density or one of its integrals, which are its derivative by the logarithm of its area too.
// Its derivatives by its other parameters follow. A Lorentzian has no second integral here.
func (t term) primitive(order int, at float64) (p [perTerm]float64) {
	x := at - t.centre
	switch t.shape {
	case tailed:
		for i := range tailedParts {
			for k, value := range t.part(i).primitive(order, at) {
				p[k] += value
			}
		}
		return p
	case gaussian:
		g := gaussianPrimitives(x, t.width)
		p = [...]float64{g[order], -g[order-1], t.width * t.width * g[max(order-2, 0)], 0}
	case flatTop:
		ahead, behind := gaussianPrimitives(x+t.smear, t.width), gaussianPrimitives(x-t.smear, t.width)
		mean := func(order int) float64 { return (ahead[order+1] - behind[order+1]) / (2 * t.smear) }
		p = [...]float64{mean(order), -mean(order - 1), t.width * t.width * mean(order-2), (ahead[order]+behind[order])/2 - mean(order)}
	case lorentzian:
		height := t.width / (math.Pi * (t.width*t.width + x*x))
		if p[logArea] = height; order == integral {
			p = [...]float64{0.5 + math.Atan(x/t.width)/math.Pi, -height, -x * height, 0}
		}
	}
	for i := range p {
		p[i] *= t.area
	}
	return p
}

func (t term) value(order int, at float64) float64 { return t.primitive(order, at)[logArea] }

// transform is Fourier's, of any term but a Lorentzian.
func (t term) transform(frequency float64) (sum complex128) {
	if t.shape == tailed {
		for i := range tailedParts {
			sum += t.part(i).transform(frequency)
		}
		return sum
	}
	turn := 2 * math.Pi * frequency
	size := t.area * math.Exp(-turn*turn*t.width*t.width/2)
	if t.shape == flatTop && turn > 0 {
		size *= math.Sin(turn*t.smear) / (turn * t.smear)
	}
	return cmplx.Rect(size, turn*t.centre)
}
