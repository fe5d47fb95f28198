package group

import (
	"cmp"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// Run is what a Sorter knows of the frames beforehand.
type Run struct {
	Name   string
	Inputs []frame.Input
	// First and Frames choose the frames to sort, by their positions. Frames is frame.Endless for a stream.
	First, Frames int
	// Before counts the frames that fill the blocks before the first one here, if the run is a part of a longer one.
	Before int
	Fields frame.Fields
	// ReadMeta describes the frames from a position on. It is nil if they cannot be read ahead, as in a stream.
	ReadMeta func(first int, into []frame.Meta) error
	// Complete, if set, adds the header to a frame of an input that has only its number, as in a list of photons.
	Complete func(input int, meta *frame.Meta)
	// Ends, if set, gives the first and the last frame number of each input's scan, in place of ReadMeta.
	Ends [][2]uint64
}

// RunOf returns the Run of all frames of a source.
func RunOf(src frame.Source) Run {
	info := src.Info()
	r := Run{Name: info.Name, Inputs: []frame.Input{{Name: info.Name, Frames: info.Frames}}, Frames: info.Frames, Fields: info.Fields}
	if _, isStream := src.(frame.Stream); !isStream && info.Frames != frame.Endless {
		r.Inputs = info.AllInputs()
		r.ReadMeta = func(first int, into []frame.Meta) error { return frame.ReadMeta(src, first, into) }
	}
	return r
}

// inputAt returns the input that has the frame at a position among the chosen ones.
func (r Run) inputAt(position int) int {
	at, _ := slices.BinarySearchFunc(r.Inputs, r.First+position+1, func(in frame.Input, end int) int { return cmp.Compare(in.First+in.Frames, end) })
	return min(at, len(r.Inputs)-1)
}

// chosenInputs returns the range of the inputs that have chosen frames, with any empty ones beside them.
func (r Run) chosenInputs() (first, end int) {
	if r.Frames == 0 {
		return 0, 0
	}
	first, end = r.inputAt(0), r.inputAt(r.Frames-1)+1
	for first > 0 && r.Inputs[first-1].Frames == 0 && r.Inputs[first].First == r.First {
		first--
	}
	for end < len(r.Inputs) && r.Inputs[end].Frames == 0 && r.Inputs[end].First == r.First+r.Frames {
		end++
	}
	return first, end
}

// eachMeta reads ahead through the chosen frames, until visit returns false.
func (r Run) eachMeta(visit func(position int, meta *frame.Meta) bool) error {
	room := make([]frame.Meta, 1024)
	for first := 0; first < r.Frames; first += len(room) {
		frames := room[:min(len(room), r.Frames-first)]
		if err := r.ReadMeta(r.First+first, frames); err != nil {
			return err
		}
		for i := range frames {
			if !visit(first+i, &frames[i]) {
				return nil
			}
		}
	}
	return nil
}
