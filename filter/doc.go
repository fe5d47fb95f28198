// Package filter takes 8-bit frames through a chain of steps, in any order:
//
//	blur         the sum of the 3×3 neighbourhood, divided by 9 and rounded down
//	sobel        (|gx| + |gy|) >> 3, with the 1-2-1 Sobel kernels
//	threshold=L  255 where the input is at least L, else 0
//
// At each step, borders repeat the edge pixel. The arithmetic is integer, and
// plain Go, AVX2 and CUDA give the same bytes for frames of any size.
//
// Deeper frames are first brought to 8 bits by a [Scale], which has no default.
// A filtered batch is valid only until the sink returns.
package filter
