package frame

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/sluice-xray/sluice/internal/base/words"
)

// Slice returns the frames of src at positions [first, end). An end past the
// last frame stops there. Of a Stream it is a Stream, which waits for the frames
// before first and releases them. Closing the result closes src.
func Slice(src Source, first, end int) (Source, error) {
	info := src.Info()
	if first < 0 || end < first || first > 0 && first >= info.Frames {
		return nil, fmt.Errorf("%s has %s, counted from 0, so none starts a range at %d", info.Name, words.Count(info.Frames, "frame"), first)
	}
	info.Inputs = info.inputsFrom(-first)
	if info.Frames != Endless || end < Endless {
		info.Frames = min(end, info.Frames) - first
	}
	info.Starts, info.Experiment = nil, info.Experiment.From(stepsTo(src, first))
	for _, start := range src.Info().Starts {
		if start > first && start < end {
			info.Starts = append(info.Starts, start-first)
		}
	}
	return wrap(info, Changes{}, part{Source: src, end: info.Frames, shift: first}), nil
}

// stepsTo returns how many steps of a scan lie before a position. Those of missing frames count too.
func stepsTo(src Source, position int) int {
	info := src.Info()
	var first, there [1]Meta
	if _, isStream := src.(Stream); isStream || position == 0 || info.Experiment.Rotation.Increment == 0 ||
		ReadMeta(src, 0, first[:]) != nil || ReadMeta(src, position, there[:]) != nil || there[0].Number < first[0].Number {
		return position
	}
	step, _ := strconv.ParseUint(fmt.Sprint(info.Details["pulse_step"]), 10, 32)
	return max(position, int(min((there[0].Number-first[0].Number)/max(1, step), Endless)))
}

// WithDetector returns the frames of src as a detector's. Raw frames of a
// JUNGFRAU need that, or their gain bits count as part of the value. Closing the
// result closes src.
func WithDetector(src Source, d Detector) Source {
	info := src.Info()
	info.Detector = d
	return Wrap(src, info, Changes{})
}

// Concat returns the frames of the sources one after another. They must agree
// in shape, type, detector and, where they state a Geometry, its ROI and pixel map. The last may
// be a Stream, and the result is then one too. Closing the result closes them all.
//
// Where the sources differ in Validity, the invalid values of each read as the marker
// of their type: NaN, all ones, or the lowest signed value.
func Concat(first Source, rest ...Source) (Source, error) {
	if len(rest) == 0 {
		return first, nil
	}
	info := first.Info()
	info.Files, info.Warnings, info.Details = slices.Clone(info.Files), slices.Clone(info.Warnings), maps.Clone(info.Details)
	info.Starts, info.Inputs = slices.Clone(info.Starts), info.heldInputs(0)
	parts := []part{{Source: first, end: info.Frames}}
	placed := info // the first to state a geometry
	for _, src := range rest {
		next := src.Info()
		if next.Shape != info.Shape || next.Type != info.Type || next.Detector != info.Detector || next.Converted != info.Converted {
			return nil, fmt.Errorf("%s holds %s, but %s holds %s", next.Name, next.kind(), info.Name, info.kind())
		}
		if a, b := first.Info().Details, next.Details; info.Converted && a["unit"] != nil && b["unit"] != nil && unitOf(a) != unitOf(b) {
			return nil, fmt.Errorf("%s counts in steps of %s, but %s in steps of %s", next.Name, unitOf(b), info.Name, unitOf(a))
		}
		if !reflect.DeepEqual(first.Info().Details["double_pixels"], next.Details["double_pixels"]) {
			return nil, fmt.Errorf("%s and %s treat their double-size pixels differently", info.Name, next.Name)
		}
		// What the inputs agree on holds for the run, such as its unit and how it was assembled. It starts when the first does.
		maps.DeleteFunc(info.Details, func(key string, value any) bool {
			return key != "timestamp" && !reflect.DeepEqual(value, next.Details[key])
		})
		info.Experiment = info.Experiment.Then(next.Experiment)
		if placed.Geometry == (Geometry{}) {
			placed = next
		} else if err := placed.CheckSamePixels(next); err != nil {
			return nil, err
		}
		if stream, ok := parts[len(parts)-1].Source.(Stream); ok {
			return nil, fmt.Errorf("%s is a stream, so %s cannot follow it", stream.Info().Name, next.Name)
		}
		end := info.Frames + next.Frames
		if next.Frames == Endless {
			end = Endless
		}
		parts = append(parts, part{Source: src, start: info.Frames, end: end, shift: -info.Frames})
		for _, start := range append([]int{0}, next.Starts...) {
			info.Starts = append(info.Starts, info.Frames+start)
		}
		info.Inputs = append(info.Inputs, next.heldInputs(info.Frames)...)
		info.Frames = end
		info.Fields &= next.Fields
		info.Skipped += next.Skipped
		info.Files = append(info.Files, next.Files...)
		info.Warnings = append(info.Warnings, next.Warnings...)
	}
	var err error
	if info.Validity, err = joinValidity(parts); err != nil {
		return nil, err
	}
	info.Name, info.Geometry = fmt.Sprintf("%s and %d more", info.Name, len(rest)), placed.Geometry
	return wrap(info, Changes{}, parts...), nil
}

func (i Info) kind() string {
	frames := "frames"
	if i.Converted {
		frames = "converted frames"
	}
	return fmt.Sprintf("%v %s %s of %s", i.Shape, i.Type, frames, cmp.Or(i.Detector, "an unnamed detector"))
}

// unitOf says what one count of converted frames stands for.
func unitOf(details map[string]any) string {
	scale, given := details["scale"]
	if !given {
		scale = 1
	}
	return fmt.Sprintf("%v %v", scale, details["unit"])
}
