package series

import (
	"io"
	"os"
	"syscall"
	"unsafe"
)

// maxVectors is Linux's IOV_MAX.
const maxVectors = 1024

// Scatter collects the buffers that consecutive bytes of a file go to, and
// fills many with one system call. Its zero value is ready, and is worth reusing.
type Scatter struct {
	file    *descriptor
	offset  int64
	err     error
	n       int
	vectors [maxVectors]syscall.Iovec
}

func (s *Scatter) start(file *descriptor, offset int64) { s.file, s.offset, s.err = file, offset, nil }

// Add names the place of the next len(dst) bytes, which is at least one.
func (s *Scatter) Add(dst []byte) {
	if s.n == maxVectors {
		s.flush()
	}
	s.vectors[s.n].Base = &dst[0]
	s.vectors[s.n].SetLen(len(dst))
	s.n++
}

func (s *Scatter) finish() error {
	s.flush()
	return s.err
}

func (s *Scatter) flush() {
	for left := s.vectors[:s.n]; len(left) > 0 && s.err == nil; {
		// unix.Preadv would allocate its vectors on every call.
		n, _, errno := syscall.Syscall6(syscall.SYS_PREADV, s.file.fd, uintptr(unsafe.Pointer(&left[0])), uintptr(len(left)),
			uintptr(s.offset), uintptr(s.offset>>32), 0)
		switch {
		case errno == syscall.EINTR:
		case errno != 0:
			s.err = &os.PathError{Op: "read", Path: s.file.Name(), Err: errno}
		case n == 0:
			s.err = io.EOF
		default:
			s.offset += int64(n)
			left = advance(left, int(n))
		}
	}
	clear(s.vectors[:s.n]) // the buffers are the caller's
	s.n = 0
}

// advance drops the first n bytes of the vectors.
func advance(vectors []syscall.Iovec, n int) []syscall.Iovec {
	for len(vectors) > 0 && n >= int(vectors[0].Len) {
		n -= int(vectors[0].Len)
		vectors = vectors[1:]
	}
	if n > 0 {
		vectors[0].Base = (*byte)(unsafe.Add(unsafe.Pointer(vectors[0].Base), n))
		vectors[0].SetLen(int(vectors[0].Len) - n)
	}
	return vectors
}
