package format

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/sluice-xray/sluice/events"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

var (
	eventsHeader = sidecar.HeaderOf("events")
	eventFields  = []npy.Field{
		{Name: "frame", Type: frame.Uint64}, {Name: "x", Type: frame.Float64}, {Name: "y", Type: frame.Float64},
		{Name: "energy", Type: frame.Float64}, {Name: "max", Type: frame.Float64}, {Name: "max_x", Type: frame.Uint32},
		{Name: "max_y", Type: frame.Uint32}, {Name: "first", Type: frame.Int64}, {Name: "size", Type: frame.Int64},
	}
	eventPixelFields = []npy.Field{{Name: "x", Type: frame.Uint32}, {Name: "y", Type: frame.Uint32}, {Name: "value", Type: frame.Float64}}
)

// eventsSidecar is the JSON beside a file of events.
type eventsSidecar struct {
	sidecar.Header
	frame.Shape
	Settings any `json:"settings,omitempty"`
	Summary  any `json:"summary,omitempty"`
}

// EventPixelsPath returns the name of the file with the pixels of the events at path.
func EventPixelsPath(path string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + ".pixels.npy"
}

// EventWriter writes two structured .npy arrays: one with a row for each event,
// and one with a row for each of their pixels.
type EventWriter struct {
	files          files
	events, pixels growingTable
}

// growingTable is a structured array whose length is known only at its end.
type growingTable struct {
	*bufio.Writer // keeps its first error, and returns it from then on
	file          *output.File
	fields        []npy.Field
	rows          int64
}

func startTable(file *output.File, fields []npy.Field) growingTable {
	t := growingTable{bufio.NewWriterSize(file, 1<<20), file, fields, 0}
	_, _ = t.Write(npy.RecordHeader(fields, 0))
	return t
}

// add writes a row of 64-bit words.
func (t *growingTable) add(words ...uint64) error {
	if t.Available() < 8*len(words) {
		_ = t.Flush()
	}
	row := t.AvailableBuffer()
	for _, word := range words {
		row = binary.LittleEndian.AppendUint64(row, word)
	}
	t.rows++
	_, err := t.Write(row)
	return err
}

func (t *growingTable) finish() error {
	if err := t.Flush(); err != nil {
		return err
	}
	_, err := t.file.WriteAt(npy.RecordHeader(t.fields, t.rows), 0)
	return err
}

// CreateEvents starts a file of events, and that of their pixels. Defer Close.
func CreateEvents(path string, o CreateOptions) (*EventWriter, error) {
	created, err := createArray(path, "a file of events", o)
	if err != nil {
		return nil, err
	}
	pixels, err := output.Policy(o).Create(EventPixelsPath(path))
	if err != nil {
		created.Close()
		return nil, err
	}
	return &EventWriter{created, startTable(created.main, eventFields), startTable(pixels, eventPixelFields)}, nil
}

// Write appends the events of a frame.
func (w *EventWriter) Write(f events.Frame) error {
	place := func(p events.Pixel) uint64 { return uint64(p.X) | uint64(p.Y)<<32 }
	bits := math.Float64bits
	for i := range f.Events {
		e := &f.Events[i]
		err := w.events.add(f.Number, bits(e.X), bits(e.Y), bits(e.Energy), bits(e.Max.Value), place(e.Max), uint64(w.pixels.rows), uint64(len(e.Pixels)))
		if err != nil {
			return err
		}
		for _, p := range e.Pixels {
			if err := w.pixels.add(place(p), bits(p.Value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Commit completes the files and gives them their names.
func (w *EventWriter) Commit(d Description) error {
	for _, table := range []*growingTable{&w.events, &w.pixels} {
		if err := table.finish(); err != nil {
			return err
		}
	}
	if err := w.files.sidecar.WriteJSON(eventsSidecar{eventsHeader, d.Shape, d.Settings, d.Summary}); err != nil {
		return err
	}
	return output.Commit(w.pixels.file, w.files.sidecar, w.files.main)
}

// Close discards the files unless they were committed.
func (w *EventWriter) Close() error {
	w.pixels.file.Discard()
	return w.files.Close()
}

// Append adds all the events of a file that an EventWriter wrote.
func (w *EventWriter) Append(ctx context.Context, path string) error {
	const first = 6 // the word of an event's row that points into the pixels
	before := uint64(w.pixels.rows)
	if err := w.events.appendFile(ctx, path, func(row []uint64) { row[first] += before }); err != nil {
		return err
	}
	return w.pixels.appendFile(ctx, EventPixelsPath(path), func([]uint64) {})
}

func (t *growingTable) appendFile(ctx context.Context, path string, adjust func(row []uint64)) error {
	table, err := npy.OpenTable(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer table.Close()
	bytes := 0
	for _, field := range t.fields {
		bytes += field.Type.Size()
	}
	row := make([]uint64, bytes/8)
	return table.Visit(0, int(table.Rows()), func(_ int, stored []byte) error {
		if len(stored) != bytes {
			return fmt.Errorf("%s: %w: its fields are %s", path, frame.ErrCorrupt, table.Names())
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		copy(unsafeslice.Bytes(row), stored)
		adjust(row)
		return t.add(row...)
	})
}
