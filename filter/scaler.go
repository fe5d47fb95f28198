package filter

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/adc"
)

// Clipped counts the pixels, in all frames, that a Scale had no level for.
type Clipped struct {
	Below int64 `json:"below"` // became 0
	Above int64 `json:"above"` // became 255
	// Absent pixels became 0. They are those of lost packets, NaN, and a
	// detector's frame.Absent.
	Absent int64 `json:"absent"`
}

func (c *Clipped) add(other Clipped) {
	c.Below, c.Above, c.Absent = c.Below+other.Below, c.Above+other.Above, c.Absent+other.Absent
}

// scaler has the pipeline's readers scale frames to 8 bits.
type scaler struct {
	mutex   sync.Mutex
	clipped Clipped
}

// A converter scales up to 255 values, and returns the sum of their clipping bytes.
type converter func(levels, stored []byte) scaled

var converters = map[frame.Type]func(Scale, frame.Detector) converter{
	frame.Uint8: byFormula[uint8], frame.Uint16: byTable, frame.Uint32: byFormula[uint32], frame.Uint64: byFormula[uint64],
	frame.Int8: byFormula[int8], frame.Int16: byFormula[int16], frame.Int32: byFormula[int32], frame.Int64: byFormula[int64],
	frame.Float32: byFormula[float32], frame.Float64: byFormula[float64],
}

func byFormula[T unsafeslice.Number](scale Scale, _ frame.Detector) converter {
	return func(levels, stored []byte) (clipped scaled) {
		for i, value := range unsafeslice.As[T](stored) {
			result := scale.of(float64(value))
			levels[i], clipped = byte(result), clipped+result&^255
		}
		return clipped
	}
}

// byTable serves uint16, whose largest value is white unless a detector wrote it.
func byTable(scale Scale, detector frame.Detector) converter {
	table := new([math.MaxUint16 + 1]scaled)
	for value := range table {
		table[value] = scale.of(float64(value))
	}
	if detector != "" {
		table[frame.Absent] = scaledAbsent
	}
	return func(levels, stored []byte) (clipped scaled) {
		for i, value := range unsafeslice.As[uint16](stored)[:len(levels)] {
			result := table[value]
			levels[i], clipped = byte(result), clipped+result&^255
		}
		return clipped
	}
}

// view returns the scaled frames of a source.
func (s *scaler) view(src frame.Source, scale Scale) (frame.Source, error) {
	info := src.Info()
	newConverter, known := converters[info.Type]
	if !known {
		return nil, fmt.Errorf("%s: pixels of type %q are not supported", info.Name, info.Type)
	}
	convert := newConverter(scale, info.Detector)
	info.Type = frame.Uint8
	return adc.Converted(src, info, func(levels, stored []byte, meta *frame.Meta) error {
		clipped := convert.frame(levels, stored, meta.Lost)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.clipped.add(clipped)
		return nil
	}), nil
}

func (convert converter) frame(levels, stored []byte, lost []frame.Span) (c Clipped) {
	size, at := len(stored)/len(levels), 0
	scaleUpTo := func(end int) {
		for at < end {
			next := min(at+255, end)
			counts := convert(levels[at:next], stored[at*size:next*size])
			c.add(Clipped{int64(counts >> 8 & 255), int64(counts >> 16 & 255), int64(counts >> 24)})
			at = next
		}
	}
	// The spans of a frame from several ports need not be in order.
	byStart := func(a, b frame.Span) int { return a.Start - b.Start }
	if !slices.IsSortedFunc(lost, byStart) {
		lost = slices.SortedFunc(slices.Values(lost), byStart)
	}
	for _, span := range lost {
		scaleUpTo(span.Start)
		if at < span.End {
			clear(levels[at:span.End])
			c.Absent, at = c.Absent+int64(span.End-at), span.End
		}
	}
	scaleUpTo(len(levels))
	return c
}
