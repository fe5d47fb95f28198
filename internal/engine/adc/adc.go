// Package adc presents any source as the frames that the kernels take, with
// lost packets marked absent.
package adc

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// Values returns the uint16 view of src. A value that uint16 cannot hold is an
// error on reading, except the type's all-ones and NaN, which are absent.
func Values(src frame.Source) frame.Source {
	return newView(src, frame.Uint16, narrowers[src.Info().Type])
}

var narrowers = map[frame.Type]converter{
	frame.Uint8:   narrowerOf[uint8](0),
	frame.Uint32:  narrowerOf[uint32](math.MaxUint32),
	frame.Uint64:  narrowerOf[uint64](math.MaxUint64),
	frame.Int8:    narrowerOf[int8](0),
	frame.Int16:   narrowerOf[int16](-1),
	frame.Int32:   narrowerOf[int32](-1),
	frame.Int64:   narrowerOf[int64](-1),
	frame.Float32: narrowerOf[float32](0),
	frame.Float64: narrowerOf[float64](0),
}

// narrowerOf takes the value that marks an absent pixel, or 0 if there is none.
func narrowerOf[T unsafeslice.Number](absent T) converter {
	return func(dst, src []byte, lost []frame.Span) (int, float64) {
		values, stored := unsafeslice.As[uint16](dst), unsafeslice.As[T](src)
		for _, span := range lost {
			clear(stored[span.Start:span.End])
		}
		for i, value := range stored {
			switch wide := float64(value); {
			case wide >= 0 && wide <= frame.Absent && float64(uint16(wide)) == wide:
				values[i] = uint16(wide)
			case value == absent || math.IsNaN(wide):
				values[i] = frame.Absent
			default:
				return i, wide
			}
		}
		return -1, 0
	}
}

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
