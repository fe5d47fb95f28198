//go:build !amd64 || noasm

package bitshuffle

func gatherBitsFast(dst, src, _ []byte) { gatherBits(dst, src) }

func interleaveFast(dst, src []byte, rows int) { interleave(dst, src, rows) }
