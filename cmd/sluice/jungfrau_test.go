package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/sls"
)

// writeJungfrau writes what sluice synth cannot: a synthetic module's darks in
// each gain stage (g0, g1, g2), a run, and its gain file.
func writeJungfrau(t *testing.T, dir string) {
	layout := sls.Run{Detector: frame.Jungfrau, Shape: sls.ModuleShape, Frames: 3}
	pixels := layout.Shape.Pixels()
	for name, level := range map[string]uint16{"g0": 3000, "g1": 1<<14 | 14000, "g2": 3<<14 | 15000, "run": 3002} {
		var data []byte
		for n := range layout.Frames {
			data = append(layout.AppendHeader(data, uint64(n+1)), unsafeslice.Bytes(slices.Repeat([]uint16{level + 5*uint16(n)}, pixels))...)
		}
		master, files := layout.Files(filepath.Join(dir, name))
		if err := cmp.Or(os.WriteFile(master, layout.Master(), 0o666), os.WriteFile(files[0], data, 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	var gains []float64
	for _, gain := range []float64{41, -1.4, -0.1} {
		gains = append(gains, slices.Repeat([]float64{gain}, pixels)...)
	}
	if err := os.WriteFile(filepath.Join(dir, "gainMaps_M123.bin"), unsafeslice.Bytes(gains), 0o666); err != nil {
		t.Fatal(err)
	}
}
