package follow

import (
	"unsafe"
)

// Planes returns all that a state carries to the next run, by name.
func (s *State) Planes() map[string][]byte {
	return map[string][]byte{"pixels": bytesOf(s.pixels), "watches": bytesOf(s.watches), "sums": bytesOf(s.sums), "counts": bytesOf(s.counts),
		"probes": bytesOf(s.probed), "shifts": bytesOf(s.shifts), "totals": bytesOf([]Totals{s.Totals}), "phase": {byte(s.Phase)}}
}

// Watched says whether any pixel is.
func (s *State) Watched() bool {
	for at := range s.pixels.count() {
		if s.pixels.load(at).watched > 0 {
			return true
		}
	}
	return false
}

// Sizes are those of the structs that follow.cuh mirrors.
var Sizes = [...]uintptr{unsafe.Sizeof(gpuArguments{}), unsafe.Sizeof(Frame{}), unsafe.Sizeof(shift{})}

// WithoutAVX512 runs a test with the kernels for AVX2.
func WithoutAVX512(test func()) {
	defer func(before kernels) { fastKernels = before }(fastKernels)
	fastKernels = narrowKernels
	test()
}
