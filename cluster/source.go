package cluster

import (
	"context"
	"fmt"

	"github.com/sluice-xray/sluice/frame"
)

// Source is a run of clusters that can be read in any order, more than once,
// and from several goroutines at once. A format.ClusterReader is one.
type Source interface {
	Name() string           // what messages call it
	Layout() Layout         // of the frames that are read
	Len() int               // the number of frames
	Count(position int) int // at most how many clusters a frame holds
	// ReadFrame returns the frame at a position, counted from 0. It may lie in
	// scratch or in the source's own memory, so the caller must not change it.
	ReadFrame(position int, scratch *Batch) (Frame, error)
}

// Count returns at most how many clusters a source holds.
func Count(src Source) (clusters int) {
	for position := range src.Len() {
		clusters += src.Count(position)
	}
	return clusters
}

// FromMemory returns a Source of the frames in a batch, which it shares.
func FromMemory(b *Batch) Source { return memory{b} }

type memory struct{ *Batch }

func (memory) Name() string             { return "clusters in memory" }
func (m memory) Count(position int) int { return m.Frame(position).Len() }

func (m memory) ReadFrame(position int, _ *Batch) (Frame, error) { return m.Frame(position), nil }

// Write appends a copy of other's frames, so a Batch is a Sink that keeps a run
// in memory. The zero Batch takes the layout of what is first written to it.
func (b *Batch) Write(other *Batch) error {
	if b.Layout() == (Layout{}) {
		b.Reset(other.Layout())
	}
	if other.Len() > 0 && b.Layout() != other.Layout() {
		return fmt.Errorf("a batch holds clusters of %v, not %v", b.Layout(), other.Layout())
	}
	for i := range other.Len() {
		b.Append(other.Frame(i))
	}
	return nil
}

// Extent returns the smallest shape that holds the centre of every cluster, for
// files that do not state their sensor's.
func Extent(ctx context.Context, src Source) (frame.Shape, error) {
	var shape frame.Shape
	var scratch Batch
	for position := range src.Len() {
		if ctx.Err() != nil {
			return shape, fmt.Errorf("stopped reading %s: %w", src.Name(), context.Cause(ctx))
		}
		f, err := src.ReadFrame(position, &scratch)
		if err != nil {
			return shape, err
		}
		for i := range f.Len() {
			c := f.At(i)
			shape = frame.Shape{Rows: max(shape.Rows, c.Y()+1), Cols: max(shape.Cols, c.X()+1)}
		}
	}
	return shape, nil
}
