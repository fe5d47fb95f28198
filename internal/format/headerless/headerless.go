// Package headerless reads files that hold nothing but little-endian pixels.
package headerless

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/series"
)

// Open opens a file of frames of that shape and type. Bytes left over after
// the last whole frame give a warning.
func Open(path string, shape frame.Shape, t frame.Type) (frame.Source, error) {
	if err := shape.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if t.Size() == 0 {
		return nil, fmt.Errorf("%s: %q is not a type of pixel, such as uint16 or float32", path, t)
	}
	return series.Open(path, func(file *series.Handle, bytes int64) (frame.Source, error) {
		info := frame.Info{Name: path, Format: "headerless", Shape: shape, Type: t, Files: []string{path}}
		size := int64(info.FrameBytes())
		info.Frames = int(bytes / size)
		if rest := bytes % size; rest > 0 {
			if info.Frames == 0 {
				return nil, fmt.Errorf("%s: its %s cannot hold one frame of %v %s, which takes %d", path, words.Count(bytes, "byte"), shape, t, size)
			}
			info.Skipped = 1
			info.Warnings = []error{fmt.Errorf("%s: the %s after its %s are left out; it is cut in mid-frame, or its frames are not %v %s",
				path, words.Count(rest, "byte"), words.Count(info.Frames, "whole frame"), shape, t)}
		}
		return &series.Stack{File: file, Stated: info, ReadPixels: func(first int, into frame.Batch) error {
			return series.ReadAt(file, into.Pixels, int64(first)*size)
		}}, nil
	})
}
