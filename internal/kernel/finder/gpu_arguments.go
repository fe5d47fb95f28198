package finder

import (
	_ "embed"

	"github.com/sluice-xray/sluice/internal/engine/cuda"
)

//go:embed find.ptx
var ptx []byte

// The launch shapes of find.cu.
const (
	warp          = 32
	findThreads   = 512
	gatherThreads = 256
	tileSide      = 64 // with its halo
	// widestHalo leaves tiles of 40×40, so that a MOENCH has about one for each multiprocessor.
	// It may not pass LONGEST_LEG in walk.cuh.
	widestHalo = 12
)

type gpuPlanes struct{ base, offset, variance cuda.Pointer }

// gpuArguments mirrors Arguments in arguments.cuh.
type gpuArguments struct {
	now, spare                        gpuPlanes
	gate, hitMap, seen                cuda.Pointer
	raw, values, medians              cuda.Pointer
	hitBits, rowStarts, frameStarts   cuda.Pointer
	counts, hostCounts, tooWide       cuda.Pointer
	out                               cuda.Pointer
	outFirst, outEnd                  uint64
	rows, cols, frames, narrowFrames  int32
	legFrames, halo                   int32
	groupRows, groupCols              int32
	period, phase                     int32
	recover                           uint32
	largest, floatFrames, floatValues uint32
	factors                           factors
}
