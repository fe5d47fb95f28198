//go:build amd64 && !noasm

package simd

import "golang.org/x/sys/cpu"

// AVX2 is true where the AVX2 kernels run.
var AVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

// Pause tells the core that it is in a spin loop.
func Pause()
