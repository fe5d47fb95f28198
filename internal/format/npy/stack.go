package npy

import (
	"fmt"
	"os"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// stack is a frame.Source.
type stack struct {
	file    *os.File
	header  header
	info    frame.Info
	fortran *fortranCache // nil in C order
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
	if stat, err := file.Stat(); err == nil && stat.Size() > h.dataAt+int64(h.dataBytes) {
		info.Warnings = append(info.Warnings, fmt.Errorf("%s: %s after its array %s not read",
			path, words.Count(stat.Size()-h.dataAt-int64(h.dataBytes), "byte"), words.Pick(stat.Size()-h.dataAt-int64(h.dataBytes), "is", "are")))
	}
	s := &stack{file: file, header: h, info: info}
	if h.fortran {
		s.fortran = newFortranCache(s, blockBytes)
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

func (s *stack) Info() frame.Info { return s.info }

func (s *stack) Close() error { return s.file.Close() }

func (s *stack) Read(first int, into frame.Batch) error {
	err := s.info.CheckRead(first, into)
	if err != nil {
		return err
	}
	if s.fortran != nil {
		err = s.fortran.read(first, into.Pixels)
	} else {
		_, err = s.file.ReadAt(into.Pixels, s.header.dataAt+int64(first)*int64(s.info.FrameBytes()))
	}
	if err != nil {
		return fmt.Errorf("%s: reading frames %d:%d: %w", s.info.Name, first, first+into.Len(), err)
	}
	s.header.fields[0].toLittleEndian(into.Pixels)
	return s.ReadMeta(first, into.Meta)
}

// ReadMeta numbers frames by their position, without reading the file.
func (s *stack) ReadMeta(first int, into []frame.Meta) error {
	frame.Renumber(first, into)
	return nil
}
