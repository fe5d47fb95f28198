// Package ring simulates a ring of slots between asynchronous copies and the
// computation that reads them, under five ways of placing barriers.
//
// Copy k fills slot k mod depth, and computation k reads it. Times are in
// abstract cycles, and the timeline shows a cycle as a microsecond. A Result
// depends on nothing but its Config, and any number of simulations may run at once.
package ring

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/internal/sim/event"
	"github.com/sluice-xray/sluice/timeline"
)

// Variant says where the barriers are.
type Variant string

// The variants, from the fewest barriers to the most.
const (
	None           Variant = "none"      // only a lower bound, since a slot may be overwritten while it is read
	WAR            Variant = "war"       // a barrier releases a slot after it was read
	WARRAW         Variant = "war+raw"   // and another acquires it after it was filled
	ComputeBarrier Variant = "+cb"       // WARRAW, and a barrier between computations
	SyncCopy       Variant = "sync-copy" // WARRAW, and each copy waits for the one before
)

// Config describes a ring. Start from Default.
type Config struct {
	Iterations int     `json:"iterations"`
	Issue      int     `json:"issue"`   // between the starts of two copies
	Latency    int     `json:"latency"` // from the start of a copy to its end
	Compute    int     `json:"compute"`
	Barrier    int     `json:"barrier"`
	Depth      int     `json:"depth"`
	Variant    Variant `json:"variant"`
	Trace      bool    `json:"-"` // keep the timeline's intervals
}

// Default returns an example, in which the latency exceeds the computation.
func Default(variant Variant) Config {
	return Config{Iterations: 16, Issue: 1, Latency: 30, Compute: 20, Barrier: 8, Depth: 3, Variant: variant}
}

// Check returns an error that names a setting which cannot be simulated.
func (c Config) Check() error {
	if !slices.Contains([]Variant{None, WAR, WARRAW, ComputeBarrier, SyncCopy}, c.Variant) {
		return fmt.Errorf("there is no variant %q; choose none, war, war+raw, +cb or sync-copy", c.Variant)
	}
	for _, s := range []struct {
		name               string
		value, least, most int
	}{{"iterations", c.Iterations, 1, 1e6}, {"issue", c.Issue, 0, 1e9}, {"latency", c.Latency, 0, 1e9},
		{"compute", c.Compute, 0, 1e9}, {"barrier", c.Barrier, 0, 1e9}, {"depth", c.Depth, 1, 1e4}} {
		if s.value < s.least || s.value > s.most {
			return fmt.Errorf("%s is %d, and must be from %d to %d", s.name, s.value, s.least, s.most)
		}
	}
	return nil
}

// Result is a simulated ring.
type Result struct {
	Config
	Makespan    int     `json:"makespan"`
	Steady      float64 `json:"steady"`       // between computations in the second half; the makespan for 1 or 2 of them
	ComputeUtil float64 `json:"compute_util"` // a fraction of the makespan
	LongRun     float64 `json:"long_run"`     // the closed form of the interval in an endless run
	Bottleneck  string  `json:"bottleneck"`   // what sets that: compute, issue or slots
	// LeastDepth is the least at which the slots do not set the long-run
	// interval. It is nil where no depth matters, or none is enough.
	LeastDepth *int `json:"least_depth"`

	// Overwrites counts the copies that started before their slot had been read.
	Overwrites     int        `json:"overwrites"`
	FirstOverwrite *Overwrite `json:"first_overwrite,omitempty"`

	Timeline *timeline.Timeline `json:"-"`
}

// Overwrite is a copy into a slot whose reader has not finished.
type Overwrite struct {
	Slot      int `json:"slot"`
	Copy      int `json:"copy"`
	At        int `json:"at"`
	Reader    int `json:"reader"`
	ReadUntil int `json:"read_until"`
}

// periods is how long an iteration holds each resource.
type periods struct {
	issue, compute int
	fill, drain    int // a slot: until it may be read, and from then until it may be filled
}

func (c Config) periods() periods {
	p := periods{c.Issue, c.Compute, c.Latency + c.Barrier, c.Compute + c.Barrier}
	switch c.Variant {
	case None:
		p.fill, p.drain = c.Latency, c.Compute
	case WAR:
		p.fill = c.Latency
	case ComputeBarrier:
		p.compute += c.Barrier
	case SyncCopy:
		p.issue = max(p.issue, p.fill)
	case WARRAW:
	}
	return p
}

