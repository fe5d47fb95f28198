package photonfit

import "math"

// The translator knows these by their names. Go's own min and max treat NaN and -0
// otherwise than the processors' instructions do.

// mul keeps the compiler from fusing a product with a sum.
func mul(a, b float32) float32 { return float32(a * b) }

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
