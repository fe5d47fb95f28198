package parallel

import (
	"math"
	"runtime"
	"sync/atomic"
	"time"
)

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
