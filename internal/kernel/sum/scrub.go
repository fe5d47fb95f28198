package sum

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/bounds"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/format/spanlist"
)

// Scrubber puts zeros in place of a frame's values that are no measurements, and adds their
// places to the frame's Lost. It is safe for concurrent use.
type Scrubber struct {
	// Above counts the values above the valid ones, but for markers and masked pixels.
	Above atomic.Int64

	info   frame.Info
	masked []frame.Span
	scan   func(pixels []byte, meta *frame.Meta) error // nil if every value is valid
	bound  atomic.Uint64                               // of any sum of 64-bit numbers so far
	places *sync.Map                                   // of the values above, by the frame's *Meta; nil unless they are kept
}

// NewScrubber returns one for such frames. What it leaves in their masked pixels is finite.
func NewScrubber(info frame.Info, masked []frame.Span, plain bool) *Scrubber {
	s := &Scrubber{info: info, masked: masked}
	scanners[info.Type](s, plain)
	return s
}

// KeepAbove has it keep the places of the values that Above counts, for TakeAbove. It comes before the first frame.
func (s *Scrubber) KeepAbove() { s.places = new(sync.Map) }

// TakeAbove returns those of the frame that was scrubbed with this very Meta.
func (s *Scrubber) TakeAbove(meta *frame.Meta) []frame.Span {
	kept, _ := s.places.LoadAndDelete(meta)
	spans, _ := kept.([]frame.Span)
	return spans
}

// LeaveMarks has it skip the scan if that would only look for a uint16's 0xFFFF, and reports whether it does.
// The frames can then be added where they lie, with Rule.Marks.
func (s *Scrubber) LeaveMarks() bool {
	if s.info.Type != frame.Uint16 || validRange[uint16](s.info) != (bounds.Range[uint16]{Most: frame.Absent - 1}) {
		return false
	}
	s.scan = nil
	return true
}

var scanners = map[frame.Type]func(*Scrubber, bool){
	frame.Uint8: scanFor[uint8], frame.Uint16: scanFor[uint16], frame.Uint32: scanFor[uint32], frame.Uint64: scanFor[uint64],
	frame.Int8: scanFor[int8], frame.Int16: scanFor[int16], frame.Int32: scanFor[int32], frame.Int64: scanFor[int64],
	frame.Float32: scanFor[float32], frame.Float64: scanFor[float64],
}

// validRange takes the lowest value of a narrow signed type for a value, unless the source says something of its values.
func validRange[T frame.Value](info frame.Info) bounds.Range[T] {
	valid, all, t := adc.ValidRange[T](info), bounds.All[T](), info.Type
	saysNothing := info.Validity.Least == nil && info.Validity.Most == nil
	switch {
	case t == frame.Float32:
		return valid.Within(new(-math.MaxFloat32), new(math.MaxFloat32))
	case t == frame.Float64:
		return valid.Within(new(-math.MaxFloat64), new(math.MaxFloat64))
	case info.Detector == frame.Jungfrau && !info.Converted:
		return valid.Within(nil, new(float64(frame.Jungfrau.LargestValue())))
	case saysNothing && (t.Size() == 1 || t == frame.Int16 && !info.Converted):
		return all
	case info.Converted && t.IsSigned(): // whose highest value marks saturation
		valid.Most = min(valid.Most, all.Most-1)
	}
	return valid
}

// A skipper returns how many values at the start of pixels it has found to lie from least to least + width,
// in the arithmetic of their unsigned type. Floats count without their sign. It takes whole vectors only.
type skipper func(pixels []byte, least, width, keep uint32) (bytes int)

// skippers are by the size of a value. They are filled in where there is assembly.
var skippers map[int]skipper

// skipBytes is how many a skipper takes at a time.
const skipBytes = 64

