// Package threads chooses how many threads compute, where the user has not,
// and shares simple loops among them.
package threads

import (
	"cmp"
	"context"
	"runtime"
	"sync/atomic"

	"github.com/sluice-xray/sluice/internal/guard"
)

// All returns asked or, if that is 0, all cores.
func All(asked int) int { return cmp.Or(asked, runtime.GOMAXPROCS(0)) }

// InPipeline returns asked or, if that is 0, the cores less one in four for
// reading and writing.
func InPipeline(asked int) int {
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
	var helpers guard.Group
	for range min(pieces, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	func() {
		defer helpers.Wait()
		work()
	}()
	return context.Cause(ctx)
}
