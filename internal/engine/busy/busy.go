// Package busy is the recording side of a timeline.Timeline, which users only
// read. Of returns a timeline's Log, during its run or after it.
package busy

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"
)

// MaxSpans is the most intervals that a log keeps for its trace. Later
// ones still count as busy time.
const MaxSpans = 1 << 20

// Holder gives the type that embeds it a Log, and no exported field or method.
type Holder struct{ log Log }

func (h *Holder) held() *Log { return &h.log }

// Of returns the log of a *timeline.Timeline.
func Of(line interface{ held() *Log }) *Log { return line.held() }

// Log holds when each engine of a run was busy. Its zero value is empty and
// ready to use. It is not safe for concurrent use.
type Log struct {
	// PageFaults counts those of the whole process during a measured run.
	PageFaults int64
	// Batches counts those of a measured run.
	Batches int
	// KeepSpans keeps each interval for WriteTrace. Without it the log's
	// memory does not grow.
	KeepSpans bool
	// Item names what stands for a frame in a simulated run, such as "tile".
	// Empty means "frame".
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

// Engine records the work of one engine of a log.
type Engine struct {
	log     *Log
	index   int
	name    string
	settled float64
	recent  []interval // disjoint and sorted
}

// Add records that an engine worked on a batch from start to end, both counted
// from the start of the run. An engine's intervals may overlap, and may arrive
// up to 256 places out of order.
func (l *Log) Add(name string, batch int, start, end time.Duration) {
	e := l.Engine(name)
	// A measured run allocates nothing once it is under way.
	e.recent = slices.Grow(e.recent, 2*window-len(e.recent))
	e.Add(batch, float64(start), float64(end))
}

// Engine returns the engine of that name, and lists it if it is new. Do not
// copy the timeline while you add to its engines.
func (l *Log) Engine(name string) *Engine {
	e := l.named[name]
	if e == nil {
		if l.named == nil {
			l.named = map[string]*Engine{}
		}
		e = &Engine{index: len(l.engines), name: name}
		l.engines, l.named[name] = append(l.engines, e), e
	}
	e.log = l
	return e
}

// Add is Log.Add in nanoseconds, which may have fractions.
func (e *Engine) Add(batch int, start, end float64) {
	e.merge(interval{start, end})
	switch l := e.log; {
	case !l.KeepSpans:
	case len(l.spans) < MaxSpans:
		l.spans = append(l.spans, span{interval{start, end}, e.index, batch})
	default:
		l.dropped++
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

// All yields each engine's name and busy nanoseconds, in the order of listing.
func (l *Log) All() iter.Seq2[string, float64] {
	return func(yield func(string, float64) bool) {
		for _, e := range l.engines {
			if !yield(e.name, e.busy()) {
				return
			}
		}
	}
}

func (e *Engine) busy() float64 { return e.settled + length(e.recent) }

func length(intervals []interval) (sum float64) {
	for _, i := range intervals {
		sum += i.end - i.start
	}
	return sum
}

// Exact returns a run's length in nanoseconds, with the fraction that a simulated
// run's last interval shows.
func (l *Log) Exact(wall time.Duration) float64 {
	if last := l.last(); math.Ceil(last) == float64(wall) {
		return last
	}
	return float64(wall)
}

// last returns the end of the last interval.
func (l *Log) last() (end float64) {
	for _, e := range l.engines {
		if n := len(e.recent); n > 0 {
			end = max(end, e.recent[n-1].end)
		}
	}
	return end
}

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
