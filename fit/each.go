package fit

import (
	"context"
	"sync/atomic"

	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// Each fits a curve for each of so many pixels. It calls load to set up a
// pixel's Curve, from several threads at once. The Curve is that thread's last
// one, so load may reuse its storage.
func Each(ctx context.Context, pixels int, load func(pixel int, c *Curve), o Options) ([]Result, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	const share = 64 // pixels that a thread takes at a time
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	results := make([]Result, pixels)
	var taken atomic.Int64
	var workers parallel.Group
	for range min(parallel.AllThreads(o.Threads), pixels/share+1) {
		workers.Go(func() {
			fitter, err := New(o)
			var c Curve
			for err == nil && ctx.Err() == nil {
				end := int(taken.Add(share))
				for pixel := end - share; pixel < min(end, pixels) && err == nil; pixel++ {
					load(pixel, &c)
					results[pixel], err = fitter.Fit(c)
				}
				if end >= pixels {
					break
				}
			}
			if err != nil {
				stop(err)
			}
		})
	}
	workers.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return results, nil
}
