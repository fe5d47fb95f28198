// Package sweep runs many simulations on all cores, and writes their results as tables.
package sweep

import (
	"cmp"
	"context"

	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// Map returns run's result for each point, in order. After an error it starts
// no further point, and returns the error of the earliest one.
func Map[Point, Result any](ctx context.Context, points []Point, run func(context.Context, Point) (Result, error)) ([]Result, error) {
	results, errs := make([]Result, len(points)), make([]error, len(points))
	// A point that has started is left to finish, so the earliest error does not depend on timing.
	stopped := parallel.Each(ctx, len(points), func(i int) error {
		results[i], errs[i] = run(ctx, points[i])
		return errs[i]
	})
	if err := cmp.Or(cmp.Or(errs...), stopped); err != nil {
		return nil, err
	}
	return results, nil
}
