// Package threads chooses how many threads compute, where the user has not.
package threads

import (
	"cmp"
	"runtime"
)

// All returns asked or, if that is 0, all cores.
func All(asked int) int { return cmp.Or(asked, runtime.GOMAXPROCS(0)) }

// InPipeline returns asked or, if that is 0, the cores less one in four for
// reading and writing.
func InPipeline(asked int) int {
	cores := runtime.GOMAXPROCS(0)
	return cmp.Or(asked, cores-cores/4)
}
