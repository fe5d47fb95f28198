// Package headerless reads files that hold nothing but little-endian pixels.
package headerless

import (
	"fmt"
	"os"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/series"
)

type source struct {
	info frame.Info
	file *os.File
}

// Open opens a file of frames of that shape and type. Bytes left over after
// the last whole frame give a warning.
func Open(path string, shape frame.Shape, t frame.Type) (frame.Source, error) {
	if err := shape.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if t.Size() == 0 {
		return nil, fmt.Errorf("%s: %q is not a type of pixel, such as uint16 or float32", path, t)
	}
	stat, err := series.Stat(path)
	if err != nil {
		return nil, err
	}
	info := frame.Info{Name: path, Format: "headerless", Shape: shape, Type: t, Files: []string{path}}
	size := int64(info.FrameBytes())
	info.Frames = int(stat.Bytes / size)
	if rest := stat.Bytes % size; rest > 0 {
		if info.Frames == 0 {
			return nil, fmt.Errorf("%s: its %s cannot hold one frame of %v %s, which takes %d", path, words.Count(stat.Bytes, "byte"), shape, t, size)
		}
		info.Skipped = 1
		info.Warnings = []error{fmt.Errorf("%s: the %s after its %s are left out; it is cut in mid-frame, or its frames are not %v %s",
			path, words.Count(rest, "byte"), words.Count(info.Frames, "whole frame"), shape, t)}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &source{info, file}, nil
}

func (s *source) Info() frame.Info { return s.info }
func (s *source) Close() error     { return s.file.Close() }

func (s *source) Read(first int, into frame.Batch) error {
	if err := s.info.CheckRead(first, into); err != nil {
		return err
	}
	frame.Renumber(first, into.Meta)
	return series.ReadAt(s.file, into.Pixels, int64(first)*int64(s.info.FrameBytes()))
}
