package series

import (
	"container/list"
	"sync"
	"syscall"
)

// keeper bounds the open files of all pools together, since a command may be
// given more files than a process can hold open.
type keeper struct {
	mu   sync.Mutex
	open list.List // of retiring; the next to be asked comes first
}

// retiring closes a file, unless that was used since it was last asked.
type retiring func()

// A bare file costs only a descriptor, and the reader of another kind has
// buffers of megabytes.
var bareFiles, bufferedFiles keeper

const (
	mostBare     = 2048 // two for each port of the largest raw run
	mostBuffered = 64
)

// descriptors returns how many each keeper may use.
func descriptors() int {
	limit := syscall.Rlimit{Cur: 256}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only on wrong arguments
	return int(limit.Cur / 4)
}

func (k *keeper) add(retire retiring) *list.Element {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.open.PushBack(retire)
}

func (k *keeper) remove(entry *list.Element) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.open.Remove(entry)
}

// trim closes idle files until at most so many are open. The caller must not hold a pool's lock.
func (k *keeper) trim(most int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for asks := 2 * k.open.Len(); asks > 0 && k.open.Len() > most; asks-- {
		next := k.open.Front()
		k.open.MoveToBack(next)
		k.mu.Unlock()
		next.Value.(retiring)()
		k.mu.Lock()
	}
}
