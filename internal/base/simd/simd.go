// Package simd says which assembly kernels this build can run on this processor.
package simd

// The number of float32 in a vector.
const (
	Lanes     = 8  // of AVX2
	WideLanes = 16 // of AVX-512
)

// Padded rounds a row's length up to whole vectors of either kind.
func Padded(n int) int { return (n + WideLanes - 1) / WideLanes * WideLanes }
