package hostmem

import (
	"bytes"
	"math/rand/v2"
	"runtime"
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
