package bitshuffle

import (
	"encoding/binary"
	"slices"
)

// unshuffle turns the bit planes of one block into elements of that size.
func (d *Decoder) unshuffle(dst, planes []byte, size int) {
	if size == 1 {
		gatherBitsFast(dst, planes, dst)
		return
	}
	d.rows = slices.Grow(d.rows[:0], len(dst))[:len(dst)]
	elements := len(dst) / size
	for at := 0; at < len(dst); at += elements {
		gatherBitsFast(d.rows[at:at+elements], planes[at:at+elements], dst[at:])
	}
	interleaveFast(dst, d.rows, size)
}

// gatherBits takes src as 8 rows, and makes bit k of dst[i] bit i of row k.
func gatherBits(dst, src []byte) {
	width := len(src) / 8
	for column := range width {
		var x uint64
		for row := range 8 {
			x |= uint64(src[row*width+column]) << (8 * row)
		}
		// Transpose the 8×8 bits by swapping off-diagonal blocks of 1, 2 and 4.
		t := (x ^ x>>7) & 0x00aa00aa00aa00aa
		x ^= t ^ t<<7
		t = (x ^ x>>14) & 0x0000cccc0000cccc
		x ^= t ^ t<<14
		t = (x ^ x>>28) & 0x00000000f0f0f0f0
		x ^= t ^ t<<28
		binary.LittleEndian.PutUint64(dst[8*column:], x)
	}
}

// interleave takes src as that many rows, and writes it column by column.
func interleave(dst, src []byte, rows int) {
	width := len(src) / rows
	for row := range rows {
		for column, b := range src[row*width : (row+1)*width] {
			dst[column*rows+row] = b
		}
	}
}
