package timeline

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"
)

const traceVersion = 1

type traceEvent struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur"`
	Args     map[string]any `json:"args"`
}

// lane is a row of the trace. Perfetto drops slices that overlap without
// nesting, so an engine gets as many lanes as it had batches at once.
type lane struct {
	engine int
	freeAt time.Duration
}

// WriteTrace writes the kept intervals in the Chrome trace format, which
// Perfetto opens.
func (t *Timeline) WriteTrace(w io.Writer) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	// The buffer keeps the first write error for Flush.
	fmt.Fprintf(out, `{"displayTimeUnit":"ns","otherData":{"format_version":%d,"frames":%d,"wall_ns":%d,"dropped_spans":%d},"traceEvents":[`,
		traceVersion, t.Frames, t.Wall, t.dropped)
	_ = encoder.Encode(traceEvent{Name: "process_name", Phase: "M", Process: 1, Thread: 1, Args: map[string]any{"name": "sluice"}})
	emit := func(event traceEvent) {
		_ = out.WriteByte(',')
		_ = encoder.Encode(event)
	}

	var lanes []lane
	for _, s := range slices.SortedStableFunc(slices.Values(t.spans), func(a, b span) int {
		return cmp.Or(cmp.Compare(a.engine, b.engine), cmp.Compare(a.start, b.start))
	}) {
		name := t.engines[s.engine].name
		row := slices.IndexFunc(lanes, func(l lane) bool { return l.engine == s.engine && l.freeAt < s.start })
		if row < 0 {
			row, lanes = len(lanes), append(lanes, lane{engine: s.engine})
			emit(traceEvent{Name: "thread_name", Phase: "M", Process: 1, Thread: row + 2, Args: map[string]any{"name": name}})
		}
		lanes[row].freeAt = s.end
		emit(traceEvent{name, "X", 1, row + 2, microseconds(s.start), microseconds(s.end - s.start), map[string]any{"batch": s.batch}})
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}
