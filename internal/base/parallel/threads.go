// Package parallel shares work among threads: simple loops, and teams that hand
// work to each other within microseconds, without allocating. It carries a panic
// to the goroutine that waits, since only there can a host such as Python recover it.
package parallel

import (
	"cmp"
	"context"
	"runtime"
	"sync/atomic"
)

// AllThreads returns asked or, if that is 0, all cores.
func AllThreads(asked int) int { return cmp.Or(asked, runtime.GOMAXPROCS(0)) }

// PipelineThreads returns asked or, if that is 0, the cores less one in four for
// reading and writing.
func PipelineThreads(asked int) int {
	cores := runtime.GOMAXPROCS(0)
	return cmp.Or(asked, cores-cores/4)
}

// Each does so many pieces of work on all cores, until one fails. All the
// pieces before that one are done too.
func Each(parent context.Context, pieces int, do func(piece int) error) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	var taken atomic.Int64
	work := func() {
		for ctx.Err() == nil {
			piece := int(taken.Add(1) - 1)
			if piece >= pieces {
				return
			}
			if err := do(piece); err != nil {
				fail(err)
			}
		}
	}
	var helpers Group
	for range min(pieces, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	func() {
		defer helpers.Wait()
		work()
	}()
	return context.Cause(ctx)
}
