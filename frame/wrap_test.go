package frame_test

import (
	"errors"
	"testing"

	"github.com/sluice-xray/sluice/frame"
)

// headersOnly numbers its frames from 100, and has no pixels to read.
type headersOnly struct{ frame.Source }

func (headersOnly) Read(int, frame.Batch) error { return errors.New("the pixels were read") }

func (headersOnly) ReadMeta(first int, into []frame.Meta) error {
	for i := range into {
		into[i].Reset(uint64(100 + first + i))
	}
	return nil
}

func TestReadMetaOfJoinedSources(t *testing.T) {
	memory, _ := frame.FromMemory(frame.Shape{Rows: 1, Cols: 1}, make([]uint16, 3))
	plain := struct{ frame.Source }{memory}
	for _, c := range []struct {
		parts [2]frame.Source
		want  [3]uint64
	}{
		{[2]frame.Source{headersOnly{memory}, headersOnly{memory}}, [3]uint64{102, 100, 101}},
		{[2]frame.Source{plain, plain}, [3]uint64{2, 0, 1}},
	} {
		whole, _ := frame.Concat(c.parts[0], c.parts[1])
		part, _ := frame.Slice(whole, 1, 5)
		var meta [3]frame.Meta
		err := frame.ReadMeta(part, 1, meta[:])
		if got := [3]uint64{meta[0].Number, meta[1].Number, meta[2].Number}; err != nil || got != c.want {
			t.Errorf("got %v and %v, want %v", got, err, c.want)
		}
		if frame.ReadMeta(part, 2, meta[:]) == nil {
			t.Error("frames past the end were described")
		}
	}
}

// onGPU is in memory and on a GPU at once.
type onGPU struct{ frame.Viewer }

func (g onGPU) Resident(first int, meta []frame.Meta) uintptr {
	g.View(first, meta)
	return uintptr(1000 + first)
}

func TestWrapOffersOnlyPixelsThatItDoesNotChange(t *testing.T) {
	src := onGPU{onePixel(t, 5, 6).(frame.Viewer)}
	double := func(first int, into frame.Batch) error {
		err := src.Read(first, into)
		into.Pixels[0] *= 2
		return err
	}
	renumber := func(first int, into []frame.Meta) { into[0].Reset(uint64(70 + first)) }
	spares := func(number uint64) func([]frame.Meta) bool {
		return func(frames []frame.Meta) bool { return frames[0].Number == number }
	}
	for name, c := range map[string]struct {
		changes frame.Changes
		inPlace bool
		pixel   byte
		number  uint64
	}{
		"nothing":       {frame.Changes{}, true, 6, 1},
		"pixels":        {frame.Changes{Read: double}, false, 12, 1},
		"other frames":  {frame.Changes{Read: src.Read, Spares: spares(1)}, true, 6, 1},
		"this frame":    {frame.Changes{Read: double, Spares: spares(0)}, false, 12, 1},
		"numbers":       {frame.Changes{Meta: renumber}, true, 6, 71},
		"both of those": {frame.Changes{Read: double, Meta: renumber}, false, 12, 71},
	} {
		wrapped, batch := frame.Wrap(src, src.Info(), c.changes), frame.NewBatch(src.Info(), 1)
		if err := wrapped.Read(1, batch); err != nil || batch.Pixels[0] != c.pixel || batch.Meta[0].Number != c.number {
			t.Errorf("changing %s: read %v, %v", name, batch, err)
		}
		var meta [3]frame.Meta
		view, address := frame.View(wrapped, 1, meta[:1]), wrapped.(frame.Resident).Resident(1, meta[1:2])
		if (view != nil) != c.inPlace || (address == 1001) != c.inPlace || c.inPlace && (meta[0].Number != c.number || meta[1].Number != c.number) {
			t.Errorf("changing %s: viewed %v, and at %d, with %v", name, view, address, meta)
		}
		if err := frame.ReadMeta(wrapped, 1, meta[2:]); err != nil || meta[2].Number != c.number {
			t.Errorf("changing %s: described as %v, %v", name, meta[2], err)
		}
		if _, ok := wrapped.(frame.Stream); ok || wrapped.Read(2, batch) == nil {
			t.Errorf("changing %s: it is a stream, or reads past its end", name)
		}
	}
}
