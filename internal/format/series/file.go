package series

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/shrink"
)

// File is one file of a series.
type File struct {
	Path  string
	Bytes int64
}

// Stat describes a regular file.
func Stat(path string) (File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return File{}, err
	}
	if !info.Mode().IsRegular() {
		return File{}, fmt.Errorf("%s: not a regular file", path)
	}
	return File{path, info.Size()}, nil
}

// Stack is a frame.Source on one file, whose frames are numbered by position.
type Stack struct {
	File   *Handle
	Stated frame.Info
	// ReadPixels fills in the pixels of a batch that has been checked.
	ReadPixels func(first int, into frame.Batch) error
}

// Info implements frame.Source.
func (s *Stack) Info() frame.Info { return s.Stated }

// Close implements frame.Source.
func (s *Stack) Close() error { return s.File.Close() }

func (s *Stack) Read(first int, into frame.Batch) error {
	if err := s.Stated.CheckRead(first, into); err != nil {
		return err
	}
	frame.Renumber(first, into.Meta)
	return s.ReadPixels(first, into)
}

// Peek fills dst from the file, which it opens for just this read.
func (f File) Peek(dst []byte, offset int64) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	return ReadAt(file, dst, offset)
}

type namedReader interface {
	io.ReaderAt
	Name() string
}

// ReadAt fills dst from a place that the file is known to have held. Its errors name the file.
func ReadAt(file namedReader, dst []byte, offset int64) error {
	_, err := file.ReadAt(dst, offset)
	return readError(file.Name(), err)
}

func readError(path string, err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", path, shrink.ErrShorter)
	}
	return err
}

// SwapBytes reverses the byte order of values of that size, in place.
func SwapBytes(data []byte, size int) {
	switch size {
	case 2:
		swap(unsafeslice.As[uint16](data), bits.ReverseBytes16)
	case 4:
		swap(unsafeslice.As[uint32](data), bits.ReverseBytes32)
	case 8:
		swap(unsafeslice.As[uint64](data), bits.ReverseBytes64)
	}
}

func swap[T any](values []T, reverse func(T) T) {
	for i, value := range values {
		values[i] = reverse(value)
	}
}

// Grow returns n values of a buffer, replacing one that is too small.
func Grow[T any](buffer *[]T, n int) []T {
	if len(*buffer) < n {
		*buffer = make([]T, n)
	}
	return (*buffer)[:n]
}
