package pedestal

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

// Pixel is a place in a frame.
type Pixel struct {
	X int `json:"x"`
	Y int `json:"y"`
}

// Corrections says what the Auto threshold corrected in a run, in the frames' unit.
// A shift is the mean over the pixels, against the darks.
type Corrections struct {
	Frames int     `json:"frames"`
	Offset float64 `json:"offset"` // the shift in the first 64 frames
	Drift  float64 `json:"drift"`  // from those to the last 64, steps included
	// CommonMode names the groups, or is "none". CommonModeRMS is the size of their shifts from frame to frame.
	CommonMode    string  `json:"common_mode"`
	CommonModeRMS float64 `json:"common_mode_rms"`

	// BrightFrames had too few quiet pixels, so the pedestal stayed fixed in them.
	BrightFrames int `json:"bright_frames"`
	// BrightPixels is how many pixels saw light in three frames of four, on average over the run.
	BrightPixels    int   `json:"bright_pixels"`
	DeadPixels      int   `json:"dead_pixels"` // masked, since they read one value in the darks
	Restarts        int64 `json:"restarts"`    // of pixels that had moved
	SaturatedValues int64 `json:"saturated_values"`
	// Hot is in row-major order. Unless HotKept, these pixels were masked, for HotValues values over all frames.
	Hot       []Pixel `json:"hot"`
	HotKept   bool    `json:"hot_kept"`
	HotValues int64   `json:"hot_values"`

	// Shift is the mean shift in each ShiftFrames frames of the run. It has at most 128 points.
	Shift       []float64 `json:"shift"`
	ShiftFrames int       `json:"shift_frames"`
}

// MaskedHot returns the number of pixels that were masked as hot. It is 0 for nil.
func (c *Corrections) MaskedHot() int {
	if c == nil || c.HotKept {
		return 0
	}
	return len(c.Hot)
}

// BrightPart returns BrightPixels if the flux was too high for single photons on only a part of
// a sensor of so many pixels, and otherwise 0.
func (c *Corrections) BrightPart(pixels int) int {
	if c == nil || c.BrightFrames > 0 || c.BrightPixels <= len(c.Hot)+max(8, pixels/1000) {
		return 0
	}
	return c.BrightPixels
}

// Then returns the corrections of two runs, one after the other. It is nil if either is.
func (c *Corrections) Then(next *Corrections) *Corrections {
	if c == nil || next == nil {
		return nil
	}
	both := *c
	both.Frames, both.BrightFrames = c.Frames+next.Frames, c.BrightFrames+next.BrightFrames
	both.Restarts, both.SaturatedValues, both.HotValues = c.Restarts+next.Restarts, c.SaturatedValues+next.SaturatedValues, c.HotValues+next.HotValues
	both.Drift = rounded(next.Offset + next.Drift - c.Offset)
	both.BrightPixels = (c.BrightPixels*c.Frames + next.BrightPixels*next.Frames) / max(1, both.Frames)
	squares := func(c *Corrections) float64 { return float64(c.CommonModeRMS * c.CommonModeRMS * float64(c.Frames)) }
	both.CommonModeRMS = rounded(math.Sqrt((squares(c) + squares(next)) / float64(max(1, both.Frames))))
	both.Hot = append(append([]Pixel{}, c.Hot...), next.Hot...)
	slices.SortFunc(both.Hot, func(a, b Pixel) int { return cmp.Or(a.Y-b.Y, a.X-b.X) })
	both.Hot = slices.Compact(both.Hot)

	const mostPoints = 128
	both.Shift, both.ShiftFrames = []float64{}, max(1, c.ShiftFrames, next.ShiftFrames)
	for both.Frames > mostPoints*both.ShiftFrames {
		both.ShiftFrames *= 2
	}
	for first := 0; first < both.Frames; first += both.ShiftFrames {
		end := min(first+both.ShiftFrames, both.Frames)
		both.Shift = append(both.Shift, rounded((c.sumOfShifts(first, end)+next.sumOfShifts(first-c.Frames, end-c.Frames))/float64(end-first)))
	}
	return &both
}

// rounded keeps five digits, which are more than any shift is known to.
func rounded(value float64) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 5, 64), 64)
	return short
}

// sumOfShifts sums over those of the frames [first, end) that the run has.
func (c *Corrections) sumOfShifts(first, end int) (sum float64) {
	for i, shift := range c.Shift {
		sum += float64(shift * float64(max(0, min(end, c.Frames, (i+1)*c.ShiftFrames)-max(first, i*c.ShiftFrames))))
	}
	return sum
}
