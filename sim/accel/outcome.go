package accel

import (
	"fmt"
	"math"
	"time"

	"github.com/sluice-xray/sluice/internal/sim/event"
	"github.com/sluice-xray/sluice/timeline"
)

// Outcome is what every simulation reports. Times are in nanoseconds.
type Outcome struct {
	Total float64 `json:"total_ns"` // until the last PE has finished
	// Floor is the busy time of the busiest engine, link or channel, which is
	// the Bottleneck. AsBusy counts the others with that same time.
	Floor      float64 `json:"floor_ns"`
	Bottleneck string  `json:"bottleneck"`
	AsBusy     int     `json:"as_busy"`
	Path       Path    `json:"path"`

	BytesRead    int64 `json:"bytes_read"` // from HBM, by loads and products
	BytesWritten int64 `json:"bytes_written"`
	BytesSent    int64 `json:"bytes_sent"` // from PE to PE
	TCMPeak      int64 `json:"tcm_peak_bytes"`
	Events       int64 `json:"events"`

	Changes  map[string]any     `json:"machine"` // the keys that differ from DefaultMachine
	Warnings []string           `json:"warnings"`
	Timeline *timeline.Timeline `json:"-"`
}

// Path says where the time went, along the chain of commands and messages that
// ended last. Its parts add up to the total.
type Path struct {
	Setup      float64 `json:"setup_ns"`     // of commands and messages
	Memory     float64 `json:"memory_ns"`    // loads and stores
	Composite  float64 `json:"composite_ns"` // tile pipelines, with their own waits
	Math       float64 `json:"math_ns"`
	Latency    float64 `json:"latency_ns"`    // hops of messages
	Drain      float64 `json:"drain_ns"`      // their bytes over the narrowest link
	Slot       float64 `json:"slot_ns"`       // writing and reading slots, with the hops to their bank
	Contention float64 `json:"contention_ns"` // waiting for links and channels that others hold
	Credit     float64 `json:"credit_ns"`     // waiting for a free slot
}

type part int

const (
	setupPart part = iota
	memoryPart
	compositePart
	mathPart
	latencyPart
	drainPart
	slotPart
	contentionPart
	creditPart
	parts
)

// path is how a PE or a message came to an instant. A PE that waits for a
// message takes over that message's path.
type path struct {
	at    event.Time
	parts [parts]event.Time
}

func (p *path) spend(on part, until event.Time) {
	p.parts[on] += until - p.at
	p.at = until
}

// outcome ends a run of so many items.
func (s *system) outcome(item string, count int) Outcome {
	line, end := s.sim.Timeline, s.finished
	s.sim.Log.Item, line.Frames, line.Wall = item, count, time.Duration(math.Ceil(end.at.Nanoseconds()))
	ns := func(p part) float64 { return end.parts[p].Nanoseconds() }
	x := line.Explain()
	o := Outcome{Total: end.at.Nanoseconds(), Floor: toPicosecond(x.Floor * float64(count) * 1e3), Bottleneck: x.Bottleneck,
		Path: Path{ns(setupPart), ns(memoryPart), ns(compositePart), ns(mathPart), ns(latencyPart), ns(drainPart), ns(slotPart), ns(contentionPart), ns(creditPart)},

		BytesRead: s.read, BytesWritten: s.written, BytesSent: s.sent, TCMPeak: s.tcmPeak, Events: s.sim.Events(),
		Changes: s.changes(), Warnings: []string{}, Timeline: line}
	for _, load := range x.Engines {
		if load.Engine != x.Bottleneck && load.Busy > x.Floor*(1-1e-9) {
			o.AsBusy++
		}
	}
	if s.tcmPeak > int64(s.PE.TCMBytes) {
		o.Warnings = append(o.Warnings, fmt.Sprintf("a PE needs %d bytes of TCM, and pe.tcm_bytes is %d; the times are as if they fitted", s.tcmPeak, s.PE.TCMBytes))
	}
	return o
}

func toPicosecond(ns float64) float64 { return math.Round(ns*1e3) / 1e3 }
