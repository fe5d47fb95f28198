// Package rows writes lists, such as those of events: structured
// .npy arrays whose length is known only at their end, with one JSON.
package rows

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
)

// Holds is what the journal of a list says that it holds.
const Holds = "rows"

// List is what a file holds.
type List struct {
	Kind   string      `json:"kind"` // of its JSON
	Unit   string      `json:"unit"` // what a row is
	Fields []npy.Field `json:"fields"`
	// A list may have a second array with any number of rows for each of its own, in the file with this ending.
	PartsEnding string      `json:"parts_ending,omitempty"`
	PartFields  []npy.Field `json:"part_fields,omitempty"`
}

// Description is the JSON beside a list.
type Description struct {
	sidecar.Header
	*frame.Shape
	Settings  any              `json:"settings,omitempty"`
	Summary   any              `json:"summary,omitempty"`
	CutShort  *output.CutShort `json:"cut_short,omitempty"`
	PartsSeal *output.Seal     `json:"parts_seal,omitempty"`
}

// Table is one array.
type Table struct {
	Rows   int64
	file   *output.File
	fields []npy.Field
	held   []byte
}

// Add appends a row of 64-bit words.
func (t *Table) Add(words ...uint64) {
	for _, word := range words {
		t.held = binary.LittleEndian.AppendUint64(t.held, word)
	}
	t.Rows++
}

// RowBytes returns the size of a row.
func (t *Table) RowBytes() (bytes int) {
	for _, field := range t.fields {
		bytes += field.Type.Size()
	}
	return bytes
}

// Writer writes a list.
type Writer struct {
	Main, Parts Table

	list    List
	sidecar *output.File
	journal *output.Journal
}

// Create starts the files of a list. Defer Close.
func Create(path string, list List, p output.Policy) (_ *Writer, err error) {
	w := &Writer{list: list, Main: Table{fields: list.Fields}, Parts: Table{fields: list.PartFields}}
	if w.Main.file, err = p.Create(path); err == nil {
		w.sidecar, err = w.Main.file.Sidecar()
	}
	if err == nil && list.PartsEnding != "" {
		w.Parts.file, err = w.Main.file.Beside(list.PartsEnding)
	}
	for _, t := range w.tables() {
		if err == nil {
			_, err = t.file.Write(npy.RecordHeader(t.fields, 0))
		}
	}
	if err != nil {
		_ = w.Close()
		return nil, err
	}
	w.journal = w.Main.file.Journal()
	return w, nil
}

func (w *Writer) tables() []*Table {
	if w.list.PartsEnding == "" {
		return []*Table{&w.Main}
	}
	return []*Table{&w.Parts, &w.Main}
}

// Journal returns nil unless the list is of a kept group.
func (w *Writer) Journal() *output.Journal { return w.journal }

// start is what a journal needs to finish a list.
type start struct {
	List
	Shape    *frame.Shape    `json:"shape,omitempty"`
	Settings json.RawMessage `json:"settings,omitempty"`
}

// Begin gives what is known before the first row, for the case that the list is never committed.
func (w *Writer) Begin(shape *frame.Shape, settings any) {
	if w.journal == nil {
		return
	}
	text, err := json.Marshal(settings)
	w.journal.Fail(err)
	var files []*output.File
	for _, t := range w.tables() {
		files = append(files, t.file)
	}
	w.journal.Begin(output.Contents{Holds: Holds, Unit: w.list.Unit, Start: start{w.list, shape, text}, Finish: Finish, Files: files})
	w.sidecar.Reserve(int64(output.SidecarRoom + 4*len(text)))
}

// Write has add append the rows of each of some frames. The first so many frames have rowsOf rows in the main array.
func (w *Writer) Write(frames int, rowsOf func(frames int) int64, add func(frame int)) error {
	if w.journal == nil {
		for i := range frames {
			add(i)
		}
		return w.flush(1 << 20)
	}
	var ends [][2]int64
	w.journal.Add(output.Batch{Frames: frames, Units: rowsOf, Mark: func(frames int) any { return ends[frames-1] }, Write: func(frame int) error {
		add(frame)
		ends = append(ends, [2]int64{w.Main.Rows, w.Parts.Rows})
		return w.flush(1)
	}})
	return nil
}

// flush writes each array that holds back at least so many bytes.
func (w *Writer) flush(least int) error {
	for _, t := range w.tables() {
		if len(t.held) >= least {
			if _, err := t.file.Write(t.held); err != nil {
				return err
			}
			t.held = t.held[:0]
		}
	}
	return nil
}

// Commit completes the files, and gives them their names.
func (w *Writer) Commit(d Description) error {
	return w.journal.Attempt(func() error {
		if err := w.flush(1); err != nil {
			return err
		}
		files, err := w.finish(d)
		if err != nil {
			return err
		}
		return output.Commit(files...)
	})
}

func (w *Writer) finish(d Description) (files []*output.File, err error) {
	for _, t := range w.tables() {
		header := npy.RecordHeader(t.fields, t.Rows)
		if _, err := t.file.WriteAt(header, 0); err != nil {
			return nil, err
		}
		if err := t.file.Truncate(int64(len(header)) + t.Rows*int64(t.RowBytes())); err != nil {
			return nil, err
		}
		files = append(files, t.file)
	}
	if d.Header = sidecar.HeaderOf(w.list.Kind); w.Parts.file != nil {
		seal, err := w.Parts.file.Seal(false)
		if d.PartsSeal = &seal; err != nil {
			return nil, err
		}
	}
	return slices.Insert(files, len(files)-1, w.sidecar), sidecar.Write(w.sidecar, d, w.Main.file)
}

// Close discards the files unless they were committed.
func (w *Writer) Close() error {
	w.Main.file.Discard()
	w.Parts.file.Discard()
	w.sidecar.Discard()
	return nil
}

// Verify refuses a file whose JSON was written with other contents or, if it is of a list, with other parts.
func Verify(path, parts string) error {
	name, text, err := sidecar.ReadSealed(path, sidecar.Whole)
	var d Description
	if err != nil || json.Unmarshal(text, &d) != nil {
		return err
	}
	if err := sidecar.Verify(parts, name, d.PartsSeal, sidecar.Sample); !errors.Is(err, fs.ErrNotExist) { // a list is of use without them
		return err
	}
	return nil
}

// Finish is the output.Finisher of lists.
func Finish(u *output.Unfinished) (_ []*output.File, _ int64, err error) {
	var s start
	var whole [2]int64
	if err := errors.Join(json.Unmarshal(u.Start, &s), json.Unmarshal(u.Marks[len(u.Marks)-1], &whole)); err != nil {
		return nil, 0, err
	}
	w := &Writer{list: s.List, Main: Table{Rows: whole[0], fields: s.Fields}, Parts: Table{Rows: whole[1], fields: s.PartFields}}
	unknown := func(f npy.Field) bool { return f.Type.Size() == 0 }
	if !sidecar.IsKind(s.Kind) || min(whole[0], whole[1]) < 0 || slices.ContainsFunc(slices.Concat(s.Fields, s.PartFields), unknown) {
		return nil, 0, fmt.Errorf("%w: it describes no list", frame.ErrCorrupt)
	}
	if w.Main.file, err = u.Main(); err == nil {
		w.sidecar, err = u.Sidecar()
	}
	if err == nil && s.PartsEnding != "" {
		w.Parts.file, err = u.Open(s.PartsEnding)
	}
	if err != nil {
		return nil, 0, err
	}
	files, err := w.finish(Description{Shape: s.Shape, Settings: s.Settings, CutShort: u.CutShort(whole[0])})
	return files, whole[0], err
}
