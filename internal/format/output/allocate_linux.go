package output

import "golang.org/x/sys/unix"

// allocate takes the room for a file's first bytes, and leaves its size.
func allocate(h Handle, bytes int64) error {
	return unix.Fallocate(int(h.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, bytes)
}
