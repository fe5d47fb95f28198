package series

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
)

// Pool opens files when they are needed, and keeps only the latest open: fewer
// still, if all pools together have too many. It is safe for concurrent use.
type Pool[F io.Closer] struct {
	Keep int // the most files that stay open while nobody uses them

	bare   bool // its files have no buffers
	mu     sync.Mutex
	open   []*Member[F] // the least recently used comes first
	closed bool
}

// Member is a file that one Pool may open.
type Member[F io.Closer] struct {
	Path string
	Open func(path string) (F, error)

	file   F
	users  int
	recent bool          // it was used since its keeper last asked
	entry  *list.Element // with its keeper; nil while the file is closed

	// These are from when it was first opened.
	original os.FileInfo
	workdir  string
}

// Use calls use with the member's file, which stays open until it returns.
func (p *Pool[F]) Use(m *Member[F], use func(F) error) error {
	mostOpen, err := p.acquire(m)
	if err != nil {
		return err
	}
	defer p.release(m)
	if mostOpen > 0 {
		p.keeper().trim(min(mostOpen, descriptors()))
	}
	return use(m.file)
}

func (p *Pool[F]) keeper() *keeper {
	if p.bare {
		return &bareFiles
	}
	return &bufferedFiles
}

// acquire returns how many files its keeper may have, if it has opened one.
func (p *Pool[F]) acquire(m *Member[F]) (mostOpen int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return 0, fmt.Errorf("%s: %w", m.Path, os.ErrClosed)
	}
	if m.entry != nil {
		i := slices.Index(p.open, m)
		p.open = slices.Delete(p.open, i, i+1)
	} else {
		if err := m.open(); err != nil {
			return 0, err
		}
		m.entry, mostOpen = p.keeper().add(func() { p.retire(m) }), mostBare
		if !p.bare {
			mostOpen = max(mostBuffered, p.Keep)
		}
	}
	p.open, m.users, m.recent = append(p.open, m), m.users+1, true
	return mostOpen, nil
}

// open finds the same file each time, since its reader has indexed that one.
func (m *Member[F]) open() error {
	path := m.Path
	if workdir, _ := syscall.Getwd(); m.original == nil {
		m.workdir = workdir
	} else if workdir != m.workdir && !filepath.IsAbs(path) {
		path = m.workdir + "/" + path
	}
	file, err := m.Open(path)
	if err != nil {
		return err
	}
	if now, err := os.Stat(path); err == nil {
		// Some network file systems number a file anew when they have forgotten it.
		if m.original != nil && !os.SameFile(m.original, now) && !m.original.ModTime().Equal(now.ModTime()) {
			_ = file.Close()
			return fmt.Errorf("%s: it has been replaced since it was opened", m.Path)
		}
		m.original = now
	}
	m.file = file
	return nil
}

func (p *Pool[F]) release(m *Member[F]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m.users--
	_ = p.closeIdle() // nothing was written, so nothing can be lost
}

func (p *Pool[F]) retire(m *Member[F]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m.entry != nil && m.users == 0 && !m.recent {
		_ = p.shut(slices.Index(p.open, m))
	}
	m.recent = false
}

func (p *Pool[F]) closeIdle() (err error) {
	for i := 0; i < len(p.open) && len(p.open) > p.Keep; {
		if p.open[i].users == 0 {
			err = errors.Join(err, p.shut(i))
		} else {
			i++
		}
	}
	return err
}

func (p *Pool[F]) shut(i int) error {
	m := p.open[i]
	err := m.file.Close()
	p.keeper().remove(m.entry)
	m.file, m.entry, p.open = *new(F), nil, slices.Delete(p.open, i, i+1)
	return err
}

// Close closes the files; those that are in use, when the use ends.
func (p *Pool[F]) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed, p.Keep = true, 0
	return p.closeIdle()
}

// Single is a Pool of one file.
type Single[F io.Closer] struct {
	pool   Pool[F]
	member Member[F]
}

// NewSingle does not open the file yet.
func NewSingle[F io.Closer](path string, open func(path string) (F, error)) *Single[F] {
	return &Single[F]{Pool[F]{Keep: 1}, Member[F]{Path: path, Open: open}}
}

// Use calls use with the file, which stays open until it returns.
func (s *Single[F]) Use(use func(F) error) error { return s.pool.Use(&s.member, use) }

// Close closes the file for good.
func (s *Single[F]) Close() error { return s.pool.Close() }
