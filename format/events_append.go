package format

import (
	"context"
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/npy"
)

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
