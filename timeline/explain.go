package timeline

import (
	"fmt"
	"strings"
	"time"
)

// Explanation says what bound a run. Times are in microseconds per frame, and
// shares are fractions.
type Explanation struct {
	Engines    []Load  `json:"engines"`
	Wall       float64 `json:"wall_us"`
	Floor      float64 `json:"floor_us"`    // the busy time of the slowest engine
	Bottleneck string  `json:"bottleneck"`  // that engine
	FloorShare float64 `json:"floor_share"` // the rate reached, over the rate at the floor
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
	perFrame := func(d time.Duration) float64 { return microseconds(d) / float64(t.Frames) }
	x := Explanation{Wall: perFrame(t.Wall)}
	for _, e := range t.engines {
		busy := perFrame(e.busy())
		x.Engines = append(x.Engines, Load{e.name, busy, busy / x.Wall})
		if busy > x.Floor {
			x.Floor, x.Bottleneck, x.FloorShare = busy, e.name, busy/x.Wall
		}
	}
	return x
}

// String lays the explanation out as a table.
func (x Explanation) String() string {
	if len(x.Engines) == 0 {
		return "No frames were processed, so nothing bound the run.\n"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%-10s %14s %7s\n", "engine", "busy µs/frame", "of run")
	for _, load := range x.Engines {
		fmt.Fprintf(&text, "%-10s %14.2f %6.0f%%\n", load.Engine, load.Busy, 100*load.Share)
	}
	fmt.Fprintf(&text, "The bottleneck is %s: its floor is %.2f µs per frame. The run took %.2f, and so reached %.0f%% of the floor's rate.\n",
		x.Bottleneck, x.Floor, x.Wall, 100*x.FloorShare)
	return text.String()
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
