package adc

import (
	"math"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// LargestFloat bounds the values of calibrated frames, so that no square of a
// window's sum overflows. Anything beyond it is absent, as NaN is.
const LargestFloat = 1e12

// IsCalibrated says whether frames hold floats, not raw ADC values.
func IsCalibrated(info frame.Info) bool {
	return info.Type == frame.Float32 || info.Type == frame.Float64
}

// Native returns Values for a source of whole numbers. For a calibrated one it
// returns float32 frames, with NaN in lost packets.
func Native(src frame.Source) frame.Source {
	if !IsCalibrated(src.Info()) {
		return Values(src)
	}
	return newView(src, frame.Float32, cast[float64, float32])
}

// Blank marks the lost pixels of a frame: all ones in unsigned integers, which
// in floats is a NaN.
func Blank(pixels []byte, t frame.Type, lost []frame.Span) {
	for _, span := range lost {
		bytes := pixels[span.Start*t.Size() : span.End*t.Size()]
		for i := range bytes {
			bytes[i] = 0xFF
		}
	}
}

// Widen converts pixels of a Native source to float32, with NaN for absent ones.
func Widen(dst []float32, pixels []byte, info frame.Info) {
	nan := float32(math.NaN())
	if info.Type == frame.Float32 {
		for i, value := range unsafeslice.As[float32](pixels) {
			dst[i] = value
			if value > LargestFloat || value < -LargestFloat {
				dst[i] = nan
			}
		}
		return
	}
	largest := info.Detector.LargestValue()
	for i, value := range unsafeslice.As[uint16](pixels) {
		dst[i] = float32(value)
		if value > largest {
			dst[i] = nan
		}
	}
}

// Exact returns a source whose type is uint16, uint32, float32 or float64, and
// whose values are those stored. Lost packets are blanked.
func Exact(src frame.Source) frame.Source {
	switch t := src.Info().Type; t {
	case frame.Uint8:
		return newView(src, frame.Float32, cast[uint8, float32])
	case frame.Int8:
		return newView(src, frame.Float32, cast[int8, float32])
	case frame.Int16:
		return newView(src, frame.Float32, cast[int16, float32])
	case frame.Int32:
		return newView(src, frame.Float64, cast[int32, float64])
	case frame.Int64:
		return newView(src, frame.Float64, cast[int64, float64])
	case frame.Uint64:
		return newView(src, frame.Float64, cast[uint64, float64])
	default:
		return newView(src, t, nil)
	}
}

func cast[From, To unsafeslice.Number](dst, stored []byte, _ []frame.Span) (int, float64) {
	values := unsafeslice.As[To](dst)
	for i, value := range unsafeslice.As[From](stored) {
		values[i] = To(value)
	}
	return -1, 0
}
