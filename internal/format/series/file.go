package series

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sluice-xray/sluice/frame"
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

// Peek fills dst from the file, which it opens for just this read.
func (f File) Peek(dst []byte, offset int64) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	return ReadAt(file, dst, offset)
}

// ReadAt fills dst from a place that the file is known to have held. Its errors name the file.
func ReadAt(file *os.File, dst []byte, offset int64) error {
	_, err := file.ReadAt(dst, offset)
	return readError(file.Name(), err)
}

func readError(path string, err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w: it has become shorter since it was opened", path, frame.ErrCorrupt)
	}
	return err
}

// List calls visit with each name in a folder that starts with the prefix.
// The folder is as filepath.Split gives it, and may be huge.
func List(dir, prefix string, visit func(name string)) error {
	folder, err := os.Open(cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	defer folder.Close()
	for {
		names, err := folder.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if strings.HasPrefix(name, prefix) {
				visit(name)
			}
		}
	}
}
