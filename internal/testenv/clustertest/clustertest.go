// Package clustertest makes clusters, and pedestals to find them with, for tests and benchmarks.
package clustertest

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/pedestal"
)

// Layouts returns every layout that aare writes.
func Layouts() []cluster.Layout {
	layouts := []cluster.Layout{{Size: 3, Type: frame.Int16}}
	for _, size := range []int{2, 3, 5, 7, 9} {
		for _, t := range []frame.Type{frame.Int32, frame.Float32, frame.Float64} {
			layouts = append(layouts, cluster.Layout{Size: size, Type: t})
		}
	}
	return layouts
}

// Record returns a cluster's record. Cells that are left out hold 0.
func Record(l cluster.Layout, x, y int, values ...float64) []byte {
	le := binary.LittleEndian
	record := make([]byte, l.RecordBytes())
	le.PutUint32(record, uint32(x|y<<16))
	cells := record[len(record)-l.Size*l.Size*l.Type.Size():]
	for i, v := range values {
		switch l.Type {
		case frame.Int16:
			le.PutUint16(cells[2*i:], uint16(int16(v)))
		case frame.Int32:
			le.PutUint32(cells[4*i:], uint32(int32(v)))
		case frame.Float32:
			le.PutUint32(cells[4*i:], math.Float32bits(float32(v)))
		default:
			le.PutUint64(cells[8*i:], math.Float64bits(v))
		}
	}
	return record
}

// Add appends a frame with these records.
func Add(b *cluster.Batch, number uint64, records ...[]byte) {
	into := b.Add(number, len(records)).Records
	for _, record := range records {
		into = into[copy(into, record):]
	}
}

// Frame is the number of a frame and how many clusters it has.
type Frame struct {
	Number uint64
	Count  int
}

// Random returns frames of 400×400 with photons of 1200 ADU, shared among 2×2
// pixels, on a noise of 16 ADU. The seed decides the values.
func Random(seed uint64, l cluster.Layout, frames ...Frame) *cluster.Batch {
	const side, photon, noise = 400, 1200, 16
	random := rand.New(rand.NewPCG(seed, 0))
	b := new(cluster.Batch)
	b.Reset(l)
	values, centre := make([]float64, l.Size*l.Size), l.Size/2*(l.Size+1)
	for _, f := range frames {
		records := make([][]byte, f.Count)
		for i := range records {
			for cell := range values {
				values[cell] = noise * random.NormFloat64()
			}
			dx, dy := -1, -l.Size
			if l.Size > 2 {
				dx, dy = dx*(1-2*random.IntN(2)), dy*(1-2*random.IntN(2))
			}
			shareX, shareY := max(0, random.Float64()-0.5), max(0, random.Float64()-0.5)
			values[centre] += photon * (1 - shareX) * (1 - shareY)
			values[centre+dx] += photon * shareX * (1 - shareY)
			values[centre+dy] += photon * (1 - shareX) * shareY
			values[centre+dx+dy] += photon * shareX * shareY
			stretch := max(1, side*side/f.Count)
			pixel := i*stretch + random.IntN(stretch)
			records[i] = Record(l, pixel%side, pixel/side, values...)
		}
		Add(b, f.Number, records...)
	}
	return b
}

// Run returns frames numbered from first on, with these counts.
func Run(first uint64, counts ...int) []Frame {
	frames := make([]Frame, len(counts))
	for i, count := range counts {
		frames[i] = Frame{first + uint64(i), count}
	}
	return frames
}

// FlatPedestal has one mean and noise for all pixels.
func FlatPedestal(shape frame.Shape, mean, noise float64) *pedestal.Pedestal {
	plane := func(value float64) []float64 { return slices.Repeat([]float64{value}, shape.Pixels()) }
	return &pedestal.Pedestal{Name: "flat", Shape: shape, Samples: 1000, Mean: plane(mean), Noise: plane(noise), WarmNoise: plane(noise)}
}
