package npy

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/series"
	"github.com/sluice-xray/sluice/internal/format/shrink"
)

// stack is a frame.MetaReader.
type stack struct {
	series.Stack
	header  header
	fortran *series.Single[*fortranCache] // nil in C order
}

// Open opens a (frames, rows, columns) stack, or a 2-D array as one frame.
func Open(path string) (frame.Source, error) {
	file, h, err := openFile(path)
	if err != nil {
		return nil, err
	}
	info, err := h.stackInfo(path)
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// numpy.save called again on an open file appends arrays that numpy.load skips too.
	if h.spareBytes > 0 {
		info.Warnings = append(info.Warnings, fmt.Errorf("%s: %s after its array %s not read",
			path, words.Count(h.spareBytes, "byte"), words.Pick(h.spareBytes, "is", "are")))
	}
	s := &stack{header: h}
	s.Stack = series.Stack{File: file, Stated: info, ReadPixels: s.readPixels}
	if h.fortran {
		s.fortran = cacheFortran(s, blockBytes)
	}
	return s, nil
}

func (h header) stackInfo(path string) (frame.Info, error) {
	if h.structured {
		return frame.Info{}, fmt.Errorf("it is a structured array (%s), not a stack of frames", h.fieldNames())
	}
	shape := h.shape
	if len(shape) == 2 {
		shape = []int{1, shape[0], shape[1]}
	}
	if len(shape) != 3 {
		return frame.Info{}, fmt.Errorf("its shape is %s, not (frames, rows, columns)", tuple(shape))
	}
	info := frame.Info{
		Name: path, Format: "npy", Files: []string{path},
		Frames: shape[0], Shape: frame.Shape{Rows: shape[1], Cols: shape[2]}, Type: h.fields[0].Type,
	}
	return info, info.Shape.Check()
}

func (s *stack) readPixels(first int, into frame.Batch) (err error) {
	if s.fortran != nil {
		err = s.fortran.Use(func(c *fortranCache) error { return c.read(first, into.Pixels) })
	} else {
		err = shrink.ReadAt(s.File, into.Pixels, s.header.dataAt+int64(first)*int64(s.Stated.FrameBytes()))
	}
	if err != nil {
		return fmt.Errorf("%s: reading frames %d:%d: %w", s.Stated.Name, first, first+into.Len(), err)
	}
	s.header.fields[0].toLittleEndian(into.Pixels)
	return nil
}

// Close implements frame.Source.
func (s *stack) Close() error {
	if s.fortran != nil {
		s.fortran.Close()
	}
	return s.Stack.Close()
}

// ReadMeta numbers frames by their position, without reading the file.
func (s *stack) ReadMeta(first int, into []frame.Meta) error {
	frame.Renumber(first, into)
	return nil
}
