package photonfit

import "math"

// The translator knows these by their names. Go's own min and max treat NaN and -0
// otherwise than the processors' instructions do.

// mul keeps the compiler from fusing a product with a sum.
func mul(a, b float32) float32 { return float32(a * b) }

// isAbsent reports whether a value is -0, the finder's mark.
func isAbsent(a float32) bool { return math.Float32bits(a) == 1<<31 }

// fms returns c - a·b, rounded once.
func fms(a, b, c float32) float32 { return fma(-a, b, c) }

func root(a float32) float32 { return float32(math.Sqrt(float64(a))) }

func least(a, b float32) float32 {
	if a < b {
		return a
	}
	return b
}

func most(a, b float32) float32 {
	if a > b {
		return a
	}
	return b
}
