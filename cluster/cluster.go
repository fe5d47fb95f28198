package cluster

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/frame"
)

// Frame holds the clusters of one frame.
type Frame struct {
	Number  uint64
	Layout  Layout
	Records []byte
}

// Len returns the number of clusters.
func (f Frame) Len() int { return len(f.Records) / f.Layout.RecordBytes() }

// At returns cluster i, sharing the frame's storage.
func (f Frame) At(i int) Cluster {
	size := f.Layout.RecordBytes()
	return Cluster{f.Layout, f.Records[i*size : (i+1)*size]}
}

// Cluster is a view of one record.
type Cluster struct {
	layout Layout
	record []byte
}

// Layout returns that of the record.
func (c Cluster) Layout() Layout { return c.layout }

// X returns the column of the centre.
func (c Cluster) X() int { return int(binary.LittleEndian.Uint16(c.record)) }

// Y returns the row of the centre.
func (c Cluster) Y() int { return int(binary.LittleEndian.Uint16(c.record[2:])) }

// Values returns the stored values, sharing the record's storage.
func (c Cluster) Values() []byte { return c.record[c.layout.valuesAt():] }

// Value returns the value in a cell, counted in row-major order.
func (c Cluster) Value(cell int) float64 { return value(c.layout.Type, c.Values(), cell) }

// Sum returns the sum of all cells, which is the photon's energy in ADU.
func (c Cluster) Sum() float64 {
	values, sum := c.Values(), 0.0
	for cell := range c.layout.Size * c.layout.Size {
		sum += value(c.layout.Type, values, cell)
	}
	return sum
}

func value(t frame.Type, values []byte, cell int) float64 {
	switch t {
	case frame.Int32:
		return float64(int32(binary.LittleEndian.Uint32(values[4*cell:])))
	case frame.Float32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(values[4*cell:])))
	case frame.Int16:
		return float64(int16(binary.LittleEndian.Uint16(values[2*cell:])))
	default:
		return math.Float64frombits(binary.LittleEndian.Uint64(values[8*cell:]))
	}
}

// Layout is the form of a cluster's record, which is aare's: x and y as
// uint16, then Size×Size values in row-major order.
type Layout struct {
	Size int        `json:"size"`
	Type frame.Type `json:"dtype"`
}

// Check returns an error unless the size is 2, 3, 5, 7 or 9 and the type is
// int16, int32, float32 or float64.
func (l Layout) Check() error {
	switch l.Size {
	case 2, 3, 5, 7, 9:
	default:
		return fmt.Errorf("a cluster's size is 2, 3, 5, 7 or 9, not %d", l.Size)
	}
	switch l.Type {
	case frame.Int16, frame.Int32, frame.Float32, frame.Float64:
		return nil
	default:
		return fmt.Errorf("a cluster's values are int16, int32, float32 or float64, not %q", l.Type)
	}
}

// RecordBytes returns the size of one record.
func (l Layout) RecordBytes() int { return l.valuesAt() + l.Size*l.Size*l.Type.Size() }

// valuesAt is the offset of the values, which C++ aligns to their own size.
func (l Layout) valuesAt() int { return max(4, l.Type.Size()) }

func (l Layout) String() string { return fmt.Sprintf("%dx%d %s", l.Size, l.Size, l.Type) }

// Saturated stands in a cluster for a value at the end of the ADC's range, whose
// charge is not known. It is far above any measured value, and a window full of
// it still sums within an int32. Only the Auto threshold marks values.
const Saturated = 1 << 24
