package finder

import (
	"fmt"

	"github.com/sluice-xray/sluice/internal/base/words"
)

const (
	// The whole sensor has stalled when stallFrames frames in a row each update
	// fewer than one present pixel in stallRatio. The standard run updates one
	// in five at 9×9.
	stallFrames = 16
	stallRatio  = 50
	maxStalls   = 1000
)

// StallPeriod is the Rule.Period in which part of the sensor must go without
// an update to count as stalled, unless recovery sets one.
const StallPeriod = 128

// Stall is a range of frames in which the pedestal of many pixels did not follow.
type Stall struct {
	Frame  uint64 // the number of the first
	Frames int    // at least
	Pixels int
}

// Warning says what the stall means for the clusters.
func (s Stall) Warning() string {
	return fmt.Sprintf("the pedestal stopped following at frame %d: for %d frames or more, %s %s hardly or never updated, so their clusters are wrong",
		s.Frame, s.Frames, words.Count(s.Pixels, "pixel"), words.Pick(s.Pixels, "was", "were"))
}

// StallWatch finds stalls in the counts of each frame.
type StallWatch struct {
	pixels, masked, period int

	position    int
	updated     float64 // the share of the present pixels, in the frame before
	whole, part Stall   // in progress
	wholeAt     int     // the position after the last frame of a whole stall
	falls       [2]fall // the steepest of the period before, and of this one
	first       fall
	stalls      []Stall
}

// fall is a drop in the share of updated pixels from one frame to the next.
type fall struct {
	size     float64
	number   uint64
	position int
}

// NewStallWatch returns a watch on a finder, of whose pixels so many are masked.
func NewStallWatch(rule Rule, masked int) StallWatch {
	return StallWatch{pixels: rule.Shape.Pixels(), masked: masked, period: rule.Period}
}

// Add takes the finder's next frame. It must see them all, to keep step with the periods.
func (w *StallWatch) Add(number uint64, c Counts) {
	if w.position == 0 {
		w.first.number = number
	}
	// An empty frame says nothing about the pedestal.
	if present := w.pixels - max(w.masked, int(c.Unusable)); present > 0 {
		share := float64(c.Updated) / float64(present)
		if w.updated-share > w.falls[1].size || w.position == 0 {
			w.falls[1] = fall{w.updated - share, number, w.position}
		}
		w.updated = share
		switch {
		case share*stallRatio >= 1:
			w.end(&w.whole)
		case w.whole.Frames == 0:
			w.whole = Stall{Frame: number, Frames: 1, Pixels: present}
		default:
			w.whole.Frames++
		}
	}
	w.position++
	if w.whole.Frames >= stallFrames {
		w.wholeAt = w.position
	}
	if w.position%w.period == 0 {
		w.endPeriod(int(c.Stale))
	}
}

func (w *StallWatch) endPeriod(stale int) {
	// A few stuck pixels blind their neighbours, and are named in their own right.
	many := stale > max(w.pixels/100, min(100, w.pixels/4))
	switch {
	case !many || w.wholeAt > 0 && w.wholeAt > w.position-3*w.period: // a whole stall, and recovering from it, is told once
		w.end(&w.part)
	case w.part.Frames > 0:
		w.part.Frames, w.part.Pixels = w.part.Frames+w.period, max(w.part.Pixels, stale)
	default:
		// It began in the period before, or with this one.
		onset := w.falls[0]
		if w.position == w.period {
			onset = w.first
		} else if w.falls[1].position == w.position-w.period && w.falls[1].size > onset.size {
			onset = w.falls[1]
		}
		w.part = Stall{onset.number, w.position - onset.position, stale}
	}
	w.falls = [2]fall{w.falls[1], {size: -1}}
}

func (w *StallWatch) end(stall *Stall) {
	if stall.Frames >= stallFrames && len(w.stalls) < maxStalls {
		w.stalls = append(w.stalls, *stall)
	}
	*stall = Stall{}
}

// Seen returns a stall, over or in progress, if there has been one so far.
func (w *StallWatch) Seen() (Stall, bool) {
	switch {
	case len(w.stalls) > 0:
		return w.stalls[0], true
	case w.part.Frames >= stallFrames:
		return w.part, true
	}
	return w.whole, w.whole.Frames >= stallFrames
}

// Finish returns the stalls, and whether the whole sensor's lasted to the end.
func (w *StallWatch) Finish() (stalls []Stall, lasting bool) {
	lasting = w.whole.Frames >= stallFrames
	w.end(&w.part)
	w.end(&w.whole)
	return w.stalls, lasting
}
