package parallel

import (
	"runtime"
	"testing"
)

func TestRangesCoverTheLoopInOrder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(7))
	for n, want := range map[int]int{0: 1, 1: 1, 3*leastShare + 1: 3, 100*leastShare + 3: 7} {
		ranges, next := Gather(n, func(first, end int) [2]int { return [2]int{first, end} }), 0
		for _, s := range ranges {
			if s[0] == next {
				next = s[1]
			}
		}
		if next != n || len(ranges) != want {
			t.Errorf("%d things became %v", n, ranges)
		}
	}
}
