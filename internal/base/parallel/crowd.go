package parallel

import (
	"math"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// A yield that takes longer than this gave the core to another program.
	crowdedYield = 500 * time.Microsecond
	// Members then sleep rather than spin, for so many times the time that it lost.
	backOff = 16
)

// crowd knows whether the members have a core each. Without one, spinning would
// keep the awaited member from running.
type crowd struct {
	start time.Time
	until atomic.Int64 // nanoseconds from the start
}

func newCrowd(members int) *crowd {
	c := &crowd{start: time.Now()}
	if members > runtime.GOMAXPROCS(0) {
		c.until.Store(math.MaxInt64)
	}
	return c
}

func (c *crowd) allowsSpinning() bool { return int64(time.Since(c.start)) >= c.until.Load() }

func (c *crowd) yield() {
	before := time.Since(c.start)
	yieldCore()
	if lost := time.Since(c.start) - before; lost > crowdedYield {
		c.until.Store(int64(before + backOff*lost))
	}
}
