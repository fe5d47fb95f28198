// Package adc presents any source of whole numbers as the uint16 frames that
// the kernels take, with lost packets marked absent.
package adc

import (
	"fmt"
	"math"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
)

// Values returns the uint16 view of src. A value that uint16 cannot hold is an
// error on reading, except the type's all-ones and NaN, which are absent.
func Values(src frame.Source) frame.Source {
	v := &values{Source: src, stored: src.Info(), info: src.Info()}
	v.info.Type = frame.Uint16
	v.scratch.New = func() any {
		pixels := make([]byte, v.stored.FrameBytes())
		return &pixels
	}
	return v
}

type values struct {
	frame.Source
	stored, info frame.Info
	scratch      sync.Pool
}

func (v *values) Info() frame.Info { return v.info }

func (v *values) View(first int, meta []frame.Meta) []byte {
	viewer, ok := v.Source.(frame.Viewer)
	if !ok || v.stored.Type != frame.Uint16 {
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

func (v *values) Read(first int, into frame.Batch) error {
	if v.stored.Type != frame.Uint16 {
		return v.convert(first, into)
	}
	if err := v.Source.Read(first, into); err != nil {
		return err
	}
	for i := range into.Meta {
		fillLost(unsafeslice.As[uint16](into.Frame(i)), into.Meta[i].Lost, frame.Absent)
	}
	return nil
}

func (v *values) convert(first int, into frame.Batch) error {
	if err := v.info.CheckRead(first, into); err != nil {
		return err
	}
	narrow, ok := narrowers[v.stored.Type]
	if !ok {
		return fmt.Errorf("%s: pixels of type %q are not supported", v.info.Name, v.stored.Type)
	}
	stored := v.scratch.Get().(*[]byte)
	defer v.scratch.Put(stored)
	for i := range into.Meta {
		if err := v.Source.Read(first+i, frame.Batch{Pixels: *stored, Meta: into.Meta[i : i+1]}); err != nil {
			return err
		}
		if at, value := narrow(unsafeslice.As[uint16](into.Frame(i)), *stored, into.Meta[i].Lost); at >= 0 {
			return fmt.Errorf("%s: frame %d holds %v at x=%d, y=%d, but raw ADC values are whole numbers from 0 to 65535",
				v.info.Name, into.Meta[i].Number, value, at%v.info.Shape.Cols, at/v.info.Shape.Cols)
		}
	}
	return nil
}

// A narrower converts one frame, and returns the first pixel that does not fit, or -1.
type narrower func(dst []uint16, src []byte, lost []frame.Span) (at int, value float64)

var narrowers = map[frame.Type]narrower{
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
func narrowerOf[T unsafeslice.Number](absent T) narrower {
	return func(dst []uint16, src []byte, lost []frame.Span) (int, float64) {
		stored := unsafeslice.As[T](src)
		fillLost(stored, lost, 0)
		for i, value := range stored {
			switch wide := float64(value); {
			case wide >= 0 && wide <= frame.Absent && float64(uint16(wide)) == wide:
				dst[i] = uint16(wide)
			case value == absent || math.IsNaN(wide):
				dst[i] = frame.Absent
			default:
				return i, wide
			}
		}
		fillLost(dst, lost, frame.Absent)
		return -1, 0
	}
}

func fillLost[T any](pixels []T, lost []frame.Span, value T) {
	for _, span := range lost {
		for i := span.Start; i < span.End; i++ {
			pixels[i] = value
		}
	}
}
