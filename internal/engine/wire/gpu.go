package wire

import (
	_ "embed"

	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
)

// PTX holds the kernel "unpack", which runs in blocks of UnpackThreads.
//
//go:embed unpack.ptx
var PTX []byte

// UnpackThreads mirrors THREADS in unpack.cu.
const UnpackThreads = 256

// Arguments mirrors Arguments in unpack.cu.
type Arguments struct {
	table, codes, tail, lowest, frames cuda.Pointer
	count, pixels, stride              int32
}

// Lowest returns the plane that the kernel needs.
func (c *Code) Lowest() []byte { return unsafeslice.Bytes(c.lowest) }

// Arguments returns the kernel's arguments and grid, given where the GPU has the
// batch's Bytes and Lowest, and where the frames belong.
func (b *Batch) Arguments(packed, lowest, frames cuda.Pointer) (_ Arguments, blocks int) {
	return Arguments{packed, packed + cuda.Pointer(b.codesAt(b.frames)), packed + cuda.Pointer(b.tailAt(b.frames)), lowest, frames,
		int32(b.frames), int32(len(b.lowest)), int32(b.stride)}, b.frames * b.blocks
}
