package shard

import (
	"cmp"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/engine/absence"
	"github.com/sluice-xray/sluice/pedestal"
)

// Outcome is the summary in a file of clusters.
type Outcome struct {
	cluster.Totals
	PileUp      cluster.PileUp        `json:"pile_up"`
	Corrections *pedestal.Corrections `json:"corrections,omitempty"`
	Health      struct {
		Hot    PixelList       `json:"hot"`
		Stuck  PixelList       `json:"stuck"`
		Dead   PixelList       `json:"dead"`
		Adrift PixelList       `json:"adrift"`
		Stalls []cluster.Stall `json:"stalls"`
	} `json:"health"`
	Absences *absence.Record `json:"absences,omitempty"` // only in the file
}

// listed keeps a dead module from filling a report. A mask has all its pixels.
const listed = 1000

// PixelList counts pixels, and names the first.
type PixelList struct {
	Count  int             `json:"count"`
	Pixels []cluster.Pixel `json:"pixels"`
}

func list(pixels []cluster.Pixel) PixelList {
	return PixelList{len(pixels), append([]cluster.Pixel{}, pixels[:min(len(pixels), listed)]...)}
}

// NewOutcome returns that of a run of the finder.
func NewOutcome(s *cluster.Summary) Outcome {
	o := Outcome{Totals: s.Totals, PileUp: s.PileUp, Corrections: s.Corrections}
	h := &o.Health
	h.Hot, h.Stuck, h.Dead, h.Adrift, h.Stalls = list(s.Health.Hot), list(s.Health.Stuck), list(s.Health.Dead), list(s.Health.Adrift), s.Health.Stalls
	return o
}

// union counts too few where a list was cut short.
func (l PixelList) union(other PixelList) PixelList {
	pixels := slices.Concat(l.Pixels, other.Pixels)
	slices.SortFunc(pixels, func(a, b cluster.Pixel) int { return cmp.Or(a.Y-b.Y, a.X-b.X) })
	both := list(slices.Compact(pixels))
	both.Count = max(both.Count, l.Count, other.Count)
	return both
}

// addFrames adds what is counted frame by frame.
func (o *Outcome) addFrames(next Outcome) {
	if o.Frames == 0 {
		o.Corrections, o.PulseStep = next.Corrections, next.PulseStep
	} else {
		o.Corrections = o.Corrections.Then(next.Corrections)
	}
	o.PileUp = o.PileUp.Joined(o.Frames, next.PileUp, next.Frames)
	o.PulseStep = min(o.PulseStep, next.PulseStep)
	o.Absences = absence.Joined(o.Absences, o.Frames, next.Absences, next.Frames)
	o.Frames += next.Frames
	o.Clusters += next.Clusters
	o.IncompleteFrames += next.IncompleteFrames
	o.LostPackets += next.LostPackets
	o.AbsentPixels += next.AbsentPixels
	o.SwitchedPixels += next.SwitchedPixels
	o.RestartedPixels += next.RestartedPixels
}

// addRun adds another run of the same sensor.
func (o *Outcome) addRun(next Outcome) {
	o.addFrames(next)
	o.MissingFrames, o.SkippedFrames, o.MaskedPixels = o.MissingFrames+next.MissingFrames, o.SkippedFrames+next.SkippedFrames, next.MaskedPixels-next.Corrections.MaskedHot()+o.Corrections.MaskedHot()
	h, n := &o.Health, next.Health
	h.Hot, h.Stuck, h.Dead, h.Adrift = h.Hot.union(n.Hot), h.Stuck.union(n.Stuck), h.Dead.union(n.Dead), h.Adrift.union(n.Adrift)
	h.Stalls = append(append([]cluster.Stall{}, h.Stalls...), n.Stalls[:max(0, min(len(n.Stalls), listed-len(h.Stalls)))]...)
}

// stallSlack is the period in which the finder looks for a stall of part of the
// sensor, and so how far from a shard's end such a stall may seem to stop.
const stallSlack = 128

// addShard adds the next shard of the same run. As in a whole run, the last
// frames say which pixels are stuck, dead or adrift.
func (o *Outcome) addShard(next Outcome) {
	o.addFrames(next)
	stalls, more := o.Health.Stalls, next.Health.Stalls
	if last := len(stalls) - 1; last >= 0 && len(more) > 0 {
		if a, b := stalls[last], more[0]; a.Frame <= b.Frame && b.Frame <= a.Frame+uint64(a.Frames)+stallSlack {
			stalls[last], more = cluster.Stall{Frame: a.Frame, Frames: int(b.Frame-a.Frame) + b.Frames, Pixels: max(a.Pixels, b.Pixels)}, more[1:]
		}
	}
	hot := o.Health.Hot.union(next.Health.Hot)
	if o.Health = next.Health; o.Corrections != nil {
		o.Health.Hot, o.MaskedPixels = hot, next.MaskedPixels-next.Corrections.MaskedHot()+o.Corrections.MaskedHot()
	}
	o.Health.Stalls = slices.Concat(stalls, more)
}
