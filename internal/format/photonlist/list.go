package photonlist

import (
	"fmt"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/records"
	"github.com/sluice-xray/sluice/internal/format/series"
	"github.com/sluice-xray/sluice/photon"
)

// Table has a row for each photon, and so no empty frames.
type Table interface {
	Rows() int64
	// ReadNumbers fills in the frame numbers of the rows from first on.
	ReadNumbers(first int64, into []uint64) error
	// ReadPhotons fills in all else of the rows from first on.
	ReadPhotons(first int64, into []photon.Photon) error
	Close() error
}

// List is a table as a photon.Source. It does not check the photons.
type List struct {
	Index    records.Index
	Meta     Meta // what is known to be true of the rows
	Warnings []error

	name  string
	table Table
}

// New indexes a table, taking its empty frames from meta, which may be nil.
// The List owns the table; an error closes it.
func New(name string, table Table, meta *Meta) (*List, error) {
	l := &List{name: name, table: table}
	if err := l.Index.AddRows(table.Rows(), table.ReadNumbers); err != nil {
		_ = table.Close()
		return nil, err
	}
	if meta != nil {
		l.Meta = *meta
	}
	if l.Meta.Runs != nil {
		if full, fits := l.Index.WithRuns(meta.tally().Runs); fits {
			l.Index = full
			return l, nil
		}
		// A user has filtered or sorted the rows, which changes neither the sensor nor the unit.
		l.Meta = Meta{Rows: meta.Rows, Cols: meta.Cols, Unit: meta.Unit}
		l.Warnings = append(l.Warnings, fmt.Errorf("%s: its metadata describes other rows (%s), so only the sensor and the unit are taken from it, and frames without photons are unknown",
			name, words.Count(meta.Photons, "photon")))
	}
	l.Meta.EmptyFramesUnknown = true
	l.Warnings = append(l.Warnings, l.Index.Scattered(name)...)
	return l, nil
}

// Opener opens the table in a file, and returns its metadata, which may be nil.
type Opener func(path string) (Table, *Meta, error)

// Open opens a file. When too many are open, it is closed, and a later read opens it again.
func Open(path string, open Opener) (*List, error) {
	var meta *Meta
	t := &onDemand{rows: -1}
	t.Single = series.NewSingle(path, func(found string) (Table, error) {
		table, described, err := open(found)
		switch {
		case err != nil:
			return nil, err
		case t.rows < 0:
			t.rows, meta = table.Rows(), described
		case t.rows != table.Rows():
			_ = table.Close()
			return nil, fmt.Errorf("%s: it has been rewritten since it was opened", path)
		}
		return table, nil
	})
	if err := t.Use(func(Table) error { return nil }); err != nil {
		return nil, err
	}
	return New(path, t, meta)
}

type onDemand struct {
	*series.Single[Table]
	rows int64
}

func (t *onDemand) Rows() int64 { return t.rows }

func (t *onDemand) ReadNumbers(first int64, into []uint64) error {
	return t.Use(func(table Table) error { return table.ReadNumbers(first, into) })
}

func (t *onDemand) ReadPhotons(first int64, into []photon.Photon) error {
	return t.Use(func(table Table) error { return table.ReadPhotons(first, into) })
}

// Name returns what messages call the list.
func (l *List) Name() string { return l.name }

// Len returns the number of frames.
func (l *List) Len() int { return l.Index.Len() }

// Read implements photon.Source.
func (l *List) Read(first, end int, into *photon.Batch) error {
	const enough, mostInAFrame = 1 << 14, 1 << 28 // the latter take 10 GB
	into.Reset()
	if first < 0 || first >= end || end > l.Len() {
		return fmt.Errorf("%s: frames %d:%d are outside its %s", l.name, first, end, words.Count(l.Len(), "frame"))
	}
	for position := first; position < end && max(into.Len(), len(into.Photons())) < enough; position++ {
		number, count := l.Index.Numbers[position], l.Index.Count(position)
		if count > mostInAFrame {
			return fmt.Errorf("%s: the %d photons of frame %d are past the limit of %d in one frame", l.name, count, number, mostInAFrame)
		}
		into.Add(number, count)
	}
	if len(into.Photons()) == 0 {
		return nil
	}
	return l.table.ReadPhotons(l.Index.Start(first), into.Photons())
}

// Close releases the table.
func (l *List) Close() error { return l.table.Close() }
