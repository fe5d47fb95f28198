package output

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// SharedWrite is the size of the writes that go fastest after Expect.
const SharedWrite = 32 << 20

// SharesWrites says whether there are enough cores for that.
func SharesWrites() bool { return runtime.GOMAXPROCS(0) >= 4 }

// Expect says that about so many bytes are going to be written. A large file then gets its blocks at once, and
// on a local disk several cores share each large write. It is only advice: a full disk fails the Write that meets it.
func (f *File) Expect(bytes int) {
	const headers = 1 << 20
	if bytes < SharedWrite || f.journal != nil || f.handle == nil {
		return
	}
	size := int64(bytes + headers)
	if f.allocated = true; allocate(f.handle, size) == nil && SharesWrites() && mapsQuickly(f.handle) {
		f.handle = &mapped{Handle: f.handle, allocated: size}
	}
}

// mapped writes through a mapping, since the system lets only one thread at a time write to a file. That takes half
// the time where the page cache has huge pages, and over twice the time where it has none, so both ways are tried.
type mapped struct {
	Handle
	allocated     int64   // a mapping cannot report a full disk, so it stays within these bytes
	alone, shared float64 // seconds for a byte in the latest large writes of each kind, or 0
}

func (m *mapped) WriteAt(data []byte, offset int64) (int, error) {
	if len(data) < SharedWrite/4 || offset+int64(len(data)) > m.allocated {
		return m.Handle.WriteAt(data, offset)
	}
	start := time.Now()
	pace := func() float64 { return time.Since(start).Seconds() / float64(len(data)) }
	if m.shared < m.alone && parallel.Guard(func() error { return m.share(data, offset) }) == nil {
		m.shared = (cmp.Or(m.shared, pace()) + pace()) / 2
		return len(data), nil
	}
	n, err := m.Handle.WriteAt(data, offset) // which meets the cause of any failure again, and names it
	m.alone = pace()
	return n, err
}

func (m *mapped) share(data []byte, offset int64) error {
	const piece = 2 << 20 // the page cache's largest pages
	info, err := m.Stat()
	if end := offset + int64(len(data)); err == nil && info.Size() < end {
		err = m.Truncate(end)
	}
	if err != nil {
		return err
	}
	before := int(offset % piece)
	memory, err := unix.Mmap(int(m.Fd()), offset-int64(before), before+len(data), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(memory) }()
	hostmem.PreferHugePagesInMapping(memory)
	return parallel.Each(context.Background(), (len(memory)+piece-1)/piece, func(i int) error {
		first, end := max(i*piece, before), min((i+1)*piece, len(memory))
		hostmem.Populate(memory[i*piece : end])
		copy(memory[first:end], data[first-before:])
		return nil
	})
}
