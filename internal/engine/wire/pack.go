// Package wire makes what crosses the link to a GPU smaller, and loses nothing.
// Frames go up as 8 bits a pixel, and clusters come down with 16-bit values.
//
// A frame is packed in blocks of 4096 pixels. A pixel's code is its value less
// the lowest that is expected of it. Where that is no byte below 255, the code is
// 255 and the value goes to the tail. A block that would grow by this stays raw,
// with its first half in place of its codes and the rest in the tail. A batch is
//
//	table  a uint32 for each block and, within it, each frame: where its values are in the tail, and rawBlock
//	codes  a byte for each pixel; each frame starts on a cache line
//	tail   uint16 values, in the order in which threads brought them
package wire

import (
	"math"
	"sync/atomic"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// BlockPixels is the size of a block. Only a frame's last one is shorter.
const BlockPixels = 4096

const (
	escape    = 255
	rawBlock  = 1 << 31
	cacheLine = 64
)

// Code packs uint16 frames of one size.
type Code struct {
	lowest         []uint16
	stride, blocks int // of a frame's codes
}

// NewCode returns the code for frames that mostly lie near a baseline.
func NewCode(baseline []uint16) *Code {
	c := &Code{unsafeslice.Aligned[uint16](len(baseline)), lines(len(baseline)), (len(baseline) + BlockPixels - 1) / BlockPixels}
	for i, usual := range baseline {
		c.lowest[i] = usual - escape/2 // both directions wrap around alike
	}
	return c
}

func lines(bytes int) int { return (bytes + cacheLine - 1) / cacheLine * cacheLine }

// Blocks returns the number of blocks in a frame.
func (c *Code) Blocks() int { return c.blocks }

// MostBytes returns the size of a batch in which nothing can be packed.
func (c *Code) MostBytes(frames int) int { return c.tailAt(frames) + frames*lines(len(c.lowest)+1) }

func (c *Code) codesAt(frames int) int { return lines(4 * frames * c.blocks) }
func (c *Code) tailAt(frames int) int  { return c.codesAt(frames) + frames*c.stride }

// Batch is memory that holds packed frames.
type Batch struct {
	*Code
	memory []byte
	frames int
	used   atomic.Int64 // values in the tail
}

// NewBatch packs into memory, which starts on a cache line and has MostBytes.
func (c *Code) NewBatch(memory []byte) *Batch { return &Batch{Code: c, memory: memory} }

// Reset readies the batch for so many frames.
func (b *Batch) Reset(frames int) {
	b.frames = frames
	b.used.Store(0)
}

// Bytes returns the batch, once all its blocks are packed.
func (b *Batch) Bytes() []byte { return b.memory[:b.tailAt(b.frames)+2*int(b.used.Load())] }

func (b *Batch) table() []uint32 { return unsafeslice.As[uint32](b.memory[:b.codesAt(b.frames)]) }
func (b *Batch) tail() []uint16  { return unsafeslice.As[uint16](b.memory[b.tailAt(b.frames):]) }

// codes returns those of a frame's block.
func (b *Batch) codes(frame, block int) []byte {
	return b.memory[b.codesAt(b.frames)+frame*b.stride+block*BlockPixels:][:min(BlockPixels, len(b.lowest)-block*BlockPixels)]
}

// Pack packs the blocks [first, end) of some frames, which start at a position in
// the batch. It counts the first block of each frame, then the second of each, and
// so on, which keeps the baseline in the cache. Threads may pack different blocks at once.
func (b *Batch) Pack(position int, pixels []uint16, first, end int) {
	frames, table := len(pixels)/len(b.lowest), b.table()
	entry := func(i int) *uint32 { return &table[i/frames*b.frames+position+i%frames] }
	to := func(i int) []byte { return b.codes(position+i%frames, i/frames) }
	from := func(i int) []uint16 { return pixels[i%frames*len(b.lowest)+i/frames*BlockPixels:] }
	// Values wait here, so that threads seldom compete for the end of the tail.
	var waiting [3*BlockPixels + overrun]uint16
	settled, count := first, 0
	for i := first; i < end; i++ {
		codes, next := to(i), min(i+1, end-1)
		values := from(i)[:len(codes)]
		*entry(i) = uint32(count)
		escapes := encode(codes, waiting[count:], values, b.lowest[i/frames*BlockPixels:], to(next), from(next))
		if half := len(values) / 2; escapes > half {
			copy(codes, unsafeslice.Bytes(values[:half]))
			*entry(i), escapes = *entry(i)|rawBlock, copy(waiting[count:], values[half:])
		}
		count += escapes
		if count > 2*BlockPixels || i == end-1 {
			at := int(b.used.Add(int64(count))) - count
			copy(b.tail()[at:at+count], waiting[:])
			for ; settled <= i; settled++ {
				*entry(settled) += uint32(at)
			}
			count = 0
		}
	}
}

// Unpack restores all the frames, as the GPU does.
func (b *Batch) Unpack(pixels []uint16) {
	for frame := range b.frames {
		b.UnpackPart(pixels[frame*len(b.lowest):], frame, 0, len(b.lowest))
	}
}

// UnpackPart restores the blocks of one frame that hold its pixels [first, end).
func (b *Batch) UnpackPart(pixels []uint16, frame, first, end int) {
	for block := first / BlockPixels; block*BlockPixels < end; block++ {
		entry, pixel, codes := b.table()[block*b.frames+frame], block*BlockPixels, b.codes(frame, block)
		values, tail := pixels[pixel:][:len(codes)], b.tail()[entry&^rawBlock:]
		if half := len(values) / 2; entry&rawBlock != 0 {
			copy(unsafeslice.Bytes(values[:half]), codes)
			copy(values[half:], tail)
			continue
		}
		for x, code := range codes {
			values[x] = b.lowest[pixel+x] + uint16(code)
			if code == escape {
				values[x], tail = tail[0], tail[1:]
			}
		}
	}
}

// Baseline returns the baseline for frames with a pedestal, whose masked pixels are NaN.
func Baseline(mean []float32) []uint16 {
	baseline := make([]uint16, len(mean))
	for i, m := range mean {
		if m > 0 {
			baseline[i] = uint16(min(m, math.MaxUint16))
		}
	}
	return baseline
}

// Learn returns the baseline for at least three uint16 frames without a pedestal:
// the median of the first three, which a photon in one of them does not move.
func Learn(src frame.Source) ([]uint16, error) {
	first := frame.NewBatch(src.Info(), 3)
	if err := src.Read(0, first); err != nil {
		return nil, err
	}
	a, b, c := unsafeslice.As[uint16](first.Frame(0)), unsafeslice.As[uint16](first.Frame(1)), unsafeslice.As[uint16](first.Frame(2))
	for i := range a {
		a[i] = max(min(a[i], b[i]), min(max(a[i], b[i]), c[i]))
	}
	return a, nil
}
