package absence

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/format/spanlist"
)

// Frames gives the last step of a pipeline the pixels that were read, also where those went to a GPU packed, or lie there.
type Frames struct {
	Source frame.Source // of the pipeline
	held   frame.Batch
	next   int // the position after that of a frame that was copied from a GPU
}

// at returns a frame of a slot, of which at least a span is valid.
func (f *Frames) at(slot *pipeline.Slot, i int, span frame.Span) (_ []byte, err error) {
	if slot.Packed == nil && slot.Resident == 0 {
		return slot.Frames.Frame(i), nil
	} else if f.held.Len() == 0 {
		f.held = frame.NewBatch(f.Source.Info(), 1)
	}
	if slot.Packed != nil {
		slot.Packed.UnpackPart(frame.Values[uint16](f.held.Pixels), i, span.Start, span.End)
		f.next = 0
	} else if position := slot.First + i; f.next != position+1 {
		f.next, err = position+1, f.Source.Read(position, f.held)
	}
	return f.held.Pixels, err
}

// Part returns a uint16 frame of a slot, of which at least a span is valid.
func (f *Frames) Part(slot *pipeline.Slot, i int, span frame.Span) ([]uint16, error) {
	pixels, err := f.at(slot, i, span)
	return frame.Values[uint16](pixels), err
}

// Finder finds the absent pixels in the frames of an adc.Native source. It looks only where their number does not tell.
type Finder struct {
	Frames
	Masked Spans
	usual  int // how many were absent in the last frame that lacked only masked pixels
	spans  Spans
}

// In is told how many pixels of a slot's frame are absent. It returns them, unless all are masked. They are valid until the next call.
func (f *Finder) In(slot *pipeline.Slot, i, absent int) (Spans, error) {
	lost := slot.Frames.Meta[i].Lost
	if absent == 0 || absent == f.usual && len(lost) == 0 {
		return nil, nil
	}
	if f.spans = spanlist.Merge(append(f.spans[:0], lost...)); f.spans.Pixels() != absent {
		pixels, err := f.at(slot, i, frame.Span{End: f.Source.Info().Shape.Pixels()})
		if err != nil {
			return nil, err
		}
		f.scan(pixels)
	}
	if f.spans.And(f.Masked).Pixels() == f.spans.Pixels() {
		f.usual = absent
		return nil, nil
	}
	return f.spans, nil
}

func (f *Finder) scan(pixels []byte) {
	f.spans = f.spans[:0]
	note := func(pixel int) { f.spans = spanlist.Append(f.spans, frame.Span{Start: pixel, End: pixel + 1}) }
	if f.Source.Info().Type == frame.Float32 {
		for pixel, value := range frame.Values[float32](pixels) {
			if !(value >= -adc.LargestFloat && value <= adc.LargestFloat) {
				note(pixel)
			}
		}
		return
	}
	for pixel, value := range frame.Values[uint16](pixels) {
		if value == frame.Absent {
			note(pixel)
		}
	}
}
