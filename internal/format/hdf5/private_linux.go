package hdf5

import (
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// memoryCopy stays open, since the loader would take the next library of that path for this one.
var memoryCopy *os.File

// copyToMemory serves where the temporary folder is read-only, or may hold no programs.
func copyToMemory(contents io.Reader) (string, error) {
	descriptor, err := unix.MemfdCreate("sluice-libhdf5", unix.MFD_CLOEXEC)
	if err != nil {
		return "", err
	}
	memoryCopy = os.NewFile(uintptr(descriptor), "/proc/self/fd/"+strconv.Itoa(descriptor))
	_, err = io.Copy(memoryCopy, contents)
	return memoryCopy.Name(), err
}
