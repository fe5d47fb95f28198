package hostmem

import (
	"sync"
	"time"
)

const (
	// A core gets new pages at about 5 GB/s, so it takes several buffers at once to keep up with a GPU.
	mostAhead, mostAheadBytes = 8, 128 << 20
	// Buffers that nobody has asked for in this long are dropped.
	keepUnused = 20 * time.Millisecond
)

// ahead holds the buffers that are being made for the next calls of Fresh.
var ahead struct {
	sync.Mutex
	coming []chan []byte
	calls  int // in quick succession
	drop   *time.Timer
}

// Fresh is Large for bytes that are about to be filled. While it is called in
// quick succession, other cores clear the next buffers and take their page faults.
func Fresh(n int) []byte {
	if n < hugePage/2 {
		return Large[byte](n)
	}
	if next := orderAhead(n); next != nil {
		if memory := <-next; n <= len(memory) && len(memory) <= n+n/4 {
			return memory[:n:n]
		}
	}
	return Large[byte](n)
}

// orderAhead returns the oldest buffer that was ordered, or nil, and orders more.
func orderAhead(n int) (next chan []byte) {
	ahead.Lock()
	defer ahead.Unlock()
	if len(ahead.coming) > 0 {
		next, ahead.coming = ahead.coming[0], ahead.coming[1:]
	}
	for len(ahead.coming) < min(ahead.calls, mostAhead, mostAheadBytes/n) {
		ready := make(chan []byte, 1)
		ahead.coming = append(ahead.coming, ready)
		go func() { ready <- touched(Large[byte](n + n/32)) }() // the next may be a little larger
	}
	ahead.calls++
	if ahead.drop == nil {
		ahead.drop = time.AfterFunc(keepUnused, dropAhead)
	}
	ahead.drop.Reset(keepUnused)
	return next
}

func dropAhead() {
	ahead.Lock()
	defer ahead.Unlock()
	ahead.coming, ahead.calls = nil, 0
}

// touched writes a zero to each page of zeros.
func touched(memory []byte) []byte {
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 0
	}
	return memory
}
