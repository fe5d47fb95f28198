package sls

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

func TestWrittenRunsReadBack(t *testing.T) {
	for _, r := range []Run{
		{Detector: frame.Moench, Shape: frame.Shape{Rows: 37, Cols: 53}, Frames: 700, FramesPerFile: 300},
		{Detector: frame.Moench, Shape: frame.Shape{Rows: 400, Cols: 400}, Frames: 6, FramesPerFile: 3},
		{Detector: frame.Moench, Shape: frame.Shape{Rows: 4200, Cols: 400}, Frames: 1, FramesPerFile: 0}, // more packets than the mask has bits
		{Detector: frame.Jungfrau, Shape: frame.Shape{Rows: 512, Cols: 1024}, Frames: 2, FramesPerFile: 0},
		{Detector: frame.Jungfrau, Shape: frame.Shape{Rows: 4096, Cols: 4096}, Frames: 1, FramesPerFile: 10},
		{Detector: frame.Jungfrau, Shape: frame.Shape{Rows: 1, Cols: 1}, Frames: 0, FramesPerFile: 10},
	} {
		pixels := make([]byte, 2*r.Frames*r.Shape.Pixels())
		must(rand.NewChaCha8([32]byte{}).Read(pixels))
		master, paths := r.Files(filepath.Join(t.TempDir(), "x"))
		files := make([][]byte, len(paths))
		for i, image := range slices.Collect(slices.Chunk(pixels, 2*r.Shape.Pixels())) {
			f := 0
			if r.FramesPerFile > 0 {
				f = i / r.FramesPerFile
			}
			files[f] = append(r.AppendHeader(files[f], uint64(i+1)), image...)
		}
		for f, path := range paths {
			put(path, files[f])
		}
		info, got := readAll(t, put(master, r.Master()), Options{})
		if info.Shape != r.Shape || info.Detector != r.Detector || len(info.Warnings) > 0 || !bytes.Equal(got.Pixels, pixels) {
			t.Errorf("%v: got %+v", r, info)
		}
		for i, meta := range got.Meta {
			if !sameMeta(meta, frame.Meta{Number: uint64(i + 1)}) {
				t.Errorf("%v: frame %d has %v", r, i, meta)
			}
		}
	}
}
