package busy

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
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

// Limits of a trace that is read.
const (
	maxTraceBytes = 256 * MaxSpans
	maxEngines    = 1 << 14
	maxEngineName = 256
	maxTraceTime  = math.MaxInt64 / 4 // 73 years
)

// ReadTrace fills an empty log with what WriteTrace wrote, one interval at a time.
func (l *Log) ReadTrace(r io.Reader) (frames int, wall time.Duration, err error) {
	limited := &io.LimitedReader{R: r, N: maxTraceBytes}
	var header traceHeader
	l.KeepSpans = true
	switch err := l.decode(json.NewDecoder(limited), &header); {
	case limited.N == 0:
		return 0, 0, fmt.Errorf("the trace is past the limit of %d bytes", maxTraceBytes)
	case header.Version > traceVersion:
		return 0, 0, sidecar.CheckVersion("the trace", header.Version, traceVersion)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return 0, 0, fmt.Errorf("%w: the trace is cut short", frame.ErrCorrupt)
	case err != nil:
		return 0, 0, fmt.Errorf("%w: %w", frame.ErrCorrupt, err)
	case header.Version < 1:
		return 0, 0, errors.New("it is not a trace that Sluice wrote")
	case min(header.Frames, header.Dropped) < 0 || header.Wall > maxTraceTime:
		return 0, 0, fmt.Errorf("%w: the trace's totals are out of range", frame.ErrCorrupt)
	}
	l.Item, l.dropped = header.Item, l.dropped+header.Dropped
	return header.Frames, max(header.Wall, time.Duration(math.Ceil(l.last()))), nil
}

type traceHeader struct {
	Version int           `json:"format_version"`
	Frames  int           `json:"frames"`
	Item    string        `json:"item,omitempty"`
	Wall    time.Duration `json:"wall_ns"`
	Dropped int           `json:"dropped_spans"`
}

func (l *Log) decode(d *json.Decoder, header *traceHeader) error {
	return within(d, '{', func() error {
		switch key, err := d.Token(); {
		case err != nil:
			return err
		case key == "otherData":
			return d.Decode(header)
		case key == "traceEvents":
			return within(d, '[', func() error { return l.decodeEvent(d) })
		}
		return d.Decode(new(json.RawMessage))
	})
}

// within calls item for each item of the object or array that comes next.
func within(d *json.Decoder, opening json.Delim, item func() error) error {
	token, err := d.Token()
	if err == nil && token != opening {
		return fmt.Errorf("there is no %v before byte %d", opening, d.InputOffset())
	}
	for err == nil && d.More() {
		err = item()
	}
	if err == nil {
		_, err = d.Token()
	}
	return err
}

func (l *Log) decodeEvent(d *json.Decoder) error {
	var e traceEvent
	if err := d.Decode(&e); err != nil || e.Phase != "X" {
		return err
	}
	start, end := math.Round(e.Start*1e6)/1e3, math.Round((e.Start+e.Duration)*1e6)/1e3
	if start < -maxTraceTime || end < start || end > maxTraceTime {
		return fmt.Errorf("an interval of %v µs starts at %v µs", e.Duration, e.Start)
	}
	batch, _ := e.Args["batch"].(float64)
	l.Engine(e.Name).Add(int(batch), start, end)
	if len(l.engines) > maxEngines || len(e.Name) > maxEngineName {
		return fmt.Errorf("the trace is past the limit of %d engines with names of %d bytes", maxEngines, maxEngineName)
	}
	return nil
}
