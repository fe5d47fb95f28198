package testenv

import (
	"os"
	"testing"

	"github.com/sluice-xray/sluice/internal/cuda"
)

// NeedGPU skips the test where no GPU is usable, or fails it there if
// SLUICE_REQUIRE_GPU is set.
func NeedGPU(t testing.TB) {
	t.Helper()
	if _, err := cuda.Open(); err != nil && os.Getenv("SLUICE_REQUIRE_GPU") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}
