//go:build amd64 && !noasm

package wire

import (
	"unsafe"

	"github.com/sluice-xray/sluice/internal/base/simd"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// encode is encodePlain. Meanwhile it fetches the next block into the cache.
func encode(codes []byte, escapes, values, lowest []uint16, nextCodes []byte, nextValues []uint16) (count int) {
	whole := len(values) / cacheLine * cacheLine
	switch {
	case whole == 0 || !simd.AVX2:
		whole = 0
	case simd.VBMI2:
		count = encodeAVX512(codes[:whole], escapes, values, lowest, nextCodes, nextValues)
	default:
		count = encodeAVX2(codes[:whole], escapes, values, lowest, nextCodes, nextValues, &compressions)
	}
	return count + encodePlain(codes[whole:], escapes[count:], values[whole:], lowest[whole:])
}

// compressions has, for each mask of eight values, the shuffle that brings them to the front.
var compressions = func() (table [256][16]byte) {
	for mask := range table {
		shuffle := table[mask][:0]
		for i := range byte(8) {
			if mask>>i&1 != 0 {
				shuffle = append(shuffle, 2*i, 2*i+1)
			}
		}
	}
	return table
}()

// Widen turns records of x, y and so many int16 into records with int32.
func Widen(wide, narrow []byte, cells int) {
	words := unsafeslice.As[uint32](wide)[:len(narrow)/NarrowBytes(cells)*(1+cells)]
	// Whole cache lines are streamed out, so that they need not be read first.
	first := min(len(words), int(-uintptr(unsafe.Pointer(unsafe.SliceData(wide)))%cacheLine)/4)
	end := len(words) - (len(words)-first)%(cacheLine/4)
	if !simd.AVX2 || end == first {
		widenPlain(words, narrow, cells, 0, len(words))
		return
	}
	widenPlain(words, narrow, cells, 0, first)
	widenAVX2(words[first:end], narrow[narrowAt(first, cells):], (1+cells-first%(1+cells))%(1+cells), 1+cells)
	widenPlain(words, narrow, cells, end, len(words))
}
