package finder

import (
	_ "embed"

	"github.com/sluice-xray/sluice/internal/cuda"
)

//go:embed find.ptx
var ptx []byte

// The launch shapes of find.cu.
const (
	warp        = 32
	findThreads = 320
	tileRows    = 20
	rowThreads  = 256
	scanThreads = 1024
)

// gpuArguments mirrors Arguments in find.cu.
type gpuArguments struct {
	base, offset, variance, gate      cuda.Pointer
	hitMap, seen                      cuda.Pointer
	raw, values                       cuda.Pointer
	hitBits, updateBits, rowStarts    cuda.Pointer
	counts, hostCounts                cuda.Pointer
	out                               cuda.Pointer
	outFirst, outEnd                  uint64
	rows, cols, frames                int32
	groupRows, groupCols              int32
	period, phase, recover            int32
	largest, floatFrames, floatValues uint32
	factors                           factors
}
