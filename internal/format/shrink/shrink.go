// Package shrink reports files that lose their end while they are read. A bare
// io.EOF would pass for the proper end of their frames or clusters.
package shrink

import (
	"errors"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/frame"
)

// ErrShorter does not name the file.
var ErrShorter = fmt.Errorf("%w: it has become shorter since it was opened", frame.ErrCorrupt)

// ReadAt fills dst from a place that the file is known to have held.
func ReadAt(file io.ReaderAt, dst []byte, offset int64) error {
	_, err := Guarded{file, offset + int64(len(dst))}.ReadAt(dst, offset)
	return err
}

// Guarded is a file that must not end before Size.
type Guarded struct {
	File io.ReaderAt
	Size int64
}

// ReadAt implements io.ReaderAt.
func (g Guarded) ReadAt(dst []byte, offset int64) (int, error) {
	n, err := g.File.ReadAt(dst, offset)
	if errors.Is(err, io.EOF) && offset+int64(n) < g.Size {
		err = ErrShorter
	}
	return n, err
}
