// Package photonfit fits one or two photons to a small window of pixels.
//
// Each fit is a fixed sequence of float32 operations, whatever its window holds. So
// tools/asm/lanes can translate it: into AVX2 that fits eight windows at once, and into CUDA.
// All three give the same bytes. The translator unrolls loops that have a variable, inlines
// calls, and turns a branch on a value into a selection.
//
// Windows come as energies, and all else is in units of the pixels' noise. Positions count from the corner of the window.
package photonfit

//go:generate go run -C ../../../tools/asm ./lanes -dir ../../internal/kernel/photonfit -kernels fitSingle,fitPair,refitPair -n 1,6
