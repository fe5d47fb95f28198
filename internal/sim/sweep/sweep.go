// Package sweep runs many simulations on all cores, and writes their results as tables.
package sweep

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Map returns run's result for each point, in order. After an error it starts
// no further point, and returns the error of the earliest one.
func Map[Point, Result any](ctx context.Context, points []Point, run func(context.Context, Point) (Result, error)) ([]Result, error) {
	results, errs := make([]Result, len(points)), make([]error, len(points))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(len(points), runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(points)); i = next.Add(1) - 1 {
				if errs[i] = context.Cause(ctx); errs[i] == nil {
					results[i], errs[i] = run(ctx, points[i])
				}
				if errs[i] != nil {
					next.Store(int64(len(points)))
				}
			}
		})
	}
	workers.Wait()
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return results, nil
}
