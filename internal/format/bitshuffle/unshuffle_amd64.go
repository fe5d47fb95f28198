//go:build amd64 && !noasm

package bitshuffle

import "golang.org/x/sys/cpu"

const vectorBytes = 32

// gatherBitsFast also brings next into the cache. A large frame is in none, and
// interleave does too little work to hide the wait for it.
func gatherBitsFast(dst, src, next []byte) {
	if width := len(src) / 8; cpu.X86.HasAVX2 && width >= vectorBytes {
		gatherBitsAVX2(&dst[:len(src)][0], &src[0], &next[0], width)
		return
	}
	gatherBits(dst, src)
}

func interleaveFast(dst, src []byte, rows int) {
	width := len(src) / rows
	wide := cpu.X86.HasAVX2 && width >= vectorBytes
	dst = dst[:len(src)]
	switch {
	case wide && rows == 2:
		interleave2AVX2(&dst[0], &src[0], width)
	case wide && rows == 4:
		interleave4AVX2(&dst[0], &src[0], width)
	case wide && rows == 8:
		interleave8AVX2(&dst[0], &src[0], width)
	default:
		interleave(dst, src, rows)
	}
}
