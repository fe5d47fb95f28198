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

// State implements Stage.
func (c *CPU) State() (State, error) {
	s := State{Base: unpadded(c, c.state.Base), Offset: unpadded(c, c.state.Offset), Variance: unpadded(c, c.state.Variance), Hits: unpadded(c, c.state.Hits)}
	if c.fixed {
		s.Gate = unpadded(c, c.state.Gate)
	}
	return s, nil
}

// SetSigma changes Rule.Sigma between two batches.
func (c *CPU) SetSigma(sigma float64) {
	c.rule.Sigma = sigma
	c.factors = c.rule.factors()
}

// RenewGate sets a fixed threshold from the present variance, between two batches.
func (c *CPU) RenewGate() { copy(c.state.Gate, c.state.Variance) }
