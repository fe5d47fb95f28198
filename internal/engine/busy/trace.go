package busy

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
	thread int
	freeAt float64
}

// WriteTrace writes the kept intervals in the Chrome trace format, which
// Perfetto opens.
func (l *Log) WriteTrace(w io.Writer, frames int, wall time.Duration) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	// The buffer keeps the first write error for Flush.
	header, _ := json.Marshal(traceHeader{traceVersion, frames, l.Item, wall, l.dropped})
	fmt.Fprintf(out, `{"displayTimeUnit":"ns","otherData":%s,"traceEvents":[`, header)
	_ = encoder.Encode(traceEvent{Name: "process_name", Phase: "M", Process: 1, Thread: 1, Args: map[string]any{"name": "sluice"}})
	emit := func(event traceEvent) {
		_ = out.WriteByte(',')
		_ = encoder.Encode(event)
	}

	lanes, threads := make([][]lane, len(l.engines)), 1
	for _, s := range slices.SortedStableFunc(slices.Values(l.spans), func(a, b span) int {
		return cmp.Or(cmp.Compare(a.engine, b.engine), cmp.Compare(a.start, b.start))
	}) {
		name := l.engines[s.engine].name
		row := slices.IndexFunc(lanes[s.engine], func(l lane) bool { return l.freeAt < s.start })
		if row < 0 {
			threads++
			row, lanes[s.engine] = len(lanes[s.engine]), append(lanes[s.engine], lane{thread: threads})
			emit(traceEvent{Name: "thread_name", Phase: "M", Process: 1, Thread: threads, Args: map[string]any{"name": name}})
		}
		free := &lanes[s.engine][row]
		free.freeAt = s.end
		emit(traceEvent{name, "X", 1, free.thread, s.start / 1e3, (s.end - s.start) / 1e3, map[string]any{"batch": s.batch}})
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}
