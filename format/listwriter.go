package format

import (
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/records"
)

// Description says where a file's clusters, photons or events came from. Any field may be zero.
type Description struct {
	Shape frame.Shape // of the frames
	// Settings and Summary are any values that marshal to JSON. Read from a
	// file, they are json.RawMessage.
	Settings, Summary any
}

// storedDescription is the Description of what a file holds.
func storedDescription(rows, cols int, settings, summary json.RawMessage) Description {
	d := Description{Shape: frame.Shape{Rows: rows, Cols: cols}}
	if settings != nil {
		d.Settings = settings
	}
	if summary != nil {
		d.Summary = summary
	}
	return d
}

func (d Description) marshalled() (settings, summary json.RawMessage, err error) {
	if d.Settings != nil {
		settings, err = json.Marshal(d.Settings)
	}
	if d.Summary != nil && err == nil {
		summary, err = json.Marshal(d.Summary)
	}
	return settings, summary, err
}

// listEncoder writes clusters or photons in one format.
type listEncoder interface {
	Write([]records.Frame) error
	// Finish completes the file with the frames counted, which may be only the first
	// that it holds. A format without a sidecar stores the metadata, which is their JSON.
	Finish(t records.Tally, metadata []byte) error
}

// listKind is what tells a file of clusters from one of photons.
type listKind struct {
	holds       Kind
	recordBytes int
	unit        string // what its journal counts
	units       func(frames records.Index) int64
	encoder     func(*output.File) (listEncoder, error)
	metadata    func(records.Tally, Description) (any, error)
	finish      output.Finisher
}

// listWriter is what ClusterWriter and PhotonWriter share.
type listWriter struct {
	files
	kind    listKind
	encoder listEncoder
	tally   records.Tally
	kept    keptList
	err     error // a failed write leaves a file that must not be committed
}

func (w *listWriter) create(path string, format fileFormat, kind listKind, o CreateOptions) (err error) {
	w.kind = kind
	w.files, w.encoder, err = startEncoder(path, format.sidecar, o, func(f *output.File, kind listKind) (listEncoder, error) { return kind.encoder(f) }, kind)
	return err
}

func (w *listWriter) rows(f records.Frame) int { return len(f.Records) / w.kind.recordBytes }

// write appends frames. Unless the file has a journal, encode does the writing.
func (w *listWriter) write(frames []records.Frame, encode func([]records.Frame) error) error {
	switch {
	case w.err != nil || len(frames) == 0:
	case w.main.Journal() != nil:
		w.keep(frames)
	default:
		for _, f := range frames {
			w.tally.Add(f.Number, w.rows(f))
		}
		w.err = encode(frames)
	}
	return w.err
}

func (w *listWriter) complete(d Description) error {
	if w.err != nil {
		return w.err
	}
	w.err = fmt.Errorf("cannot write %s: it is closed", w.main.Path())
	return w.main.Journal().Attempt(func() error {
		files, err := w.finish(d)
		if err != nil {
			return err
		}
		return output.Commit(files...)
	})
}

func (w *listWriter) finish(d Description) ([]*output.File, error) {
	metadata, err := w.metadata(d)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", w.main.Path(), err)
	}
	w.main.ReleaseEnd()
	if err := w.encoder.Finish(w.tally, metadata); err != nil {
		return nil, err
	}
	return w.describe(json.RawMessage(metadata))
}

func (w *listWriter) metadata(d Description) ([]byte, error) {
	meta, err := w.kind.metadata(w.tally, d)
	if err != nil {
		return nil, err
	}
	return json.Marshal(meta)
}
