package seriescsv

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/csvtext"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// heldBytes is how much text waits for one write.
const heldBytes = 1 << 20

// Writer writes a series, a few points at a time.
type Writer struct {
	main, sidecar *output.File
	journal       *output.Journal // nil unless the rows are frames of a stream
	description   Description
	written       int64 // bytes
	held          []byte
}

// CheckName refuses a name that is not that of a series, unless it is empty.
func CheckName(path string) error { return output.CheckName(path, "a series", ".csv") }

// Create starts the files. Defer Close.
func Create(path string, p output.Policy) (_ *Writer, err error) {
	w := new(Writer)
	if err := CheckName(path); err != nil {
		return nil, err
	}
	if w.main, err = p.Create(path); err == nil {
		w.sidecar, err = w.main.Sidecar()
	}
	if err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}

// Begin comes before the first Write. The settings serve a series that is never committed.
func (w *Writer) Begin(l Layout, settings json.RawMessage) {
	w.description = Description{Header: sidecar.HeaderOf(Kind), Layout: l, CSVColumns: l.columns(), Settings: settings}
	guarded := make([]string, len(w.description.CSVColumns))
	for i, name := range w.description.CSVColumns {
		guarded[i] = csvtext.Guarded(name)
	}
	w.held = append(quoted(guarded), '\n')
	if j := w.main.Journal(); j != nil && !l.IsGrouped() {
		w.journal = j
		j.Begin(output.Contents{Holds: Kind, Unit: "frame", Start: w.description, Finish: Finish, Files: []*output.File{w.main}})
		const regionRoom = 128
		w.sidecar.Reserve(int64(output.SidecarRoom + 4*len(settings) + regionRoom*len(l.Regions)))
	}
}

// quoted returns cells as a part of a row.
func quoted(cells []string) []byte {
	var text bytes.Buffer
	w := csv.NewWriter(&text)
	_ = w.Write(cells) // a buffer takes anything
	w.Flush()
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// Write appends points, with the Layout's Cells for each.
func (w *Writer) Write(points []Point, cells []Cell) error {
	d := &w.description
	each := d.Cells()
	if len(cells) != each*len(points) || d.IsGrouped() && int(d.Points)+len(points) > len(d.Groups) {
		return fmt.Errorf("cannot write %s: its values do not fit its regions and its groups", w.main.Path())
	}
	if w.journal == nil {
		for i, p := range points {
			w.add(p, cells[i*each:][:each])
			if err := w.flush(heldBytes); err != nil {
				return err
			}
		}
		return nil
	}
	ends := make([]int64, len(points))
	w.journal.Add(output.Batch{Frames: len(points), Mark: func(frames int) any { return ends[frames-1] }, Write: func(i int) error {
		w.add(points[i], cells[i*each:][:each])
		err := w.flush(1)
		ends[i] = w.written
		return err
	}})
	return nil
}

func (w *Writer) add(p Point, cells []Cell) {
	d, start := &w.description, make([]byte, 0, 128)
	if d.IsGrouped() {
		var texts []string
		for _, cell := range d.Groups[d.Points].Value {
			if !cell.IsNumber {
				cell.Text = csvtext.Guarded(cell.Text)
			}
			texts = append(texts, cell.Text)
		}
		start = append(quoted(texts), ',')
	}
	if p.Frames > 0 {
		start = strconv.AppendUint(start, p.Frame, 10)
	}
	if start = append(start, ','); p.Timestamp != NoTimestamp {
		start = strconv.AppendInt(start, p.Timestamp, 10)
	}
	start = append(strconv.AppendInt(append(start, ','), p.Frames, 10), ',')

	windows, text := max(1, len(d.Windows)), w.held
	for i, c := range cells {
		text = strconv.AppendUint(append(text, start...), d.Regions[i/windows].Number, 10)
		if windows > 1 {
			text = strconv.AppendInt(append(text, ','), int64(i%windows), 10)
		}
		for _, value := range [...]float64{c.Value, c.Error, c.Pixels, c.Present, c.PerPixel, c.PerPixelError, c.Saturated} {
			text = appendCell(text, value)
		}
		text = append(text, '\n')
	}
	w.held = text
	d.Points++
}

// appendCell leaves it empty if the value is not finite.
func appendCell(text []byte, value float64) []byte {
	switch text = append(text, ','); {
	case math.IsNaN(0 * value):
		return text
	case value == math.Trunc(value) && math.Abs(value) < 1<<63:
		return strconv.AppendInt(text, int64(value), 10)
	case math.Abs(value) > 1 && math.Abs(value) < 1<<63:
		return strconv.AppendFloat(text, value, 'f', -1, 64)
	}
	return strconv.AppendFloat(text, value, 'g', -1, 64)
}

// flush writes the text that waits, if it has at least so many bytes.
func (w *Writer) flush(least int) error {
	if len(w.held) < least {
		return nil
	}
	n, err := w.main.Write(w.held)
	w.written, w.held = w.written+int64(n), w.held[:0]
	return err
}

// Commit completes the files, and gives them their names. The summary may be nil.
func (w *Writer) Commit(settings, summary json.RawMessage) error {
	w.description.Settings, w.description.Summary = settings, summary
	return w.main.Journal().Attempt(func() error {
		if err := w.flush(1); err != nil {
			return err
		}
		if err := w.finish(); err != nil {
			return err
		}
		return output.Commit(w.sidecar, w.main)
	})
}

func (w *Writer) finish() error {
	if err := w.main.Truncate(w.written); err != nil {
		return err
	}
	return sidecar.Write(w.sidecar, w.description, w.main)
}

// Close discards the files unless they were committed.
func (w *Writer) Close() error {
	w.main.Discard()
	w.sidecar.Discard()
	return nil
}

// Finish is the output.Finisher of a series of frames.
func Finish(u *output.Unfinished) (_ []*output.File, frames int64, err error) {
	w := new(Writer)
	if err := errors.Join(json.Unmarshal(u.Start, &w.description), json.Unmarshal(u.Marks[len(u.Marks)-1], &w.written)); err != nil {
		return nil, 0, err
	} else if w.written < 0 {
		return nil, 0, fmt.Errorf("%w: it describes no series", frame.ErrCorrupt)
	} else if err := u.CheckHolds(w.written, 1); err != nil {
		return nil, 0, err
	}
	if w.main, err = u.Main(); err == nil {
		w.sidecar, err = u.Sidecar()
	}
	if err != nil {
		return nil, 0, err
	}
	w.description.Header, w.description.Points, w.description.CutShort = sidecar.HeaderOf(Kind), u.Count(), u.CutShort(u.Count())
	return []*output.File{w.sidecar, w.main}, u.Count(), w.finish()
}

// CommitTable is Begin, Write and Commit for a series that is in memory.
func (w *Writer) CommitTable(t *Table) error {
	w.Begin(t.Layout, t.Settings)
	if err := w.Write(t.Points, t.Cells); err != nil {
		return err
	}
	return w.Commit(t.Settings, t.Summary)
}
