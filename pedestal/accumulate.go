package pedestal

//go:generate go run -C ../tools/asm ./pedestal -out ../../pedestal/avx2_amd64.s -stubs ../../pedestal/avx2_amd64.go -pkg pedestal

// An accumulator adds the raw values that are not above largest to their pixels' sums.
type accumulator func(raw []uint16, count, sum, lowest, highest []uint32, squares []uint64, largest uint32)

// fastAccumulate takes whole vectors only. It is replaced where there is assembly.
var fastAccumulate accumulator = accumulate

func accumulate(raw []uint16, count, sum, lowest, highest []uint32, squares []uint64, largest uint32) {
	for i := range raw {
		if r := uint32(raw[i]); r <= largest {
			count[i]++
			sum[i] += r
			squares[i] += uint64(r * r)
			lowest[i], highest[i] = min(lowest[i], r), max(highest[i], r)
		}
	}
}
