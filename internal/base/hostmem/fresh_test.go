package hostmem

import (
	"slices"
	"testing"
)

func TestFreshMemoryIsZeroAndNobodyElses(t *testing.T) {
	var held [][]byte
	for i, size := range []int{0, 9, 3 << 20, 3 << 20, 3<<20 + 5, 3<<20 - 999, 4 << 20, 1 << 20, 1 << 20, 1 << 20, 1 << 20, 1 << 20} {
		memory := Fresh(size)
		if len(memory) != size || cap(memory) != size || slices.ContainsFunc(memory, func(b byte) bool { return b != 0 }) {
			t.Fatalf("asked for %d zeros, and got %d bytes in %d", size, len(memory), cap(memory))
		}
		for at := range memory {
			memory[at] = byte(1 + i)
		}
		held = append(held, memory)
	}
	for i, memory := range held {
		if slices.ContainsFunc(memory, func(b byte) bool { return b != byte(1+i) }) {
			t.Errorf("buffer %d was written over", i)
		}
	}
}
