package filter

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// keptRows is how many rows of a step the next one reads at a time.
const keptRows = 3

// sweep takes rows through the whole chain in one pass. Between two steps it
// keeps only the last rows, so they never leave the cache.
type sweep struct {
	kernels
	chain Chain
	shape frame.Shape
	kept  [][keptRows]keptRow // for each step but the last, by y modulo keptRows
	input []byte
}

type keptRow struct {
	y      int
	pixels []byte
}

func sweepBytes(chain Chain, shape frame.Shape) int {
	return (len(chain) - 1) * min(keptRows, shape.Rows) * shape.Cols
}

func newSweep(chain Chain, shape frame.Shape, plain bool) *sweep {
	s := &sweep{kernels: fastKernels, chain: chain, shape: shape, kept: make([][keptRows]keptRow, len(chain)-1)}
	if plain || shape.Cols < leastFastCols {
		s.kernels = plainKernels
	}
	for step := range s.kept {
		for i := range min(keptRows, shape.Rows) {
			s.kept[step][i].pixels = unsafeslice.Aligned[byte](shape.Cols)
		}
	}
	return s
}

// run filters the rows [first, end) of one frame.
func (s *sweep) run(out, input []byte, first, end int) {
	s.input = input
	for step := range s.kept {
		for i := range keptRows {
			s.kept[step][i].y = -1
		}
	}
	for y := first; y < end; y++ {
		s.makeRow(len(s.chain)-1, y, out[y*s.shape.Cols:][:s.shape.Cols])
	}
}

// inputRow returns a row of what a step reads. Rows are wanted from the top
// down, so none is made twice.
func (s *sweep) inputRow(step, y int) []byte {
	if step == 0 {
		return s.input[y*s.shape.Cols:][:s.shape.Cols]
	}
	kept := &s.kept[step-1][uint(y)%keptRows]
	if kept.y != y {
		kept.y = y
		s.makeRow(step-1, y, kept.pixels)
	}
	return kept.pixels
}

func (s *sweep) makeRow(step, y int, out []byte) {
	op, kernel := s.chain[step].Op, s.blur
	switch op {
	case Threshold:
		s.threshold(out, s.inputRow(step, y), s.chain[step].Level)
		return
	case Sobel:
		kernel = s.sobel
	}
	above, row, below := s.inputRow(step, max(y-1, 0)), s.inputRow(step, y), s.inputRow(step, min(y+1, s.shape.Rows-1))
	kernel(out, above, row, below)
	last := len(out) - 1
	out[0], out[last] = edgePixel(op, 0, above, row, below), edgePixel(op, last, above, row, below)
}
