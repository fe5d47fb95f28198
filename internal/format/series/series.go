// Package series reads a series of files that hold records of one size, and
// scatters their bytes straight to where they are wanted. It also has what the
// readers of single files share.
package series

import (
	"fmt"
	"os"
	"sort"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// keptOpen is how many files of a series stay open while nobody reads them.
// Two cover readers on both sides of the end of a file.
const keptOpen = 2

// Series numbers the whole records of its files from 0. It opens files when
// they are read, and is safe for concurrent use.
type Series struct {
	files   []File
	size    int64
	starts  []int                 // the first record of each file, then the total
	members []Member[*descriptor] // one for each file
	pool    Pool[*descriptor]
}

type descriptor struct {
	*os.File
	fd uintptr
}

func openDescriptor(path string) (*descriptor, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &descriptor{file, file.Fd()}, nil
}

// New returns the series of records of that size in the files.
func New(files []File, size int) *Series {
	s := &Series{files: files, size: int64(size), starts: make([]int, len(files)+1), pool: Pool[*descriptor]{Keep: keptOpen, bare: true}}
	for i, file := range files {
		s.starts[i+1] = s.starts[i] + int(file.Bytes/s.size)
		s.members = append(s.members, Member[*descriptor]{Path: file.Path, Open: openDescriptor})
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

// Cut returns a warning if a file ends inside a record, and nil otherwise.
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
	return s.pool.Use(&s.members[file], func(h *descriptor) error {
		return ReadAt(h.File, dst, int64(record-s.starts[file])*s.size)
	})
}

// Read reads n records from first on. For each record i, counted from 0, it
// calls place, which must Add buffers for exactly the record's bytes.
func (s *Series) Read(first, n int, to *Scatter, place func(i int)) error {
	for i := 0; i < n; {
		file := s.Find(first + i)
		err := s.pool.Use(&s.members[file], func(h *descriptor) error {
			to.start(h, int64(first+i-s.starts[file])*s.size)
			for end := min(n, s.starts[file+1]-first); i < end; i++ {
				place(i)
			}
			return readError(h.Name(), to.finish())
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Close closes the files; those that are being read, when the read ends.
func (s *Series) Close() error { return s.pool.Close() }
