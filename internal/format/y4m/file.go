package y4m

import (
	"bufio"
	"io"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/series"
)

type fileSource struct {
	header
	file   *series.Handle
	starts []int64 // of each frame's brightness
}

// Open opens a regular file. A last frame that is cut short gives a warning.
func Open(path string) (frame.Source, error) {
	return series.Open(path, func(file *series.Handle, size int64) (frame.Source, error) {
		s := &fileSource{file: file}
		if err := s.index(path, size); err != nil {
			return nil, err
		}
		return &series.Stack{File: file, Stated: s.info, ReadPixels: s.readPixels}, nil
	})
}

// index visits every frame, because each may have tags of its own.
func (s *fileSource) index(path string, size int64) (err error) {
	r := bufio.NewReaderSize(io.NewSectionReader(s.file, 0, size), maxLine)
	if s.header, err = readHeader(path, r); err != nil {
		return err
	}
	planes := s.info.FrameBytes() + s.colourBytes
	for at := int64(s.bytes); at < size; {
		line, err := readLine(r, frameMark)
		start := at + int64(len(line))
		at = start + int64(planes)
		if isCut(err) || err == nil && at > size {
			s.info = cutAfter(s.info, len(s.starts))
			break
		} else if err != nil {
			return s.frameError(len(s.starts), err)
		}
		s.starts = append(s.starts, start)
		if planes <= r.Buffered() {
			_, _ = r.Discard(planes)
		} else {
			r.Reset(io.NewSectionReader(s.file, at, size-at))
		}
	}
	s.info.Frames, s.info.Files = len(s.starts), []string{path}
	return nil
}

func (s *fileSource) readPixels(first int, into frame.Batch) error {
	for i := range into.Len() {
		if err := series.ReadAt(s.file, into.Frame(i), s.starts[first+i]); err != nil {
			return err
		}
	}
	return nil
}
