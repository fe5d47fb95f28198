//go:build !linux

package series

// Scatter fills buffers with consecutive bytes of a file. Its zero value is ready.
type Scatter struct {
	file   *descriptor
	offset int64
	err    error
}

func (s *Scatter) start(file *descriptor, offset int64) { s.file, s.offset, s.err = file, offset, nil }

// Add names the place of the next len(dst) bytes, which is at least one.
func (s *Scatter) Add(dst []byte) {
	if s.err == nil {
		_, s.err = s.file.ReadAt(dst, s.offset)
		s.offset += int64(len(dst))
	}
}

func (s *Scatter) finish() error { return s.err }
