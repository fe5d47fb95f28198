package testenv

import (
	"os"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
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

// OnGPU returns a copy of a source that lies in the GPU's memory until the test ends.
func OnGPU(t testing.TB, src frame.Source) frame.Source {
	t.Helper()
	device, err := cuda.Open()
	if err == nil {
		t.Cleanup(func() { _ = device.Close() })
		src, err = offload.Upload(device, src)
	}
	if err != nil {
		t.Fatal(err)
	}
	return src
}
