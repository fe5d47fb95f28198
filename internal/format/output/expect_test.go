package output

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestAnExpectedFileHoldsJustWhatWasWritten(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	want, path := make([]byte, SharedWrite+12345), filepath.Join(t.TempDir(), "large")
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	f, err := Policy{}.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Discard()
	f.Expect(len(want))
	for _, part := range [][2]int{{20 << 20, len(want)}, {0, 131}, {131, 9<<20 + 7}, {9<<20 + 7, 20 << 20}} {
		if _, err := f.WriteAt(want[part[0]:part[1]], int64(part[0])); err != nil {
			t.Fatal(err)
		}
	}
	if err := Commit(f); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%d bytes differ from the %d written: %v", len(got), len(want), err)
	}
}
