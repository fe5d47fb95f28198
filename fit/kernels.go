package fit

import "math"

//go:generate go run -C ../tools/asm ./fit -out ../../fit/avx2_amd64.s -stubs ../../fit/avx2_amd64.go -pkg fit

// The kernels take vectors of one length, a positive multiple of lanes. Their
// assembly does the same operations in the same order, and so gives the same bits.
const lanes = 4

// reach is the distance in σ at which a bell stops falling. Beyond it lie
// denormal numbers, which are slow.
const reach = 20

// expTerms are the terms of exp's series, from the highest.
var expTerms = [...]float64{1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1, 1}

// tailTerms are a polynomial in u = (z-4)/(z+4) that interpolates
// (z+4)·½·erfc(z/√2)·exp(z²/2) at Chebyshev points of 0 ≤ z ≤ reach, to 3e-14.
var tailTerms = [...]float64{
	1.7481004356093797e-08, 2.7409364358679755e-07, 7.699073423625896e-07, -7.706496133768813e-07, -5.7733225987153755e-06,
	8.511467148920132e-07, 3.510622293597021e-05, -1.9660217078781237e-06, -0.0002310920354283121, 0.00013335760357715155,
	0.0016308190642960205, -0.0034796940239437057, -0.007540189095687005, 0.06039657499347717, -0.1865218579522168,
	0.387137400739755, -0.607896641971999, 0.7552851304157612,
}

// Adding rounder leaves a whole number in a float's last bits.
const rounder = 3 << 51

// horner sums the odd and the even powers apart, which halves the chain of operations.
func horner(terms []float64, x float64) float64 {
	odd, even, square := terms[0], terms[1], x*x
	for k := 2; k < len(terms); k += 2 {
		odd, even = math.FMA(odd, square, terms[k]), math.FMA(even, square, terms[k+1])
	}
	return math.FMA(odd, x, even)
}

// bellGo sets g to exp(-z²/2), gz to slope·g·z and gzz to gz·z, with z = (x-mu)·scale.
func bellGo(g, gz, gzz, x []float64, mu, scale, slope float64) {
	for i := range g {
		z := max(min((x[i]-mu)*scale, reach), -reach)
		power := float64(z * z * -0.5)
		twos := math.FMA(power, math.Log2E, rounder)
		rest := math.FMA(twos-rounder, -math.Ln2, power)
		g[i] = math.Float64frombits(math.Float64bits(horner(expTerms[:], rest)) + math.Float64bits(twos)<<52)
		gz[i] = g[i] * slope * z
		gzz[i] = gz[i] * z
	}
}

// stepGo sets f to ½·erfc(z/√2) and fz to f·z, given the bell g of the same z.
func stepGo(f, fz, g, x []float64, mu, scale float64) {
	for i := range f {
		z := (x[i] - mu) * scale
		distance := min(math.Abs(z), reach)
		inverse := 1 / (distance + 4)
		f[i] = horner(tailTerms[:], (distance-4)*inverse) * inverse * g[i]
		if math.Signbit(z) {
			f[i] = 1 - f[i]
		}
		fz[i] = f[i] * z
	}
}

// term is a vector times a number.
type term struct {
	factor float64
	vector []float64
}

// combine sets out, which may be the first term's vector, to the sum of the terms.
func combine(out []float64, first term, rest ...term) {
	if len(rest) == 0 {
		mix(out, first.vector, first.vector, first.factor, 0)
	}
	for _, t := range rest {
		mix(out, first.vector, t.vector, first.factor, t.factor)
		first = term{1, out}
	}
}

// mixGo sets out to a·u + b·v.
func mixGo(out, u, v []float64, a, b float64) {
	for i := range out {
		out[i] = math.FMA(b, v[i], a*u[i])
	}
}

// extentGo sets out to the least and the largest value in each lane.
func extentGo(out *[2][lanes]float64, v []float64) {
	out[0], out[1] = [lanes]float64(v), [lanes]float64(v)
	for i, value := range v {
		if value < out[0][i%lanes] {
			out[0][i%lanes] = value
		}
		if value > out[1][i%lanes] {
			out[1][i%lanes] = value
		}
	}
}

// dotsGo sets out[k] to Σ w·a·b for the four vectors b that lie in a row in block.
func dotsGo(out *[4]float64, w, a, block []float64) {
	for k := range out {
		var sums [lanes]float64
		for i, b := range block[k*len(w):][:len(w)] {
			sums[i%lanes] = math.FMA(w[i]*a[i], b, sums[i%lanes])
		}
		out[k] = (sums[0] + sums[1]) + (sums[2] + sums[3])
	}
}

// triangleGo is dotsGo for each vector of block, into rows that lie columnCount
// apart. It sets what lies above the diagonal to the diagonal's value.
func triangleGo(out, w, block []float64) {
	for k := range 4 {
		row := (*[4]float64)(out[k*columnCount:])
		dotsGo(row, w, block[k*len(w):], block)
		for j := k + 1; j < len(row); j++ {
			row[j] = row[k]
		}
	}
}