// Run simulates c.
func Run(ctx context.Context, c Config) (*Result, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	copies, computes, err := c.simulate(ctx)
	if err != nil {
		return nil, err
	}
	n := c.Iterations
	r := Result{Config: c, Makespan: computes[n-1] + c.Compute}
	r.Steady, r.ComputeUtil = float64(r.Makespan), float64(n*c.Compute)/float64(max(1, r.Makespan))
	if half := n / 2; n > 2 {
		r.Steady = float64(computes[n-1]-computes[half]) / float64(n-1-half)
	}
	r.solveLongRun()
	for k := c.Depth; k < n; k++ {
		if until := computes[k-c.Depth] + c.Compute; copies[k] < until {
			r.Overwrites++
			if r.FirstOverwrite == nil {
				r.FirstOverwrite = &Overwrite{k % c.Depth, k, copies[k], k - c.Depth, until}
			}
		}
	}
	r.draw(copies, computes)
	return &r, nil
}

// simulate returns when each copy and each computation starts. A cycle is one tick of the core.
func (c Config) simulate(ctx context.Context) (copies, computes []int, err error) {
	sim, p := event.New(false), c.periods()
	filled, released := sim.NewCounter("filled slots"), sim.NewCounter("released slots")
	// loop starts iteration k every period, but not before gate reaches k+1-lead, and raises signal after a delay.
	loop := func(name event.Name, gate *event.Counter, lead, period int, signal *event.Counter, delay int) []int {
		starts, raise := make([]int, c.Iterations), event.Action(signal.Add)
		var await, start event.Action
		await = func(k int) { gate.Await(k+1-lead, &name, start, k) }
		start = func(k int) {
			starts[k] = int(sim.Now())
			sim.After(event.Time(delay), raise, 1)
			if k+1 < c.Iterations {
				sim.After(event.Time(period), await, k+1)
			}
		}
		await(0)
		return starts
	}
	lead := c.Depth
	if c.Variant == None {
		lead = c.Iterations
	}
	copies, computes = loop("the copy", released, lead, p.issue, filled, p.fill), loop("the computation", filled, 0, p.compute, released, p.drain)
	return copies, computes, sim.Run(ctx)
}

func (r *Result) solveLongRun() {
	p := r.periods()
	others, slot := max(p.compute, p.issue), p.fill+p.drain
	r.LongRun, r.Bottleneck = float64(others), "compute"
	if p.issue > p.compute {
		r.Bottleneck = "issue"
	}
	if r.Variant == None {
		return
	}
	if slot > others*r.Depth {
		r.LongRun, r.Bottleneck = float64(slot)/float64(r.Depth), "slots"
	}
	if others > 0 {
		r.LeastDepth = new(max(1, (slot+others-1)/others))
	}
}

// draw charges each resource for as long as it is held, barriers included, so
// that the floor of a long run is its interval.
func (r *Result) draw(copies, computes []int) {
	const nanoseconds = 1000 // in a cycle
	r.Timeline = &timeline.Timeline{Frames: r.Iterations, Wall: time.Duration(r.Makespan) * nanoseconds}
	p, log := r.periods(), busy.Of(r.Timeline)
	log.Item, log.KeepSpans = "iteration", r.Trace
	hold := func(engine *busy.Engine, k, start, length int) {
		if end := min(start+length, r.Makespan); end > start {
			engine.Add(k, nanoseconds*float64(start), nanoseconds*float64(end))
		}
	}
	compute, issue := log.Engine("compute"), log.Engine("issue")
	var slots []*busy.Engine
	for slot := 0; slot < min(r.Depth, r.Iterations) && r.Variant != None; slot++ { // with None, nothing holds a slot
		slots = append(slots, log.Engine(fmt.Sprint("slot ", slot)))
	}
	for k := range r.Iterations {
		hold(compute, k, computes[k], p.compute)
		hold(issue, k, copies[k], p.issue)
		if slots != nil {
			hold(slots[k%r.Depth], k, copies[k], p.fill)
			hold(slots[k%r.Depth], k, computes[k], p.drain)
		}
	}
}
