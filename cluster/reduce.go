package cluster

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
)

// Reduced returns the layout of clusters reduced to size 3 or 2.
func (l Layout) Reduced(size int) (Layout, error) {
	if size != 2 && size != 3 || size > l.Size {
		return Layout{}, fmt.Errorf("clusters of %v cannot be reduced to %dx%d: only to 3x3 or 2x2, and never enlarged", l, size, size)
	}
	return Layout{size, l.Type}, nil
}

// Append appends a copy of f, with its clusters cut down to the batch's layout,
// which must be f's own or come from its Reduced method. 3×3 is the middle of a
// cluster. 2×2 is the block with the largest sum among the four that hold the
// centre, the first in row-major order if several tie. x and y do not change.
// The zero Batch takes f's layout.
func (b *Batch) Append(f Frame) {
	if b.layout == (Layout{}) {
		b.Reset(f.Layout)
	}
	out := b.Add(f.Number, f.Len())
	if b.layout == f.Layout {
		copy(out.Records, f.Records)
		return
	}
	clear(out.Records) // for the padding of float64 records
	size, cellBytes := b.layout.Size, b.layout.Type.Size()
	for i := range f.Len() {
		from, to := f.At(i), out.At(i)
		corner := (f.Layout.Size/2 - 1) * (f.Layout.Size + 1)
		if size == 2 {
			corner, _ = from.bestBlock()
		}
		copy(to.record[:4], from.record)
		for row := range size {
			copy(to.Values()[row*size*cellBytes:][:size*cellBytes], from.Values()[(corner+row*f.Layout.Size)*cellBytes:])
		}
	}
}

// bestBlock returns the top-left cell and the sum of the best 2×2 block.
func (c Cluster) bestBlock() (corner int, sum float64) {
	size := c.layout.Size
	first := (size/2 - 1) * (size + 1)
	corner, sum = first, c.blockSum(first, 0)
	if size == 2 {
		return corner, sum
	}
	for block := 1; block < 4; block++ {
		other := first + block/2*size + block%2
		if s := c.blockSum(other, block); s > sum {
			corner, sum = other, s
		}
	}
	return corner, sum
}

// blockSum adds as aare does, because rounding decides near ties: in the
// values' own type, and in clusters above 3×3 from the centre outwards.
func (c Cluster) blockSum(corner, block int) float64 {
	size, start := c.layout.Size, 0
	if size > 3 {
		start = 3 - block
	}
	v := [4]float64{c.Value(corner), c.Value(corner + 1), c.Value(corner + size), c.Value(corner + size + 1)}
	if c.layout.Type == frame.Float32 {
		return float64(float32(v[start]) + float32(v[start^1]) + float32(v[start^2]) + float32(v[start^3]))
	}
	return v[start] + v[start^1] + v[start^2] + v[start^3]
}
