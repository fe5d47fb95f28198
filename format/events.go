package format

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/sluice-xray/sluice/events"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/rows"
)

var (
	eventFields = []npy.Field{
		{Name: "frame", Type: frame.Uint64}, {Name: "x", Type: frame.Float64}, {Name: "y", Type: frame.Float64},
		{Name: "energy", Type: frame.Float64}, {Name: "max", Type: frame.Float64}, {Name: "max_x", Type: frame.Uint32},
		{Name: "max_y", Type: frame.Uint32}, {Name: "first", Type: frame.Int64}, {Name: "size", Type: frame.Int64},
	}
	eventPixelFields = []npy.Field{{Name: "x", Type: frame.Uint32}, {Name: "y", Type: frame.Uint32}, {Name: "value", Type: frame.Float64}}
)

const pixelsEnding = ".pixels.npy"

// EventPixelsPath returns the name of the file with the pixels of the events at path.
func EventPixelsPath(path string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + pixelsEnding
}

// EventWriter writes two structured .npy arrays: one with a row for each event,
// and one with a row for each of their pixels.
type EventWriter struct {
	list  *rows.Writer
	begun bool
}

// CreateEvents starts a file of events, and that of their pixels. Defer Close.
func CreateEvents(path string, o CreateOptions) (*EventWriter, error) {
	if formatOf(path).name != formatNpy {
		return nil, output.WrongName(path, "a file of events", ".npy")
	}
	list, err := rows.Create(path, rows.List{Kind: "events", Unit: "event", Fields: eventFields, PartsEnding: pixelsEnding, PartFields: eventPixelFields}, o.policy())
	if err != nil {
		return nil, err
	}
	return &EventWriter{list: list}, nil
}

// Write appends the events of a frame.
func (w *EventWriter) Write(f events.Frame) error {
	if j := w.list.Journal(); j != nil && !w.begun {
		d, _ := j.Known.(Description)
		w.list.Begin(&d.Shape, d.Settings)
		w.begun = true
	}
	place := func(p events.Pixel) uint64 { return uint64(p.X) | uint64(p.Y)<<32 }
	bits, all, pixels := math.Float64bits, &w.list.Main, &w.list.Parts
	return w.list.Write(min(1, len(f.Events)), func(frames int) int64 { return int64(frames * len(f.Events)) }, func(int) {
		for i := range f.Events {
			e := &f.Events[i]
			all.Add(f.Number, bits(e.X), bits(e.Y), bits(e.Energy), bits(e.Max.Value), place(e.Max), uint64(pixels.Rows), uint64(len(e.Pixels)))
			for _, p := range e.Pixels {
				pixels.Add(place(p), bits(p.Value))
			}
		}
	})
}

// Commit completes the files and gives them their names.
func (w *EventWriter) Commit(d Description) error {
	return w.list.Commit(rows.Description{Shape: &d.Shape, Settings: d.Settings, Summary: d.Summary})
}

// Close discards the files unless they were committed.
func (w *EventWriter) Close() error { return w.list.Close() }

// Append adds all the events of a file that an EventWriter wrote.
func (w *EventWriter) Append(ctx context.Context, path string) error {
	const first = 6 // the word of an event's row that points into the pixels
	before := uint64(w.list.Parts.Rows)
	if err := w.appendFile(ctx, &w.list.Main, path, func(row []uint64) { row[first] += before }); err != nil {
		return err
	}
	return w.appendFile(ctx, &w.list.Parts, EventPixelsPath(path), func([]uint64) {})
}

func (w *EventWriter) appendFile(ctx context.Context, t *rows.Table, path string, adjust func(row []uint64)) error {
	table, err := npy.OpenTable(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer table.Close()
	row := make([]uint64, t.RowBytes()/8)
	one, add := func(frames int) int64 { return int64(frames) }, func(int) { t.Add(row...) }
	return table.Visit(0, int(table.Rows()), func(_ int, stored []byte) error {
		if len(stored) != 8*len(row) {
			return fmt.Errorf("%s: %w: its fields are %s", path, frame.ErrCorrupt, table.Names())
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		copy(unsafeslice.Bytes(row), stored)
		adjust(row)
		return w.list.Write(1, one, add)
	})
}
