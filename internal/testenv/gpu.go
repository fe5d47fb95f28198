package testenv

import (
	"os"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/simd"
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
	Check(t, err)
	return src
}

// EachBackend runs a test or a benchmark in plain Go, with AVX2 and on the GPU.
func EachBackend[T interface {
	testing.TB
	Run(string, func(T)) bool
}](t T, test func(t T, kernels string, o compute.Options)) {
	t.Run("go", func(t T) { test(t, "go", compute.Options{Device: compute.CPU, Plain: true}) })
	t.Run("avx2", func(t T) {
		if !simd.AVX2 {
			t.Skip("no AVX2")
		}
		test(t, "avx2", compute.Options{Device: compute.CPU})
	})
	t.Run("cuda", func(t T) {
		NeedGPU(t)
		test(t, "cuda", compute.Options{Device: compute.GPU})
	})
}
