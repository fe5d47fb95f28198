package adc

import (
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
)

// A converter converts one frame and blanks its lost pixels. It returns the
// first pixel that does not fit, or -1.
type converter func(dst, stored []byte, lost []frame.Span) (at int, value float64)

// view is a source with another type of pixel, and its lost packets blanked.
type view struct {
	src          frame.Source
	stored, info frame.Info
	convert      converter // unused where the types agree
	scratch      sync.Pool
}

func newView(src frame.Source, t frame.Type, convert converter) frame.Source {
	v := &view{src: src, stored: src.Info(), info: src.Info(), convert: convert}
	if v.stored.Type == t {
		return frame.Wrap(src, v.info, frame.Changes{Read: v.readBlanked, Spares: complete})
	}
	v.info.Type = t
	v.scratch.New = func() any { return new(make([]byte, v.stored.FrameBytes())) }
	return frame.Wrap(src, v.info, frame.Changes{Read: v.readConverted})
}

func complete(frames []frame.Meta) bool {
	return !slices.ContainsFunc(frames, func(m frame.Meta) bool { return len(m.Lost) > 0 })
}

func (v *view) readBlanked(first int, into frame.Batch) error {
	if err := v.src.Read(first, into); err != nil {
		return err
	}
	for i := range into.Meta {
		Blank(into.Frame(i), v.info.Type, into.Meta[i].Lost)
	}
	return nil
}

func (v *view) readConverted(first int, into frame.Batch) error {
	if v.convert == nil {
		return fmt.Errorf("%s: pixels of type %q are not supported", v.info.Name, v.stored.Type)
	}
	stored := v.scratch.Get().(*[]byte)
	defer v.scratch.Put(stored)
	for i := range into.Meta {
		if err := v.src.Read(first+i, frame.Batch{Pixels: *stored, Meta: into.Meta[i : i+1]}); err != nil {
			return err
		}
		if at, value := v.convert(into.Frame(i), *stored, into.Meta[i].Lost); at >= 0 {
			return fmt.Errorf("%s: frame %d holds %v at x=%d, y=%d, but raw ADC values are whole numbers from 0 to 65535",
				v.info.Name, into.Meta[i].Number, value, at%v.info.Shape.Cols, at/v.info.Shape.Cols)
		}
	}
	return nil
}
