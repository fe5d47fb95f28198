package sls

import "encoding/binary"

// Unpack4 fills dst with an even number of 4-bit pixels, the low nibble first.
func Unpack4(dst, src []byte) {
	for ; len(dst) >= 8 && len(src) >= 4; dst, src = dst[8:], src[4:] {
		v := uint64(binary.LittleEndian.Uint32(src))
		v = (v | v<<16) & 0x0000FFFF0000FFFF
		v = (v | v<<8) & 0x00FF00FF00FF00FF
		binary.LittleEndian.PutUint64(dst, (v|v<<4)&0x0F0F0F0F0F0F0F0F)
	}
	for ; len(dst) >= 2; dst, src = dst[2:], src[1:] {
		dst[0], dst[1] = src[0]&15, src[0]>>4
	}
}

// unpack12 fills dst with an even number of 12-bit pixels as uint16, the low bits first.
func unpack12(dst, src []byte) {
	for ; len(dst) >= 8 && len(src) >= 8; dst, src = dst[8:], src[6:] {
		v := binary.LittleEndian.Uint64(src)
		v = v&0xFFFFFF | v<<8&0xFFFFFF00000000
		binary.LittleEndian.PutUint64(dst, v&0x00000FFF00000FFF|v<<4&0x0FFF00000FFF0000)
	}
	for ; len(dst) >= 4; dst, src = dst[4:], src[3:] {
		dst[0], dst[1] = src[0], src[1]&15
		dst[2], dst[3] = src[1]>>4|src[2]<<4, src[2]>>4
	}
}
