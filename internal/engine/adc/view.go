package adc

import (
	"fmt"
	"sync"

	"github.com/sluice-xray/sluice/frame"
)

// A converter converts one frame and blanks its lost pixels. It returns the
// first pixel that does not fit, or -1.
type converter func(dst, stored []byte, lost []frame.Span) (at int, value float64)

// view is a source with another type of pixel, and its lost packets blanked.
type view struct {
	frame.Source
	stored, info frame.Info
	convert      converter // unused where the types agree
	scratch      sync.Pool
}

func newView(src frame.Source, t frame.Type, convert converter) *view {
	v := &view{Source: src, stored: src.Info(), info: src.Info(), convert: convert}
	v.info.Type = t
	v.scratch.New = func() any { return new(make([]byte, v.stored.FrameBytes())) }
	return v
}

func (v *view) Info() frame.Info { return v.info }

// Unwrap lets the pipeline find a stream behind the view.
func (v *view) Unwrap() frame.Source { return v.Source }

func (v *view) View(first int, meta []frame.Meta) []byte {
	viewer, ok := v.Source.(frame.Viewer)
	if !ok || v.stored.Type != v.info.Type {
		return nil
	}
	pixels := viewer.View(first, meta)
	for i := range meta {
		if len(meta[i].Lost) > 0 {
			return nil
		}
	}
	return pixels
}

// Resident implements pipeline.Resident. Frames on a GPU have no lost packets.
func (v *view) Resident(first int, meta []frame.Meta) uintptr {
	if source, ok := v.Source.(interface {
		Resident(int, []frame.Meta) uintptr
	}); ok && v.stored.Type == v.info.Type {
		return source.Resident(first, meta)
	}
	return 0
}

func (v *view) Read(first int, into frame.Batch) error {
	if v.stored.Type != v.info.Type {
		return v.readConverted(first, into)
	}
	if err := v.Source.Read(first, into); err != nil {
		return err
	}
	for i := range into.Meta {
		Blank(into.Frame(i), v.info.Type, into.Meta[i].Lost)
	}
	return nil
}

func (v *view) readConverted(first int, into frame.Batch) error {
	if err := v.info.CheckRead(first, into); err != nil {
		return err
	}
	if v.convert == nil {
		return fmt.Errorf("%s: pixels of type %q are not supported", v.info.Name, v.stored.Type)
	}
	stored := v.scratch.Get().(*[]byte)
	defer v.scratch.Put(stored)
	for i := range into.Meta {
		if err := v.Source.Read(first+i, frame.Batch{Pixels: *stored, Meta: into.Meta[i : i+1]}); err != nil {
			return err
		}
		if at, value := v.convert(into.Frame(i), *stored, into.Meta[i].Lost); at >= 0 {
			return fmt.Errorf("%s: frame %d holds %v at x=%d, y=%d, but raw ADC values are whole numbers from 0 to 65535",
				v.info.Name, into.Meta[i].Number, value, at%v.info.Shape.Cols, at/v.info.Shape.Cols)
		}
	}
	return nil
}
