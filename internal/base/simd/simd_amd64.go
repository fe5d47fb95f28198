//go:build amd64 && !noasm

package simd

import "golang.org/x/sys/cpu"

// AVX2 is true where the AVX2 kernels run.
var AVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

// AVX512 is true where the AVX-512 kernels run: from Skylake's servers and Zen 4 on.
// GODEBUG=cpu.avx512bw=off turns it off.
var AVX512 = AVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL

// VBMI2 is true where those that compress 16-bit values run too: from Ice Lake and Zen 4 on.
var VBMI2 = AVX512 && cpu.X86.HasAVX512VBMI2

// Pause tells the core that it is in a spin loop.
func Pause()
