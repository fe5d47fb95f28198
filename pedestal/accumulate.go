package pedestal

//go:generate go run -C ../tools/asm ./pedestal -out ../../pedestal/avx2_amd64.s -stubs ../../pedestal/avx2_amd64.go -pkg pedestal

// An accumulator adds the raw values that are not above largest to their pixels'
// sums. Raw holds one or more frames' values of those pixels, a stride apart.
type accumulator func(raw []uint16, stride int, count, sum, lowest, highest []uint32, squares []uint64, largest uint32)

// fastAccumulate takes whole vectors only. It is replaced where there is assembly.
var fastAccumulate accumulator = accumulate

func accumulate(raw []uint16, stride int, count, sum, lowest, highest []uint32, squares []uint64, largest uint32) {
	for start := 0; start < len(raw); start += stride {
		for i, value := range raw[start:][:len(count)] {
			if r := uint32(value); r <= largest {
				count[i]++
				sum[i] += r
				squares[i] += uint64(r * r)
				lowest[i], highest[i] = min(lowest[i], r), max(highest[i], r)
			}
		}
	}
}
