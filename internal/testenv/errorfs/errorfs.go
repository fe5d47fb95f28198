// Package errorfs fails or cuts off one of the calls by which outputs change files.
package errorfs

import (
	"math"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"

	"github.com/sluice-xray/sluice/internal/format/output"
)

// Fault is what happens at the chosen call. A write is first done in part.
type Fault string

// The faults.
const (
	Error    Fault = "error"     // it fails, and later ones work
	FullDisk Fault = "full disk" // from then on, files grow only by what others give back
	Kill     Fault = "kill"      // nothing later is done
	PowerCut Fault = "power cut" // and of what was not synced, any part is lost
)

// Disk counts writes, syncs, and the making, naming and removing of files.
type Disk struct {
	real   output.Disk
	fault  Fault
	at     int
	random *rand.Rand

	mutex sync.Mutex
	calls int
	free  int64
	files map[uint64]*file // by inode
}

// file is open until Restore, so that it is found under any name.
type file struct {
	*os.File
	syncedSize int64
	unsynced   []overwrite
}

type overwrite struct {
	at  int64
	old []byte
}

// Inject makes output.Storage meet a fault at a call, counted from 0, until Restore.
func Inject(fault Fault, at int, seed uint64) *Disk {
	d := &Disk{real: output.Storage, fault: fault, at: at, random: rand.New(rand.NewPCG(seed, uint64(at))), free: math.MaxInt64 / 2, files: map[uint64]*file{}}
	output.Storage = d
	return d
}

// Struck reports whether the fault has happened.
func (d *Disk) Struck() bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.calls > d.at
}

// Restore ends the injection, and leaves the files as a restart would find them.
func (d *Disk) Restore() {
	output.Storage = d.real
	for _, f := range d.files {
		if d.fault == PowerCut && d.Struck() {
			d.damage(f)
		}
		_ = f.Close()
	}
}

func (d *Disk) damage(f *file) {
	size := sizeOf(f.File)
	for i := len(f.unsynced) - 1; i >= 0; i-- {
		if w := f.unsynced[i]; d.random.IntN(3) == 0 {
			_, _ = f.WriteAt(w.old, w.at)
		}
	}
	if size > f.syncedSize && d.random.IntN(2) == 0 {
		size = f.syncedSize + d.random.Int64N(size-f.syncedSize)
	}
	_ = f.Truncate(size)
}

func sizeOf(f *os.File) int64 {
	info, _ := f.Stat()
	return info.Size()
}

// call does one, unless it is to fail.
func (d *Disk) call(do func() error) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if _, err := d.next(); err != nil {
		return err
	}
	return do()
}

// next counts a call, and reports whether it is the chosen one.
func (d *Disk) next() (chosen bool, err error) {
	d.calls++
	chosen = d.calls-1 == d.at
	switch {
	case d.fault == FullDisk && chosen:
		d.free = 0
	case d.fault == Error && chosen, (d.fault == Kill || d.fault == PowerCut) && d.calls > d.at:
		err = syscall.EIO
	}
	return chosen, err
}

// Open implements output.Disk.
func (d *Disk) Open(path string, flag int) (h output.Handle, err error) {
	err = d.call(func() error {
		opened, err := d.real.Open(path, flag)
		if err != nil {
			return err
		}
		info, _ := opened.Stat()
		inode := info.Sys().(*syscall.Stat_t).Ino
		if d.files[inode] == nil && !info.IsDir() {
			own, err := os.OpenFile(path, os.O_RDWR, 0)
			if err != nil {
				return err
			}
			d.files[inode] = &file{File: own, syncedSize: info.Size()}
		}
		h = handle{opened, d, d.files[inode]}
		return nil
	})
	return h, err
}

// Link implements output.Disk.
func (d *Disk) Link(from, to string) error {
	return d.call(func() error { return d.real.Link(from, to) })
}

// Rename implements output.Disk.
func (d *Disk) Rename(from, to string) error {
	return d.call(func() error { return d.real.Rename(from, to) })
}

// Remove implements output.Disk.
func (d *Disk) Remove(path string) error { return d.call(func() error { return d.real.Remove(path) }) }

type handle struct {
	output.Handle
	disk *Disk
	file *file // nil for a folder
}

func (h handle) WriteAt(data []byte, offset int64) (int, error) {
	d := h.disk
	d.mutex.Lock()
	defer d.mutex.Unlock()
	chosen, err := d.next()
	size, n := sizeOf(h.file.File), int64(len(data))
	switch {
	case chosen && err != nil:
		n = d.random.Int64N(n + 1)
	case err != nil:
		return 0, err
	case chosen:
		d.free = d.random.Int64N(n + 1)
	}
	if offset+n > size+d.free {
		n, err = max(0, size+d.free-offset), syscall.ENOSPC
	}
	old := make([]byte, n)
	_, _ = h.file.ReadAt(old, offset)
	h.file.unsynced = append(h.file.unsynced, overwrite{offset, old})
	if _, err := h.Handle.WriteAt(data[:n], offset); err != nil {
		return 0, err
	}
	d.free -= sizeOf(h.file.File) - size
	return int(n), err
}

func (h handle) Truncate(size int64) error {
	return h.disk.call(func() error {
		h.disk.free += max(0, sizeOf(h.file.File)-size) // and a hole takes no room
		return h.Handle.Truncate(size)
	})
}

// Sync does not wait for the real disk, which would only make the tests slow.
func (h handle) Sync() error {
	return h.disk.call(func() error {
		if h.file != nil {
			h.file.syncedSize, h.file.unsynced = sizeOf(h.file.File), nil
		}
		return nil
	})
}
