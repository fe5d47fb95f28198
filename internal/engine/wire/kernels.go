package wire

import "encoding/binary"

//go:generate go run -C ../../../tools/asm ./wire -out ../../internal/engine/wire/simd_amd64.s -stubs ../../internal/engine/wire/simd_amd64.go -pkg wire

// overrun is how many values past its last escape encode may write.
const overrun = 32

// encodePlain writes each value's code, and lists and counts those that escape.
func encodePlain(codes []byte, escapes, values, lowest []uint16) (count int) {
	for i, value := range values {
		codes[i] = byte(min(value-lowest[i], escape))
		if codes[i] == escape {
			escapes[count] = value
			count++
		}
	}
	return count
}

// NarrowBytes returns the size of a record with so many 16-bit values.
func NarrowBytes(cells int) int { return 4 + 2*cells }

// narrowAt returns where the narrow records have a word of the wide ones.
func narrowAt(word, cells int) int { return 2 * (word + (word+cells)/(1+cells)) }

// widenPlain writes the words [first, end) of Widen.
func widenPlain(words []uint32, narrow []byte, cells, first, end int) {
	narrow = narrow[narrowAt(first, cells):]
	for i, cell := first, first%(1+cells); i < end; i++ {
		if cell == 0 {
			words[i], narrow = binary.LittleEndian.Uint32(narrow), narrow[4:]
		} else {
			words[i], narrow = uint32(int16(binary.LittleEndian.Uint16(narrow))), narrow[2:]
		}
		cell++
		if cell > cells {
			cell = 0
		}
	}
}
