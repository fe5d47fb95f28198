package filter

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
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

// scaler is the 8-bit view of a source. The pipeline's readers do the scaling.
type scaler struct {
	src          frame.Source
	stored, info frame.Info
	convert      converter
	scratch      sync.Pool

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

func newScaler(src frame.Source, scale Scale) (*scaler, error) {
	s := &scaler{src: src, stored: src.Info(), info: src.Info()}
	newConverter, known := converters[s.stored.Type]
	if !known {
		return nil, fmt.Errorf("%s: pixels of type %q are not supported", s.stored.Name, s.stored.Type)
	}
	s.info.Type, s.convert = frame.Uint8, newConverter(scale, s.stored.Detector)
	s.scratch.New = func() any { return new(unsafeslice.Aligned[byte](s.stored.FrameBytes())) }
	return s, nil
}

func (s *scaler) source() frame.Source { return frame.Wrap(s.src, s.info, frame.Changes{Read: s.read}) }

func (s *scaler) read(first int, into frame.Batch) error {
	stored := s.scratch.Get().(*[]byte)
	defer s.scratch.Put(stored)
	var clipped Clipped
	for i := range into.Meta {
		if err := s.src.Read(first+i, frame.Batch{Pixels: *stored, Meta: into.Meta[i : i+1]}); err != nil {
			return err
		}
		clipped.add(s.scaleFrame(into.Frame(i), *stored, into.Meta[i].Lost))
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.clipped.add(clipped)
	return nil
}

func (s *scaler) scaleFrame(levels, stored []byte, lost []frame.Span) (c Clipped) {
	size, at := s.stored.Type.Size(), 0
	scaleUpTo := func(end int) {
		for at < end {
			next := min(at+255, end)
			counts := s.convert(levels[at:next], stored[at*size:next*size])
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
		if scaleUpTo(span.Start); at < span.End {
			clear(levels[at:span.End])
			c.Absent, at = c.Absent+int64(span.End-at), span.End
		}
	}
	scaleUpTo(len(levels))
	return c
}
