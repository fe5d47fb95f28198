//go:build !amd64 || noasm

package wire

import "github.com/sluice-xray/sluice/internal/base/unsafeslice"

func encode(codes []byte, escapes, values, lowest []uint16, _ []byte, _ []uint16) int {
	return encodePlain(codes, escapes, values, lowest)
}

// Widen turns records of x, y and so many int16 into records with int32.
func Widen(wide, narrow []byte, cells int) {
	widenPlain(unsafeslice.As[uint32](wide), narrow, cells, 0, len(narrow)/NarrowBytes(cells)*(1+cells))
}
