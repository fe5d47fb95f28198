// Package timeline says when each engine of a pipeline was busy, and explains
// what bound the run.
//
// An engine is anything that works beside the others: reading, uploading,
// computing, downloading, writing. Its busy time is the union of its
// intervals, not their sum.
//
// Every run's Summary and every simulation's Result has a Timeline, which is the
// caller's to keep. Explain always works; WriteTrace needs the run to have had
// its Trace option set. An Explanation is in microseconds per frame.
package timeline

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice-xray/sluice/internal/engine/busy"
)

// Timeline is the record of one run.
type Timeline struct {
	Frames int           // frames that went all the way through
	Wall   time.Duration // length of the run

	holder
}

// holder lets Sluice's own packages record, through busy.Of.
type holder = busy.Holder

// WriteTrace writes the run's intervals in the Chrome trace format, which
// Perfetto opens. It has the first 1,048,576, and counts the rest in dropped_spans.
func (t *Timeline) WriteTrace(w io.Writer) error {
	return busy.Of(&t.holder).WriteTrace(w, t.Frames, t.Wall)
}

// Explanation says what bound a run. Times are in microseconds per frame, and
// shares are fractions.
type Explanation struct {
	Engines    []Load  `json:"engines"`
	Wall       float64 `json:"wall_us"`
	Floor      float64 `json:"floor_us"`       // the busy time of the slowest engine
	Bottleneck string  `json:"bottleneck"`     // that engine
	FloorShare float64 `json:"floor_share"`    // the rate reached, over the rate at the floor
	Item       string  `json:"item,omitempty"` // what stands for a frame in a simulated run
}

// Load is the work of one engine.
type Load struct {
	Engine string  `json:"engine"`
	Busy   float64 `json:"busy_us"`
	Share  float64 `json:"share"` // of the run's length
}

// Explain analyses the run. One without frames has no engines.
func (t *Timeline) Explain() Explanation {
	if t.Frames == 0 || t.Wall <= 0 {
		return Explanation{Engines: []Load{}}
	}
	perFrame := func(ns float64) float64 { return ns / 1e3 / float64(t.Frames) }
	log := busy.Of(t)
	x := Explanation{Wall: perFrame(log.Exact(t.Wall)), Item: log.Item}
	for name, ns := range log.All() {
		load := Load{name, perFrame(ns), perFrame(ns) / x.Wall}
		x.Engines = append(x.Engines, load)
		// Of engines that differ only by rounding, the first is named.
		if load.Busy > x.Floor*(1+1e-9) {
			x.Floor, x.Bottleneck, x.FloorShare = load.Busy, name, load.Share
		}
	}
	return x
}

// Busiest returns at most so many engines, in the order of Engines.
func (x Explanation) Busiest(count int) []Load {
	order := make([]int, len(x.Engines))
	for i := range order {
		order[i] = i
	}
	// Rounding to a millionth keeps engines that are as busy in their order.
	share := func(i int) float64 { return math.Round(1e6 * x.Engines[i].Share) }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(share(b), share(a)) })
	var loads []Load
	for _, i := range slices.Sorted(slices.Values(order[:min(count, len(order))])) {
		loads = append(loads, x.Engines[i])
	}
	return loads
}

// mostShown is how many engines the table has room for.
const mostShown = 20

// String lays the explanation out as a table.
func (x Explanation) String() string {
	if len(x.Engines) == 0 {
		return "No frames were processed, so nothing bound the run.\n"
	}
	item, unit, scale := cmp.Or(x.Item, "frame"), "µs", 1.0
	if x.Item != "" && x.Floor < 1 {
		unit, scale = "ns", 1e3
	}
	shown, width := x.Busiest(mostShown), 10
	for _, load := range shown {
		width = max(width, len(load.Engine))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%-*s %14s %7s\n", width, "engine", "busy "+unit+"/"+item, "of run")
	for _, load := range shown {
		fmt.Fprintf(&text, "%-*s %14.2f %6.0f%%\n", width, load.Engine, scale*load.Busy, 100*load.Share)
	}
	if rest := len(x.Engines) - len(shown); rest > 0 {
		fmt.Fprintf(&text, "and %d more, none of them busier\n", rest)
	}
	fmt.Fprintf(&text, "The bottleneck is %s: its floor is %.2f %s per %s. The run took %.2f, and so reached %.0f%% of the floor's rate.\n",
		x.Bottleneck, scale*x.Floor, unit, item, scale*x.Wall, 100*x.FloorShare)
	return text.String()
}
