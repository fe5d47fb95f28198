package hostmem

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
)

func TestFillCopiesEveryByteAndFaults(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(7))
	before := PageFaults()
	for _, size := range []int{0, 1, hugePage - 1, 3*hugePage + 5, 16*hugePage + 1} {
		from, into := make([]byte, size), Large[byte](size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(from)
		if err := Fill(t.Context(), into, from); err != nil || !bytes.Equal(into, from) {
			t.Errorf("%d bytes differ", size)
		}
	}
	if PageFaults() <= before {
		t.Error("new memory was filled without a page fault")
	}
}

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
