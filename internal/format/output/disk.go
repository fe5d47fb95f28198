package output

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Disk is every call by which this package changes files, so that a test can fail each in turn.
type Disk interface {
	Open(path string, flag int) (Handle, error)
	Link(from, to string) error
	Rename(from, to string) error
	Remove(path string) error
}

// Handle is an open file or folder.
type Handle interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
	Stat() (fs.FileInfo, error)
	Fd() uintptr
}

// Storage is where outputs go.
var Storage Disk = system{}

type system struct{}

func (system) Open(path string, flag int) (Handle, error) {
	file, err := os.OpenFile(path, flag, 0o666)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (system) Link(from, to string) error   { return os.Link(from, to) }
func (system) Rename(from, to string) error { return os.Rename(from, to) }
func (system) Remove(path string) error     { return os.Remove(path) }

// renameToFree renames a file unless the new name is taken. A link tests and takes a
// name in one step, on network file systems too, which a rename does not.
func renameToFree(from, to string) error {
	err := Storage.Link(from, to)
	if err == nil {
		if err = Storage.Remove(from); err != nil {
			_ = Storage.Remove(to)
		}
		return err
	}
	if !errors.Is(err, syscall.EPERM) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// FAT and some SMB shares have no links, so an empty file takes the name first.
	claim, err := Storage.Open(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	_ = claim.Close()
	if err = Storage.Rename(from, to); err != nil {
		_ = Storage.Remove(to)
	}
	return err
}

// syncPath waits for a file, or for the names in a folder.
func syncPath(path string) error {
	handle, err := Storage.Open(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrPermission) { // a folder may take files without showing them
		return nil
	} else if err != nil {
		return err
	}
	defer handle.Close()
	if err := handle.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) { // as for a folder on SMB
		return err
	}
	return nil
}

// lock lasts until the file is closed or the process ends, however that ends.
func lock(h Handle) error { return unix.Flock(int(h.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// LacksRoom reports whether an error is that of a full disk, a quota or a limit on a file's size.
func LacksRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// FreeBytes returns the room that a user has left on a folder's disk.
func FreeBytes(folder string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(folder, &stat); err != nil {
		return 0, err
	}
	if stat.Blocks == 0 {
		return 0, errors.ErrUnsupported
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // the types depend on the system
}
