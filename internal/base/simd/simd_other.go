//go:build !amd64 || noasm

package simd

// No assembly runs here.
var AVX2, AVX512, VBMI2 = false, false, false

// Pause tells the core that it is in a spin loop.
func Pause() {}
