//go:build !amd64 || noasm

package simd

// AVX2 is true where the AVX2 kernels run.
var AVX2 = false

// Pause tells the core that it is in a spin loop.
func Pause() {}
