package filter

//go:generate go run -C ../../../tools/asm ./filter -out ../../internal/kernel/filter/avx2_amd64.s -stubs ../../internal/kernel/filter/avx2_amd64.go -pkg filter

// kernels each make one row. Blur and sobel leave out its first and last pixel.
type kernels struct {
	blur, sobel func(out, above, row, below []byte)
	threshold   func(out, row []byte, level uint8)
}

// leastFastCols is the shortest row that the fast kernels take: a vector, and a
// pixel on each side.
const leastFastCols = 34

var (
	plainKernels = kernels{blurRow, sobelRow, thresholdRow}
	fastKernels  = plainKernels
)

func blurRow(out, above, row, below []byte) {
	above, row, below = above[:len(out)], row[:len(out)], below[:len(out)]
	var left, centre uint32
	for x := range out {
		right := uint32(above[x]) + uint32(row[x]) + uint32(below[x])
		if x >= 2 {
			out[x-1] = byte((left + centre + right) / 9)
		}
		left, centre = centre, right
	}
}

func sobelRow(out, above, row, below []byte) {
	above, row, below = above[:len(out)], row[:len(out)], below[:len(out)]
	var left, centre struct{ sum, rise int32 } // of a column
	for x := range out {
		sum, rise := int32(above[x])+2*int32(row[x])+int32(below[x]), int32(below[x])-int32(above[x])
		if x >= 2 {
			gx, gy := sum-left.sum, left.rise+2*centre.rise+rise
			out[x-1] = byte((max(gx, -gx) + max(gy, -gy)) >> 3)
		}
		left, centre.sum, centre.rise = centre, sum, rise
	}
}

func thresholdRow(out, row []byte, level uint8) {
	for x, value := range row[:len(out)] {
		var result byte
		if value >= level {
			result = 255
		}
		out[x] = result
	}
}

// edgePixel returns the blur or sobel of a pixel whose neighbours may lie past
// the ends of its row.
func edgePixel(op Op, x int, above, row, below []byte) byte {
	left, right := max(x-1, 0), min(x+1, len(row)-1)
	a, r, b := [3]byte{above[left], above[x], above[right]}, [3]byte{row[left], row[x], row[right]}, [3]byte{below[left], below[x], below[right]}
	var out [3]byte
	if op == Blur {
		blurRow(out[:], a[:], r[:], b[:])
	} else {
		sobelRow(out[:], a[:], r[:], b[:])
	}
	return out[1]
}
