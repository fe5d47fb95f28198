package busy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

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
