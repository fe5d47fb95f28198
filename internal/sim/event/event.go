// Package event is the deterministic core of the simulator.
//
// Time is whole picoseconds, and events of one instant fire in the order in
// which they were scheduled. An event is an Action and an int. Make each Action
// once and let the int say what it is about; then no event allocates.
//
// Work waits in three ways: for a Resource, which always gets to it, and for a
// Semaphore or a Counter, which may not. Whoever still waits for one of those
// when no event is left makes Run return a *Deadlock.
package event

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/timeline"
)

// Time is an instant or a duration, in picoseconds.
type Time int64

// Units of time, and the latest instant of a simulation.
const (
	Nanosecond  Time = 1000
	Microsecond      = 1000 * Nanosecond
	Second           = 1e6 * Microsecond
	Horizon          = 1e6 * Second // two of them still add up in an int64
)

var errHorizon = errors.New("the simulated time passes its limit of 1,000,000 s")

// Nanoseconds converts a duration, rounding up. One past the Horizon stays just
// past it, and so ends the simulation that uses it with an error.
func Nanoseconds(ns float64) Time {
	// The factor keeps 0.7 ns, which is not exact in binary, from becoming 701 ps.
	if ps := math.Ceil(ns * 1000 * (1 - 1e-15)); ps <= float64(Horizon) {
		return Time(ps)
	}
	return Horizon + 1
}

// Drain is how long bytes take at a rate in GB/s, which is bytes per nanosecond.
func Drain(bytes int64, rate float64) Time { return Nanoseconds(float64(bytes) / rate) }

// Nanoseconds returns t in that unit.
func (t Time) Nanoseconds() float64 { return float64(t) / float64(Nanosecond) }

// Microseconds returns t in that unit.
func (t Time) Microseconds() float64 { return float64(t) / float64(Microsecond) }

// Action is what an event does.
type Action func(arg int)

type event struct {
	at     Time
	order  uint64
	action Action
	arg    int
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// Sim is one simulation. It is not safe for concurrent use.
type Sim struct {
	// Timeline gets the work of the resources. Run sets its Wall; the model sets
	// its Frames.
	Timeline *timeline.Timeline
	Log      *busy.Log // of Timeline

	now       Time
	scheduled uint64
	heap      []event
	waits     []waitList
	working   []*Resource
	failure   error
}

// New returns a simulation at time 0. With trace, its timeline keeps each interval.
func New(trace bool) *Sim {
	s := &Sim{Timeline: &timeline.Timeline{}}
	s.Log = busy.Of(s.Timeline)
	s.Log.KeepSpans = trace
	return s
}

// Now returns the time of the current event, or after Run of the last one.
func (s *Sim) Now() Time { return s.now }

// Events returns how many events have fired.
func (s *Sim) Events() int64 { return int64(s.scheduled) - int64(len(s.heap)) }

// After schedules action(arg) after a delay, which may be 0.
func (s *Sim) After(delay Time, action Action, arg int) { s.At(s.now+delay, action, arg) }

// At schedules action(arg) for an instant, or for now if that has passed.
func (s *Sim) At(at Time, action Action, arg int) {
	if at > Horizon {
		s.Fail(errHorizon)
	}
	e := event{max(at, s.now), s.scheduled, action, arg}
	s.scheduled++
	s.heap = append(s.heap, e)
	heap, i := s.heap, len(s.heap)-1
	for ; i > 0 && e.at < heap[(i-1)/2].at; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = e
}

func (s *Sim) pop() event {
	n := len(s.heap) - 1
	heap, first, last := s.heap[:n], s.heap[0], s.heap[n]
	s.heap = heap
	if n == 0 {
		return first
	}
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && heap[child+1].before(&heap[child]) {
			child++
		}
		if !heap[child].before(&last) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i] = last
	return first
}

// Fail makes Run return err after the current event. The first error counts.
func (s *Sim) Fail(err error) {
	if s.failure == nil {
		s.failure = err
	}
}

// Run fires events until none is left, the model fails or ctx ends.
func (s *Sim) Run(ctx context.Context) error {
	for fired := 0; len(s.heap) > 0 && s.failure == nil; fired++ {
		if fired%4096 == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		e := s.pop()
		s.now = e.at
		e.action(e.arg)
	}
	if s.failure != nil {
		return s.failure
	}
	for _, r := range s.working {
		r.flush(0)
	}
	s.Timeline.Wall = time.Duration((s.now + Nanosecond - 1) / Nanosecond)
	return s.deadlock()
}

// SettingError is a machine or a configuration that is wrong in itself.
type SettingError struct {
	Key  string // of the machine, if one is at fault
	Idle bool   // its value is allowed, but cannot matter
	Text string
}

func (e SettingError) Error() string { return e.Text }
