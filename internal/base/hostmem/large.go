package hostmem

import (
	"context"
	"syscall"

	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

const hugePage = 2 << 20

// Large returns n zeros that start on a cache line, in huge pages if there are many.
func Large[T unsafeslice.Number](n int) []T {
	values := unsafeslice.Aligned[T](n)
	PreferHugePages(unsafeslice.Bytes(values))
	return values
}

// Fill copies into new memory. Its page faults take longer than the copy, so
// several cores share them.
func Fill(ctx context.Context, into, from []byte) error {
	const piece = 256 << 10
	return parallel.Each(ctx, max(1, (len(from)+piece-1)/piece), func(i int) error {
		copy(into[i*piece:], from[i*piece:min(len(from), (i+1)*piece)])
		return nil
	})
}

// PageFaults returns how many the process has had.
func PageFaults() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on wrong arguments
	return usage.Minflt + usage.Majflt
}
