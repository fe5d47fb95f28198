// Package adc presents any source as the frames that the kernels take, with
// lost packets marked absent.
package adc

import (
	"math"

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
