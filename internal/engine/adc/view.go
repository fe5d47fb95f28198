package adc

import (
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// A converter converts one frame. It returns the first pixel that does not fit
// and is not lost, or -1.
type converter func(dst, stored []byte, lost []frame.Span) (at int, value float64)

// newView returns a source with a type of pixel, and its lost packets blanked.
// Convert is unused where the types agree.
func newView(src frame.Source, t frame.Type, convert converter) frame.Source {
	info, stored := src.Info(), src.Info().Type
	if stored == t {
		return frame.Wrap(src, info, frame.Changes{Spares: complete, Read: func(first int, into frame.Batch) error {
			if err := src.Read(first, into); err != nil {
				return err
			}
			for i := range into.Meta {
				Blank(into.Frame(i), t, into.Meta[i].Lost)
			}
			return nil
		}})
	}
	info.Type = t
	return Converted(src, info, func(dst, pixels []byte, meta *frame.Meta) error {
		if convert == nil {
			return fmt.Errorf("%s: pixels of type %q are not supported", info.Name, stored)
		}
		if at, value := convert(dst, pixels, meta.Lost); at >= 0 {
			return fmt.Errorf("%s: frame %d holds %v at x=%d, y=%d, but raw ADC values are whole numbers from 0 to 65535",
				info.Name, meta.Number, value, at%info.Shape.Cols, at/info.Shape.Cols)
		}
		Blank(dst, t, meta.Lost)
		return nil
	})
}

func complete(frames []frame.Meta) bool {
	return !slices.ContainsFunc(frames, func(m frame.Meta) bool { return len(m.Lost) > 0 })
}

// Converted returns the frames that convert makes of those of src, as info describes
// them. Each reader converts a frame as soon as it has it, while that is in its cache.
func Converted(src frame.Source, info frame.Info, convert func(dst, stored []byte, meta *frame.Meta) error) frame.Source {
	scratch := sync.Pool{New: func() any { return new(unsafeslice.Aligned[byte](src.Info().FrameBytes())) }}
	return frame.Wrap(src, info, frame.Changes{Read: func(first int, into frame.Batch) error {
		stored := scratch.Get().(*[]byte)
		defer scratch.Put(stored)
		for i := range into.Meta {
			if err := src.Read(first+i, frame.Batch{Pixels: *stored, Meta: into.Meta[i : i+1]}); err != nil {
				return err
			}
			if err := convert(into.Frame(i), *stored, &into.Meta[i]); err != nil {
				return err
			}
		}
		return nil
	}})
}
