package cluster

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/finder"
	"github.com/sluice-xray/sluice/pedestal"
)

// A stall is at least stallFrames frames in a row that each update fewer than
// one present pixel in stallRatio. The standard run updates one in five at 9×9.
const (
	stallFrames = 16
	stallRatio  = 50
	maxStalls   = 1000
)

// Stall is a stretch of frames that the pedestal did not follow.
type Stall struct {
	Frame  uint64 `json:"frame"` // the number of the first
	Frames int    `json:"frames"`
}

// tally adds up the frames as they pass.
type tally struct {
	Totals
	pixels int
	last   uint64
	open   Stall
	stalls []Stall
}

func newTally(info frame.Info, start *pedestal.Pedestal) *tally {
	return &tally{Totals: Totals{SkippedFrames: info.Skipped, MaskedPixels: start.Masked()}, pixels: info.Shape.Pixels(), stalls: []Stall{}}
}

func (t *tally) add(meta []frame.Meta, counts []finder.Counts) {
	for i, c := range counts {
		number := meta[i].Number
		if t.Frames > 0 && number > t.last {
			t.MissingFrames += number - t.last - 1
		}
		t.last = number
		t.Frames++
		t.Clusters += int64(c.Clusters)
		t.AbsentPixels += int64(c.Missing)
		t.SwitchedPixels += int64(c.Unusable - c.Missing)
		t.RestartedPixels += int64(c.Restarted)
		if meta[i].LostPackets > 0 {
			t.IncompleteFrames++
			t.LostPackets += int64(meta[i].LostPackets)
		}

		switch present := t.pixels - max(t.MaskedPixels, int(c.Unusable)); {
		case present == 0: // an empty frame says nothing about the pedestal
		case int(c.Updated)*stallRatio >= present:
			t.endStalls()
		case t.open.Frames == 0:
			t.open = Stall{number, 1}
		default:
			t.open.Frames++
		}
	}
}

// endStalls ends the stall in progress, and returns all so far.
func (t *tally) endStalls() []Stall {
	if t.open.Frames >= stallFrames && len(t.stalls) < maxStalls {
		t.stalls = append(t.stalls, t.open)
	}
	t.open = Stall{}
	return t.stalls
}
