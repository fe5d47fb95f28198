package finder

import (
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// eachRow shares the frame's rows among all cores.
func (c *CPU) eachRow(do func(y int)) {
	cols := c.rule.Shape.Cols
	parallel.Split(c.rule.Shape.Pixels(), func(first, end int) {
		for y := ceilDiv(first, cols); y < ceilDiv(end, cols); y++ {
			do(y)
		}
	})
}

func (c *CPU) padded(plane []float32, padding float32) []float32 {
	cols, rows := c.rule.Shape.Cols, hostmem.Large[float32](c.rule.Shape.Rows*c.stride)
	c.eachRow(func(y int) {
		row := rows[y*c.stride:][:c.stride]
		for x := copy(row, plane[y*cols:][:cols]); x < c.stride; x++ {
			row[x] = padding
		}
	})
	return rows
}

func unpadded[T float32 | uint32](c *CPU, rows []T) []T {
	cols, plane := c.rule.Shape.Cols, hostmem.Large[T](c.rule.Shape.Pixels())
	c.eachRow(func(y int) { copy(plane[y*cols:][:cols], rows[y*c.stride:]) })
	return plane
}

// resume goes on with a run that another back end has begun.
func (c *CPU) resume(s State) {
	cols := c.rule.Shape.Cols
	c.done = s.Frames
	c.eachRow(func(y int) {
		copy(c.state.Hits[y*c.stride:], s.Hits[y*cols:][:cols])
		bits := c.seenRow(y)
		for x, seen := range s.Seen[y*cols:][:cols] {
			bits[x/8] |= seen << (x % 8)
		}
	})
}

// State implements Stage.
func (c *CPU) State() (State, error) {
	s := State{Base: unpadded(c, c.state.Base), Offset: unpadded(c, c.state.Offset), Variance: unpadded(c, c.state.Variance),
		Frames: c.done, Hits: unpadded(c, c.state.Hits), Seen: hostmem.Large[byte](c.rule.Shape.Pixels())}
	if c.fixed {
		s.Gate = unpadded(c, c.state.Gate)
	}
	c.eachRow(func(y int) {
		bits, seen := c.seenRow(y), s.Seen[y*c.rule.Shape.Cols:][:c.rule.Shape.Cols]
		for x := range seen {
			seen[x] = bits[x/8] >> (x % 8) & 1
		}
	})
	return s, nil
}
