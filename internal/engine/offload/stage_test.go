package offload

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

type idle struct{ *Host }

func (idle) Steps() []pipeline.Step { return nil }

func TestChoose(t *testing.T) {
	noDriver := errors.New("no driver")
	for name, c := range map[string]struct {
		device   compute.Device
		frames   int
		perPixel float64
		resident bool
		gpuErr   error
		want     string // the kernels and the reason, or the error
	}{
		"short":              {frames: 29_000, perPixel: 1, want: "go: the run is too short"},
		"long":               {frames: 31_000, perPixel: 1, want: "cuda: the run is long enough"},
		"long but cheap":     {frames: 100_000, perPixel: 0.25, want: "go: the run is too short"},
		"endless":            {frames: frame.Endless, perPixel: 80, want: "cuda: the run is long enough"},
		"resident":           {frames: 1, resident: true, want: "cuda: the frames are there"},
		"long without a GPU": {frames: 31_000, perPixel: 1, gpuErr: noDriver, want: "go: no driver"},
		"CPU":                {device: compute.CPU, frames: frame.Endless, perPixel: 1, want: "go: "},
		"GPU":                {device: compute.GPU, want: "cuda: "},
		"GPU without one":    {device: compute.GPU, gpuErr: noDriver, want: "no driver"},
	} {
		work := Work{Info: frame.Info{Shape: frame.Shape{Rows: 400, Cols: 400}, Type: frame.Uint16, Frames: c.frames}, SIMD: c.perPixel, Plain: c.perPixel, Resident: c.resident}
		stage, err := Choose(compute.Options{Device: c.device, Threads: 12}, work,
			func(_, _ int) (idle, error) { return idle{NewHost(Plan{}, 1, "go")}, nil },
			func(int) (idle, error) { return idle{NewHost(Plan{}, 1, "cuda")}, c.gpuErr })
		got := stage.Backend().Kernels + ": " + stage.Backend().Reason
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
