package cluster

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/pedestal"
)

// tally adds up the frames as they pass.
type tally struct {
	totals   Totals
	recovers bool
	losses   survey.Tally
	stalls   finder.StallWatch
}

func newTally(info frame.Info, start *pedestal.Pedestal, rule finder.Rule) *tally {
	masked := start.Masked()
	return &tally{
		totals: Totals{MaskedPixels: masked}, recovers: rule.Recover,
		losses: survey.NewTally(info), stalls: finder.NewStallWatch(rule, masked),
	}
}

func (t *tally) add(meta []frame.Meta, counts []finder.Counts) {
	t.losses.Add(meta)
	for i, c := range counts {
		t.totals.Frames++
		t.totals.Clusters += int64(c.Clusters)
		t.totals.AbsentPixels += int64(c.Missing)
		t.totals.SwitchedPixels += int64(c.Unusable - c.Missing)
		if t.recovers {
			t.totals.RestartedPixels += int64(c.Stale)
		}
		t.stalls.Add(meta[i].Number, c)
	}
}

// finishStalls returns the stalls, and whether the whole sensor's lasted to the end.
func (t *tally) finishStalls() ([]Stall, bool) {
	found, lasting := t.stalls.Finish()
	stalls := make([]Stall, len(found))
	for i, one := range found {
		stalls[i] = Stall(one)
	}
	return stalls, lasting
}
