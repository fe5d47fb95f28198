package frame

import (
	"fmt"
	"slices"
	"strconv"
)

// Input is one of the files or runs whose frames a source holds.
type Input struct {
	Name string
	// First is the position of its first frame in the source. That is negative in a slice that starts within it.
	First  int
	Frames int
	Scan   Scan // zero without one
}

// Scan is a setting that a run steps through evenly.
type Scan struct {
	Name        string // such as a DAC's
	Start, Step float64
	Steps       int    // 0 if only the frames tell
	Numbers     uint64 // frame numbers for each step
}

// AllInputs returns the Inputs, or else the source itself as the only one.
func (i Info) AllInputs() []Input {
	if i.Inputs != nil {
		return i.Inputs
	}
	return []Input{{Name: i.Name, Frames: i.Frames, Scan: i.scan()}}
}

// inputsFrom returns AllInputs, for a source that has this one's first frame at a position.
func (i Info) inputsFrom(position int) []Input {
	inputs := slices.Clone(i.AllInputs())
	for k := range inputs {
		inputs[k].First += position
	}
	return inputs
}

// heldInputs is inputsFrom without what a slice has cut off, so that other inputs can follow.
func (i Info) heldInputs(position int) (inputs []Input) {
	for _, in := range i.AllInputs() {
		first, end := max(in.First, 0), min(in.First+in.Frames, i.Frames)
		if first > in.First {
			in.Scan = Scan{} // its start is gone
		}
		if first < end || first == end && in.Frames == 0 {
			inputs = append(inputs, Input{in.Name, position + first, end - first, in.Scan})
		}
	}
	return inputs
}

func (i Info) scan() Scan {
	// Details that were stored as JSON have lost their types.
	number := func(value any) int {
		n, _ := strconv.ParseFloat(fmt.Sprint(value), 64)
		return int(max(-Endless, min(n, Endless)))
	}
	if turn := i.Experiment.Rotation; turn.Increment != 0 {
		return Scan{"rotation", turn.Start, turn.Increment, 0, uint64(max(1, number(i.Details["pulse_step"])))}
	}
	scan, _ := i.Details["scan"].(map[string]any)
	start, stop, step := number(scan["start"]), number(scan["stop"]), number(scan["step"])
	if step == 0 || (stop-start)/step < 0 {
		return Scan{}
	}
	s := Scan{fmt.Sprint(scan["dac"]), float64(start), float64(step), (stop-start)/step + 1, 1}
	// A step has a frame for each trigger and storage cell.
	if all := number(i.Details["frames_requested"]); all > 0 && all%s.Steps == 0 {
		s.Numbers = uint64(all / s.Steps)
	}
	return s
}
