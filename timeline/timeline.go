// Package timeline records when each engine of a pipeline was busy, and
// explains what bound the run.
//
// An engine is anything that works beside the others: reading, uploading,
// computing, downloading, writing. Its busy time is the union of its
// intervals, not their sum.
package timeline

import (
	"slices"
	"time"
)

// MaxSpans is the most intervals that a timeline keeps for its trace. Later
// ones still count as busy time.
const MaxSpans = 1 << 20

// Timeline is the record of one run. Its zero value is empty and ready to
// use. It is not safe for concurrent use.
type Timeline struct {
	Frames int           // frames that went all the way through
	Wall   time.Duration // length of the run
	// KeepSpans keeps each interval for WriteTrace. Without it the timeline's
	// memory does not grow.
	KeepSpans bool

	engines []engine
	spans   []span
	dropped int
}

type interval struct{ start, end time.Duration }

type span struct {
	interval
	engine, batch int
}

// window is how many disjoint intervals of an engine stay open to overlap
// with late arrivals. It exceeds the depth of any ring.
const window = 256

type engine struct {
	name    string
	settled time.Duration
	recent  []interval // disjoint and sorted
}

// Add records that an engine worked on a batch from start to end, both counted
// from the start of the run. An engine's intervals may overlap, and may arrive
// up to 256 places out of order.
func (t *Timeline) Add(name string, batch int, start, end time.Duration) {
	index := slices.IndexFunc(t.engines, func(e engine) bool { return e.name == name })
	if index < 0 {
		index = len(t.engines)
		t.engines = append(t.engines, engine{name: name, recent: make([]interval, 0, 2*window)})
	}
	t.engines[index].add(interval{start, end})
	switch {
	case !t.KeepSpans:
	case len(t.spans) < MaxSpans:
		t.spans = append(t.spans, span{interval{start, end}, index, batch})
	default:
		t.dropped++
	}
}

func (e *engine) add(next interval) {
	if len(e.recent) == cap(e.recent) {
		e.settled += length(e.recent[:window])
		e.recent = slices.Delete(e.recent, 0, window)
	}
	end := len(e.recent)
	for end > 0 && e.recent[end-1].start > next.end {
		end--
	}
	first := end
	for first > 0 && e.recent[first-1].end >= next.start {
		first--
		next = interval{min(next.start, e.recent[first].start), max(next.end, e.recent[first].end)}
	}
	e.recent = slices.Replace(e.recent, first, end, next)
}

func (e *engine) busy() time.Duration { return e.settled + length(e.recent) }

func length(intervals []interval) (sum time.Duration) {
	for _, i := range intervals {
		sum += i.end - i.start
	}
	return sum
}
