package busy

import (
	"cmp"
	"slices"
	"time"
)

// Lane says how busy an engine was in each of a run's equal slices.
type Lane struct {
	Engine string
	Busy   []float64 // shares from 0 to 1
}

// Profile cuts a run of that length into so many slices, for drawing. It needs KeepSpans.
func (l *Log) Profile(length time.Duration, count int) []Lane {
	lanes := make([]Lane, len(l.engines))
	for i, e := range l.engines {
		lanes[i] = Lane{e.name, make([]float64, count)}
	}
	wall := cmp.Or(l.Exact(length), 1)
	scale := float64(count) / wall
	covered := make([]float64, len(lanes)) // up to where, so that an overlap counts once
	for _, s := range slices.SortedFunc(slices.Values(l.spans), func(a, b span) int { return cmp.Compare(a.start, b.start) }) {
		start, end := max(s.start, covered[s.engine])*scale, min(s.end, wall)*scale
		covered[s.engine] = max(covered[s.engine], s.end)
		for i := int(start); start < end && i < count && float64(i) < end; i++ {
			lanes[s.engine].Busy[i] += min(end, float64(i+1)) - max(start, float64(i))
		}
	}
	return lanes
}

// Dropped returns how many intervals came after MaxSpans were kept. A log
// that was read from a trace lacks their busy time too.
func (l *Log) Dropped() int { return l.dropped }
