package parallel

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-xray/sluice/internal/base/simd"
)

// spinTime is how long a waiter stays on its core. Waking a thread takes longer
// than a band takes for a frame, and one sleeper would make its neighbours sleep.
const spinTime = 2 * time.Millisecond

// After idleSpinTime an idle waiter lets other goroutines, such as a sink's, have its core.
const idleSpinTime = 100 * time.Microsecond

// Counter is a number that only rises, and that threads can wait for.
type Counter struct {
	_          [64]byte // keeps other data off its cache line
	value      atomic.Int64
	sleepers   atomic.Int32
	_          [64]byte
	contention *contention
	idle       bool // its waiters are between jobs
	risen      sync.Cond
	abandoned  bool // under risen's lock
}

func newCounter(contention *contention) *Counter {
	return &Counter{contention: contention, risen: sync.Cond{L: new(sync.Mutex)}}
}

// abandon makes whoever would wait for the counter panic.
func (c *Counter) abandon() {
	c.risen.L.Lock()
	defer c.risen.L.Unlock()
	c.abandoned = true
	c.risen.Broadcast()
}

// Set raises the counter. What the caller wrote before is visible to whoever
// then returns from Await.
func (c *Counter) Set(value int) {
	c.value.Store(int64(value))
	if c.sleepers.Load() > 0 {
		c.risen.L.Lock()
		c.risen.Broadcast()
		c.risen.L.Unlock()
	}
}

func (c *Counter) reached(value int) bool { return c.value.Load() >= int64(value) }

// Await returns when the counter is at least value, and says how long that took.
func (c *Counter) Await(value int) time.Duration {
	if c.reached(value) {
		return 0
	}
	start := time.Now()
	c.wait(value, start)
	return time.Since(start)
}

func (c *Counter) wait(value int, start time.Time) {
	for c.contention.allowsSpinning() && time.Since(start) < spinTime {
		for range 256 {
			simd.Pause()
			if c.reached(value) {
				return
			}
		}
		c.contention.yield()
		if c.idle && time.Since(start) > idleSpinTime {
			runtime.Gosched()
		}
	}
	c.risen.L.Lock()
	defer c.risen.L.Unlock()
	c.sleepers.Add(1)
	defer c.sleepers.Add(-1)
	for !c.reached(value) {
		if c.abandoned {
			panic("team: another member has panicked")
		}
		c.risen.Wait()
	}
}

const (
	// A yield that takes longer than this gave the core to another program.
	slowYield = 500 * time.Microsecond
	// Members then sleep rather than spin, for so many times the time that it lost.
	backOff = 16
)

// contention tells whether members compete for cores, with each other or with other
// programs. Spinning would then keep the awaited member from running.
type contention struct {
	start time.Time
	until atomic.Int64 // nanoseconds from the start
}

func newContention(members int) *contention {
	c := &contention{start: time.Now()}
	if members > runtime.GOMAXPROCS(0) {
		c.until.Store(math.MaxInt64)
	}
	return c
}

func (c *contention) allowsSpinning() bool { return int64(time.Since(c.start)) >= c.until.Load() }

func (c *contention) yield() {
	before := time.Since(c.start)
	yieldCore()
	if lost := time.Since(c.start) - before; lost > slowYield {
		c.until.Store(int64(before + backOff*lost))
	}
}
