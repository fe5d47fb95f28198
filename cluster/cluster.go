package cluster

import (
	"encoding/binary"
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
