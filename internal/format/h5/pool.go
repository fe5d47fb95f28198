package h5

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/internal/format/hdf5"
)

// spareParts is how many parts stay open for each one that a frame needs.
const spareParts = 4

// part is some datasets of one file, which are opened together.
type part struct {
	path  string
	names []string

	// Guarded by the pool.
	file     *hdf5.File
	datasets []*hdf5.Dataset
	users    int
}

// pool opens parts when they are needed, and keeps only the latest open: an
// open file costs libhdf5 megabytes, and a long run has thousands.
type pool struct {
	mu     sync.Mutex
	limit  int
	open   []*part // oldest first
	closed bool
}

// acquire returns the part's datasets, which are valid until release.
func (p *pool) acquire(wanted *part) ([]*hdf5.Dataset, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, fmt.Errorf("%s: %w", wanted.path, fs.ErrClosed)
	}
	if wanted.file == nil {
		if err := wanted.load(); err != nil {
			return nil, err
		}
		p.open = append(p.open, wanted)
	}
	wanted.users++
	for i := 0; i < len(p.open) && len(p.open) > p.limit; {
		if old := p.open[i]; old.users == 0 {
			_ = old.unload() // It was only read.
			p.open = slices.Delete(p.open, i, i+1)
		} else {
			i++
		}
	}
	return wanted.datasets, nil
}

func (p *pool) release(used *part) {
	p.mu.Lock()
	defer p.mu.Unlock()
	used.users--
}

// Close closes every part.
func (p *pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	for _, each := range p.open {
		err = errors.Join(err, each.unload())
	}
	p.open, p.closed = nil, true
	return err
}

func (p *part) load() error {
	file, err := hdf5.Open(p.path)
	if err != nil {
		return err
	}
	datasets := make([]*hdf5.Dataset, len(p.names))
	for i, name := range p.names {
		if datasets[i], err = file.Dataset(name); err != nil {
			file.Close()
			return err
		}
	}
	p.file, p.datasets = file, datasets
	return nil
}

func (p *part) unload() error {
	file := p.file
	p.file, p.datasets = nil, nil
	return file.Close()
}
