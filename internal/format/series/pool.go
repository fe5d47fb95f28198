package series

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
)

// Pool opens files when they are needed, and keeps only the latest open. It is
// safe for concurrent use.
type Pool[F io.Closer] struct {
	Keep int // files that stay open while nobody uses them

	mu     sync.Mutex
	open   []*Member[F] // the least recently used comes first
	closed bool
}

// Member is a file that one Pool may open.
type Member[F io.Closer] struct {
	Path string
	Open func(path string) (F, error)

	file  F
	users int
}

// Use calls use with the member's file, which stays open until it returns.
func (p *Pool[F]) Use(m *Member[F], use func(F) error) error {
	if err := p.acquire(m); err != nil {
		return err
	}
	defer p.release(m)
	return use(m.file)
}

func (p *Pool[F]) acquire(m *Member[F]) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fmt.Errorf("%s: %w", m.Path, os.ErrClosed)
	}
	if i := slices.Index(p.open, m); i >= 0 {
		p.open = slices.Delete(p.open, i, i+1)
	} else {
		m.file, err = m.Open(m.Path)
	}
	if err == nil {
		p.open, m.users = append(p.open, m), m.users+1
	}
	return err
}

func (p *Pool[F]) release(m *Member[F]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m.users--
	_ = p.closeIdle() // nothing was written, so nothing can be lost
}

func (p *Pool[F]) closeIdle() (err error) {
	for i := 0; i < len(p.open) && len(p.open) > p.Keep; {
		if m := p.open[i]; m.users == 0 {
			err = errors.Join(err, m.file.Close())
			m.file, p.open = *new(F), slices.Delete(p.open, i, i+1)
		} else {
			i++
		}
	}
	return err
}

// Close closes the files; those that are in use, when the use ends.
func (p *Pool[F]) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed, p.Keep = true, 0
	return p.closeIdle()
}
