package photon

import (
	"context"
	"fmt"

	"github.com/sluice-xray/sluice/frame"
)

// Source is a run of photons that can be read more than once, by one goroutine
// at a time. Reading in order is fastest. A format.PhotonReader is one.
type Source interface {
	Name() string // what messages call it
	Len() int     // the number of frames
	// Read replaces the batch with frames from a position on, counted from 0: at
	// least one, and not past the position end.
	Read(first, end int, into *Batch) error
}

// Copy writes all frames of a source to a sink. progress, which may be nil, is told how many are done.
func Copy(ctx context.Context, src Source, sink Sink, progress func(done int)) error {
	var b Batch
	for done := 0; done < src.Len(); {
		if ctx.Err() != nil {
			return fmt.Errorf("stopped reading %s: %w", src.Name(), context.Cause(ctx))
		}
		if err := src.Read(done, src.Len(), &b); err != nil {
			return err
		}
		if err := sink.Write(&b); err != nil {
			return err
		}
		if done += b.Len(); progress != nil {
			progress(done)
		}
	}
	return nil
}

// FromMemory returns a Source of the frames in a batch, which it shares.
func FromMemory(b *Batch) Source { return memory{b} }

type memory struct{ *Batch }

func (memory) Name() string { return "photons in memory" }

func (m memory) Read(first, end int, into *Batch) error {
	const most = 64 // frames, so that the copy stays small
	into.Reset()
	into.appendFrames(m.Batch, first, min(end, first+most))
	return nil
}

// Slice returns the frames of a source at positions [first, end), as far as it has them.
func Slice(src Source, first, end int) Source {
	end = min(end, src.Len())
	return slice{src, min(first, end), end}
}

type slice struct {
	Source
	first, end int
}

func (s slice) Len() int { return s.end - s.first }

func (s slice) Read(first, end int, into *Batch) error {
	return s.Source.Read(s.first+first, s.first+end, into)
}

// OnSensor returns a source whose Read fails at a photon that does not pass Check.
func OnSensor(src Source, sensor frame.Shape) Source { return checked{src, sensor} }

type checked struct {
	Source
	sensor frame.Shape
}

func (c checked) Read(first, end int, into *Batch) error {
	if err := c.Source.Read(first, end, into); err != nil {
		return err
	}
	for _, p := range into.photons {
		if err := p.Check(c.sensor); err != nil {
			return fmt.Errorf("%s: %w", c.Name(), err)
		}
	}
	return nil
}

// Extent returns the smallest shape that holds every photon, for lists that do not state their sensor's.
func Extent(ctx context.Context, src Source) (shape frame.Shape, err error) {
	err = Copy(ctx, OnSensor(src, frame.Shape{}), SinkFunc(func(b *Batch) error {
		for _, p := range b.photons {
			shape = frame.Shape{Rows: max(shape.Rows, int(p.Y)+1), Cols: max(shape.Cols, int(p.X)+1)}
		}
		return nil
	}), nil)
	return shape, err
}
