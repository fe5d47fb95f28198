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
	first  int
}

// At returns a frame of a slot.
func (f *Frames) At(slot *pipeline.Slot, i int) ([]byte, error) {
	if slot.Packed == nil && slot.Resident == 0 {
		return slot.Frames.Frame(i), nil
	}
	count := slot.Frames.Len()
	if f.held.Len() > 0 && f.first == slot.First {
		return f.held.Frame(i), nil
	} else if f.held.Len() < count {
		f.held = frame.NewBatch(f.Source.Info(), count)
	}
	if f.first = slot.First; slot.Packed != nil {
		slot.Packed.Unpack(frame.Values[uint16](f.held.Pixels))
		return f.held.Frame(i), nil
	}
	return f.held.Frame(i), f.Source.Read(slot.First, f.held.Slice(0, count))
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
		pixels, err := f.At(slot, i)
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
