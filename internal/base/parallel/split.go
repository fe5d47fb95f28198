package parallel

import (
	"context"
	"runtime"
)

// leastShare is so many cheap steps that they outweigh waking a thread.
const leastShare = 1 << 14

// Split shares a loop over n cheap things, such as pixels, among all cores. Each
// gets one range, so that few of them fault in the same huge page.
func Split(n int, do func(first, end int)) {
	Gather(n, func(first, end int) struct{} {
		do(first, end)
		return struct{}{}
	})
}

// Gather is Split with the ranges' results, in order. Their number depends on
// the machine.
func Gather[T any](n int, do func(first, end int) T) []T {
	results := make([]T, max(1, min(n/leastShare, runtime.GOMAXPROCS(0))))
	_ = Each(context.Background(), len(results), func(i int) error { // no piece fails
		results[i] = do(i*n/len(results), (i+1)*n/len(results))
		return nil
	})
	return results
}
