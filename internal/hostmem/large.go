package hostmem

import (
	"runtime"
	"syscall"

	"github.com/sluice-xray/sluice/internal/guard"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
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
func Fill(into, from []byte) {
	var others guard.Group
	pieces := max(1, min(runtime.GOMAXPROCS(0), len(from)/(hugePage/2)))
	piece := func(i int) { copy(into[i*len(from)/pieces:], from[i*len(from)/pieces:(i+1)*len(from)/pieces]) }
	for i := 1; i < pieces; i++ {
		others.Go(func() { piece(i) })
	}
	piece(0)
	others.Wait()
}

// PageFaults returns how many the process has had.
func PageFaults() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on wrong arguments
	return usage.Minflt + usage.Majflt
}