func scanFor[T frame.Value](s *Scrubber, plain bool) {
	t, valid, marker := s.info.Type, validRange[T](s.info), bounds.Marker[T]()
	if valid == bounds.All[T]() && !t.IsFloat() {
		return
	}
	skip, size := skippers[t.Size()], t.Size()
	least, width, keep := uint32(int64(valid.Least)), uint32(int64(valid.Most)-int64(valid.Least)), uint32(math.MaxUint32)
	if t.IsFloat() {
		least, width, keep = 0, math.Float32bits(float32(valid.Most)), math.MaxInt32
	}
	if plain || valid.Least > valid.Most || t.IsFloat() && valid.Least != -valid.Most {
		skip = nil
	}
	s.scan = func(pixels []byte, meta *frame.Meta) error {
		values, above, lost := unsafeslice.As[T](pixels), int64(0), meta.Lost
		var places []frame.Span
		for i, end := 0, len(values); i < len(values); {
			if skip != nil {
				i += skip(pixels[i*size:], least, width, keep) / size
				end = min(i+skipBytes/size, len(values))
			}
			for ; i < end; i++ {
				value := values[i]
				if valid.Holds(value) {
					continue
				} else if values[i] = 0; value > valid.Most && value != marker {
					if above++; s.places != nil {
						places = spanlist.Append(places, frame.Span{Start: i, End: i + 1})
					}
				}
				if last := len(lost) - 1; last >= 0 && lost[last].End == i {
					lost[last].End++
				} else {
					lost = append(lost, frame.Span{Start: i, End: i + 1})
				}
			}
		}
		if len(meta.Lost) == 0 && len(lost) > 0 && meta.LostPackets == 0 {
			meta.LostPackets = arrivedWhole
		}
		meta.Lost = lost
		if s.Above.Add(above); places != nil {
			s.places.Store(meta, places)
		}
		if size == 8 && !t.IsFloat() {
			return checkRoom(s, values, meta)
		}
		return nil
	}
}

// checkRoom refuses 64-bit numbers whose sums might not fit.
func checkRoom[T frame.Value](s *Scrubber, values []T, meta *frame.Meta) error {
	var least, most T
	for _, value := range values {
		least, most = min(least, value), max(most, value)
	}
	if largest := max(uint64(most), uint64(-least)); largest > math.MaxInt64 || s.bound.Add(largest) > math.MaxInt64 {
		return fmt.Errorf("%s: frame %d holds values from %v to %v, and a sum of such frames may not fit in 64 bits", s.info.Name, meta.Number, least, most)
	}
	return nil
}

// Scrub takes one frame. Afterwards its Lost is in order, and may include masked pixels.
func (s *Scrubber) Scrub(pixels []byte, meta *frame.Meta) (err error) {
	size := s.info.Type.Size()
	zero := func(spans []frame.Span) {
		for _, span := range spans {
			clear(pixels[span.Start*size : span.End*size])
		}
	}
	if zero(meta.Lost); s.scan != nil {
		zero(s.masked)
		err = s.scan(pixels, meta)
	}
	if len(meta.Lost) > 1 {
		meta.Lost = spanlist.Merge(meta.Lost)
	}
	return err
}

// arrivedWhole stands in LostPackets of a frame whose Lost is all the Scrubber's.
const arrivedWhole = -1

// AsRead returns what a survey.Tally needs of a scrubbed frame, and shares no storage with it.
func AsRead(m frame.Meta) frame.Meta {
	read := frame.Meta{Number: m.Number, LostPackets: max(m.LostPackets, 0)}
	if m.LostPackets == 0 && len(m.Lost) > 0 {
		read.Lost = []frame.Span{m.Lost[0]}
	}
	return read
}

// Source returns frames that whoever reads them scrubs, while they are in the cache.
func (s *Scrubber) Source(src frame.Source) frame.Source {
	changes := frame.Changes{Read: func(first int, into frame.Batch) error {
		err := src.Read(first, into)
		for i := 0; err == nil && i < into.Len(); i++ {
			err = s.Scrub(into.Frame(i), &into.Meta[i])
		}
		return err
	}}
	if s.scan == nil {
		changes.Spares = func(frames []frame.Meta) bool {
			return !slices.ContainsFunc(frames, func(m frame.Meta) bool { return len(m.Lost) > 0 })
		}
	}
	return frame.Wrap(src, src.Info(), changes)
}
