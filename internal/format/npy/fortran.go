package npy

import (
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/series"
	"github.com/sluice-xray/sluice/internal/format/shrink"
)

const (
	blockBytes   = 64 << 20
	scratchBytes = 1 << 20
	// maxGapBytes is the most that is cheaper to read through than to skip
	// with another system call.
	maxGapBytes = 4096
)

// fortranCache reads a stack in Fortran order, where the file holds each
// pixel's whole time series in one piece. It gathers a block of frames in one
// visit to each pixel, at a cost that does not grow with the length of the
// file. It keeps two blocks, because concurrent readers straddle their ends.
type fortranCache struct {
	*stack
	blockFrames int

	mu      sync.Mutex
	blocks  [2]block
	scratch []byte
}

type block struct {
	first  int
	pixels []byte // empty until loaded
}

// cacheFortran returns a cache that is dropped when too many other files have buffers.
func cacheFortran(s *stack, blockBytes int) *series.Single[*fortranCache] {
	return series.NewSingle(s.File.Name(), func(string) (*fortranCache, error) {
		return &fortranCache{stack: s, blockFrames: max(1, blockBytes/s.Stated.FrameBytes())}, nil
	})
}

// Close leaves the file to the stack.
func (c *fortranCache) Close() error { return nil }

func (c *fortranCache) read(first int, into []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	frameBytes := c.Stated.FrameBytes()
	for len(into) > 0 {
		index := first / c.blockFrames
		b := &c.blocks[index%len(c.blocks)]
		if len(b.pixels) == 0 || b.first != index*c.blockFrames {
			if err := c.load(b, index*c.blockFrames); err != nil {
				b.pixels = b.pixels[:0]
				return err
			}
		}
		n := copy(into, b.pixels[(first-b.first)*frameBytes:])
		first, into = first+n/frameBytes, into[n:]
	}
	return nil
}

func (c *fortranCache) load(b *block, first int) error {
	frames := min(c.blockFrames, c.Stated.Frames-first)
	size := frames * c.Stated.FrameBytes()
	b.first, b.pixels = first, slices.Grow(b.pixels[:0], size)[:size]
	switch c.header.itemBytes {
	case 1:
		return gather(c, first, frames, b.pixels)
	case 2:
		return gather(c, first, frames, unsafeslice.As[uint16](b.pixels))
	case 4:
		return gather(c, first, frames, unsafeslice.As[uint32](b.pixels))
	default:
		return gather(c, first, frames, unsafeslice.As[uint64](b.pixels))
	}
}

// gather transposes the frames from first on into out, a group of time series
// at a time.
func gather[T unsafeslice.Number](c *fortranCache, first, frames int, out []T) error {
	item, series := c.header.itemBytes, c.Stated.Frames
	rows, cols, pixels := c.Stated.Shape.Rows, c.Stated.Shape.Cols, c.Stated.Shape.Pixels()
	group := 1
	if (series-frames)*item <= maxGapBytes {
		group = max(1, scratchBytes/(series*item))
	}
	for start := 0; start < pixels; start += group {
		count := min(group, pixels-start)
		size := ((count-1)*series + frames) * item
		c.scratch = slices.Grow(c.scratch[:0], size)[:size]
		if err := shrink.ReadAt(c.File, c.scratch, c.header.dataAt+int64(start*series+first)*int64(item)); err != nil {
			return err
		}
		values := unsafeslice.As[T](c.scratch)
		for i := range count {
			at := (start+i)%rows*cols + (start+i)/rows
			for f, v := range values[i*series:][:frames] {
				out[f*pixels+at] = v
			}
		}
	}
	return nil
}
