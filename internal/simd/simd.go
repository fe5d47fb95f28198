// Package simd says which assembly kernels this build can run on this processor.
package simd

// Lanes is the number of float32 in a vector. Kernels take rows padded to it.
const Lanes = 8

// Padded rounds a row's length up to whole vectors.
func Padded(n int) int { return (n + Lanes - 1) / Lanes * Lanes }
