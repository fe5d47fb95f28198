// Package timeline records when each engine of a pipeline was busy, and
// explains what bound the run.
//
// An engine is anything that works beside the others: reading, uploading,
// computing, downloading, writing. Its busy time is the union of its
// intervals, not their sum.
//
// Every run's Summary and every simulation's Result has a Timeline, which is the
// caller's to keep. Explain always works; WriteTrace and Profile need the run to
// have had its Trace option set. An Explanation is in microseconds per frame.
package timeline

import (
	"math"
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
	// PageFaults counts those of the whole process during a measured run.
	PageFaults int64
	// KeepSpans keeps each interval for WriteTrace. Without it the timeline's
	// memory does not grow.
	KeepSpans bool
	// Item names what Frames counts in a simulated run, such as "tile". Empty
	// means "frame".
	Item string

	engines []*Engine
	named   map[string]*Engine
	spans   []span
	dropped int
}

// interval is in nanoseconds. Simulated ones have fractions.
type interval struct{ start, end float64 }

type span struct {
	interval
	engine, batch int
}

// window is how many disjoint intervals of an engine stay open to overlap
// with late arrivals. It exceeds the depth of any ring.
const window = 256

// Engine records the work of one engine of a timeline.
type Engine struct {
	line    *Timeline
	index   int
	name    string
	settled float64
	recent  []interval // disjoint and sorted
}

// Add records that an engine worked on a batch from start to end, both counted
// from the start of the run. An engine's intervals may overlap, and may arrive
// up to 256 places out of order.
func (t *Timeline) Add(name string, batch int, start, end time.Duration) {
	e := t.Engine(name)
	// A measured run allocates nothing once it is under way.
	e.recent = slices.Grow(e.recent, 2*window-len(e.recent))
	e.Add(batch, float64(start), float64(end))
}

// Engine returns the engine of that name, and lists it if it is new. Do not
// copy the timeline while you add to its engines.
func (t *Timeline) Engine(name string) *Engine {
	e := t.named[name]
	if e == nil {
		if t.named == nil {
			t.named = map[string]*Engine{}
		}
		e = &Engine{index: len(t.engines), name: name}
		t.engines, t.named[name] = append(t.engines, e), e
	}
	e.line = t
	return e
}

// Add is Timeline.Add in nanoseconds, which may have fractions.
func (e *Engine) Add(batch int, start, end float64) {
	e.merge(interval{start, end})
	switch t := e.line; {
	case !t.KeepSpans:
	case len(t.spans) < MaxSpans:
		t.spans = append(t.spans, span{interval{start, end}, e.index, batch})
	default:
		t.dropped++
	}
}

func (e *Engine) merge(next interval) {
	if n := len(e.recent); n > 0 && e.recent[n-1].end == next.start {
		e.recent[n-1].end = next.end
		return
	}
	if len(e.recent) == 2*window {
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

func (e *Engine) busy() float64 { return e.settled + length(e.recent) }

func length(intervals []interval) (sum float64) {
	for _, i := range intervals {
		sum += i.end - i.start
	}
	return sum
}

// wall is Wall with the fraction that a simulated run's last interval shows.
func (t *Timeline) wall() float64 {
	var last float64
	for _, e := range t.engines {
		if n := len(e.recent); n > 0 {
			last = max(last, e.recent[n-1].end)
		}
	}
	if math.Ceil(last) == float64(t.Wall) {
		return last
	}
	return float64(t.Wall)
}
