package series

import "os"

// Handle reads a file, and holds a descriptor only while the process can spare one.
type Handle struct{ file *Single[*os.File] }

// Open opens a file for a reader that start makes of it, and that then owns it.
// If start fails, Open closes the file.
func Open[R any](path string, start func(file *Handle, size int64) (R, error)) (reader R, err error) {
	h := &Handle{NewSingle(path, os.Open)}
	h.file.pool.bare = true
	err = h.file.Use(func(file *os.File) error {
		stat, err := file.Stat()
		if err == nil {
			reader, err = start(h, stat.Size())
		}
		return err
	})
	if err != nil {
		h.Close()
	}
	return reader, err
}

// Name returns the file's path.
func (h *Handle) Name() string { return h.file.member.Path }

// ReadAt implements io.ReaderAt.
func (h *Handle) ReadAt(dst []byte, offset int64) (n int, err error) {
	err = h.file.Use(func(file *os.File) (err error) {
		n, err = file.ReadAt(dst, offset)
		return err
	})
	return n, err
}

// Close closes the file; if it is being read, when the read ends.
func (h *Handle) Close() error { return h.file.Close() }
