// Package summed adds each so many frames of a source into one.
package summed

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/marker"
)

// The keys of Info.Details.
const (
	// CountKey holds how many recorded frames each frame is the sum of.
	CountKey = "frames_summed"
	// LeftOverKey holds how many frames at the end were too few for a sum.
	LeftOverKey = "frames_left_over"
)

var sumOption = option.Named("sum")

// Frames returns the sums of each n frames of src, with the header of the first, and its number divided by n.
// Whole numbers are exact, in 32 bits if the largest possible sum fits, and otherwise in 64. A pixel
// is absent if it is absent, invalid or lost in any of the frames, except that converted signed
// frames keep their mark of saturation. Closing the result closes src.
func Frames(src frame.Source, n int) (frame.Source, error) {
	if n == 1 {
		return src, nil
	}
	info := src.Info()
	if err := check(src, n); err != nil {
		return nil, err
	}
	return summers[info.Type](src, n), nil
}

func check(src frame.Source, n int) error {
	info := src.Info()
	_, isStream := src.(frame.Stream)
	switch {
	case n < 1:
		return fmt.Errorf("%w must be 1 or more, not %d", sumOption, n)
	case isStream:
		return fmt.Errorf("%s is a stream, but %w needs frames that are all there; record it first", info.Name, sumOption)
	case n > info.Frames:
		return tooFew(info, n)
	case info.Detector == frame.Jungfrau && !info.Converted && info.Type != frame.Float32 && info.Type != frame.Float64:
		return fmt.Errorf("%s holds raw JUNGFRAU values, whose gain bits cannot be added; use %w", info.Name, option.With("sum", n).Of("energy"))
	}
	return info.CheckShared()
}

func tooFew(info frame.Info, n int) error {
	return fmt.Errorf("%s has %s, too few for one sum with %w", info.Name, words.Count(info.Frames, "frame"), option.With("sum", n))
}

// LeftOver is the warning about so many frames at the end.
func LeftOver(name string, left, n int) error {
	return fmt.Errorf("%s: the last %s too few for a sum of %d, and left out", name, words.Count(left, "frame")+words.Pick(left, " is", " are"), n)
}

var summers = map[frame.Type]func(frame.Source, int) frame.Source{
	frame.Uint8: widened[uint8, uint32, uint64], frame.Uint16: widened[uint16, uint32, uint64],
	frame.Uint32: widened[uint32, uint32, uint64], frame.Uint64: newSource[uint64, uint64, uint64],
	frame.Int8: widened[int8, int32, int64], frame.Int16: widened[int16, int32, int64],
	frame.Int32: widened[int32, int32, int64], frame.Int64: newSource[int64, int64, int64],
	frame.Float32: newSource[float32, float64, float32], frame.Float64: newSource[float64, float64, float64],
}

func widened[T, Narrow, Wide frame.Value](src frame.Source, n int) frame.Source {
	least, most := marker.Valid[T](src.Info())
	_, limit := marker.Valid[Narrow](frame.Info{Converted: true})
	if float64(n)*max(math.Abs(float64(least)), float64(most)) <= float64(limit) {
		return newSource[T, Narrow, Narrow](src, n)
	}
	return newSource[T, Wide, Wide](src, n)
}

// describe returns the Info of the sums, but for the bounds of their values.
func describe(info frame.Info, n int, t frame.Type) frame.Info {
	left, starts := info.Frames%n, info.Starts
	info.Type, info.Frames, info.Starts, info.Inputs = t, info.Frames/n, nil, nil
	for _, start := range starts {
		if first := (start + n - 1) / n; first < info.Frames {
			info.Starts = append(info.Starts, first)
		}
	}
	info.Starts, info.Experiment = slices.Compact(info.Starts), info.Experiment.Summed(n)
	details := map[string]any{}
	maps.Copy(details, info.Details)
	delete(details, "pulse_step")
	details[CountKey], details[LeftOverKey] = n*Count(info), left
	info.Details, info.Validity.Least, info.Validity.Most = details, nil, nil
	if left > 0 {
		info.Warnings = append(slices.Clip(info.Warnings), LeftOver(info.Name, left, n))
	}
	return info
}

// Count returns how many recorded frames each frame of a source is the sum of.
func Count(info frame.Info) int {
	switch count := info.Details[CountKey].(type) {
	case int:
		return count
	case float64: // from JSON
		return int(max(1, min(count, math.MaxInt32)))
	}
	return 1
}
