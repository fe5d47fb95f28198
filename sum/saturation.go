package sum

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/absence"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/format/spanlist"
	kernel "github.com/sluice-xray/sluice/internal/kernel/sum"
)

// excess is those of a frame's absent pixels that had too much light. No estimate can stand in for them.
type excess struct {
	certain absence.Spans
	// marked pixels have all bits set, in the midst of bright ones. So a counter marks an overflow, but a bad pixel too, which no frame has.
	marked absence.Spans
}

// An excessFinder takes a frame of a slot that lacks some pixels.
type excessFinder func(slot *pipeline.Slot, i int, lost absence.Spans) (excess, error)

// An overflow is no longer than longestMark, and is compared with the pixels as far as surroundings.
const longestMark, surroundings = 32, 512

func isAmidLight[T uint16 | uint32](values []T, sensor frame.Shape, span frame.Span, lost absence.Spans) bool {
	if span.End-span.Start > min(longestMark, sensor.Cols-1) {
		return false
	}
	var beside T
	for _, pixel := range [...]int{span.Start - 1, span.End} {
		if pixel >= 0 && pixel < len(values) {
			beside = max(beside, values[pixel])
		}
	}
	const step, clearly = 31, 5
	var room [(2*surroundings+longestMark)/step + 1]T
	around := room[:0]
	for pixel := max(0, span.Start-surroundings); beside > clearly && pixel < min(span.End+surroundings, len(values)); pixel += step {
		if !lost.Has(pixel) {
			around = append(around, values[pixel])
		}
	}
	if slices.Sort(around); len(around) == 0 {
		return false
	}
	usual := float64(around[len(around)/2])
	return float64(beside) > float64(2*usual)+float64(clearly*math.Sqrt(usual+1))
}

// storedExcess is for frames that a scrubber has seen as they were stored.
func (s *Summer) storedExcess(scrubber *kernel.Scrubber) excessFinder {
	scrubber.KeepAbove()
	return func(slot *pipeline.Slot, i int, lost absence.Spans) (e excess, _ error) {
		e.certain = scrubber.TakeAbove(&slot.Frames.Meta[i])
		for _, span := range lost {
			if s.rule.Type == frame.Uint16 && isAmidLight(frame.Values[uint16](slot.Frames.Frame(i)), s.described.Shape, span, lost) ||
				s.rule.Type == frame.Uint32 && isAmidLight(frame.Values[uint32](slot.Frames.Frame(i)), s.described.Shape, span, lost) {
				e.marked = append(e.marked, span)
			}
		}
		return e, nil
	}
}

// rawExcess is for frames that have been calibrated, whose NaN do not tell their cause.
func (s *Summer) rawExcess() excessFinder {
	const fullADC, stageShift, invalidStage = 1<<14 - 1, 14, 2
	raw := absence.Frames{Source: adc.Values(s.src)}
	isStaged := s.src.Info().Detector == frame.Jungfrau || len(s.options.Pedestal.Planes) == 3 || len(s.options.Gain.Planes) == 3
	return func(slot *pipeline.Slot, i int, lost absence.Spans) (e excess, _ error) {
		for _, span := range lost {
			if s.masked != nil && !slices.Contains(s.masked[span.Start:span.End], false) {
				continue
			}
			values, err := raw.Part(slot, i, frame.Span{Start: max(0, span.Start-surroundings), End: min(span.End+surroundings, s.rule.Pixels)})
			if err != nil {
				return e, err
			}
			for pixel := span.Start; pixel < span.End; pixel++ {
				if v := values[pixel]; v == fullADC || isStaged && v > fullADC && v != frame.Absent && v>>stageShift != invalidStage {
					e.certain = spanlist.Append(e.certain, frame.Span{Start: pixel, End: pixel + 1})
				}
			}
			if values[span.Start] == frame.Absent && isAmidLight(values, s.described.Shape, span, lost) {
				e.marked = append(e.marked, span)
			}
		}
		return e, nil
	}
}
