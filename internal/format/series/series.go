// Package series reads a series of files that hold records of one size, and
// scatters their bytes straight to where they are wanted.
package series

import (
	"fmt"
	"os"
	"sort"
	"sync"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// keptOpen is how many files of a series stay open while nobody reads them.
// Two cover readers on both sides of the end of a file.
const keptOpen = 2

// Series numbers the whole records of its files from 0. It opens files when
// they are read, and is safe for concurrent use.
type Series struct {
	files  []File
	size   int64
	starts []int // the first record of each file, then the total

	mu     sync.Mutex
	open   []*handle // the least recently used comes first
	closed bool
}

type handle struct {
	*os.File
	fd    uintptr
	index int
	users int
}

// New returns the series of records of that size in the files.
func New(files []File, size int) *Series {
	s := &Series{files: files, size: int64(size), starts: make([]int, len(files)+1)}
	for i, file := range files {
		s.starts[i+1] = s.starts[i] + int(file.Bytes/s.size)
	}
	return s
}

// Len returns the number of whole records.
func (s *Series) Len() int { return s.starts[len(s.files)] }

// Files returns the files of the series.
func (s *Series) Files() []File { return s.files }

// Range returns the records [first, end) of a file.
func (s *Series) Range(file int) (first, end int) { return s.starts[file], s.starts[file+1] }

// Find returns the file that holds a record, or the last file for a record past the end.
func (s *Series) Find(record int) int {
	return sort.Search(len(s.files)-1, func(i int) bool { return s.starts[i+1] > record })
}

// Path returns the path of the file that Find gives.
func (s *Series) Path(record int) string { return s.files[s.Find(record)].Path }

// Cut returns a warning if a file ends inside a record, and "" otherwise.
func (s *Series) Cut(file int) error {
	f := s.files[file]
	if f.Bytes%s.size == 0 {
		return nil
	}
	return fmt.Errorf("%s: cut in mid-frame; the %s after its %s are left out",
		f.Path, words.Count(f.Bytes%s.size, "byte"), words.Count(f.Bytes/s.size, "whole frame"))
}

// ReadStart fills dst with the first bytes of a record.
func (s *Series) ReadStart(record int, dst []byte) error {
	file := s.Find(record)
	h, err := s.acquire(file)
	if err != nil {
		return err
	}
	defer s.release(h)
	return ReadAt(h.File, dst, int64(record-s.starts[file])*s.size)
}

// Read reads n records from first on. For each record i, counted from 0, it
// calls place, which must Add buffers for exactly the record's bytes.
func (s *Series) Read(first, n int, to *Scatter, place func(i int)) error {
	for i := 0; i < n; {
		file := s.Find(first + i)
		h, err := s.acquire(file)
		if err != nil {
			return err
		}
		to.start(h, int64(first+i-s.starts[file])*s.size)
		for end := min(n, s.starts[file+1]-first); i < end; i++ {
			place(i)
		}
		err = to.finish()
		s.release(h)
		if err != nil {
			return readError(h.Name(), err)
		}
	}
	return nil
}

func (s *Series) acquire(file int) (*handle, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, fmt.Errorf("%s: %w", s.files[file].Path, os.ErrClosed)
	}
	for i, h := range s.open {
		if h.index == file {
			copy(s.open[i:], s.open[i+1:])
			s.open[len(s.open)-1] = h
			h.users++
			return h, nil
		}
	}
	f, err := os.Open(s.files[file].Path)
	if err != nil {
		return nil, err
	}
	h := &handle{File: f, fd: f.Fd(), index: file, users: 1}
	s.open = append(s.open, h)
	return h, nil
}

func (s *Series) release(h *handle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h.users--
	s.closeIdle()
}

func (s *Series) closeIdle() {
	excess := len(s.open)
	if !s.closed {
		excess -= keptOpen
	}
	kept := s.open[:0]
	for _, h := range s.open {
		if excess > 0 && h.users == 0 {
			h.Close() // nothing was written, so nothing can be lost
			excess--
		} else {
			kept = append(kept, h)
		}
	}
	s.open = kept
}

// Close closes the files; those that are being read, when the read ends.
func (s *Series) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.closeIdle()
}
