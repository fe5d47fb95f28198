package format

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/records"
)

// Description says where a file's clusters came from. Any field may be zero.
type Description struct {
	Shape frame.Shape // of the frames
	// Settings and Summary are any values that marshal to JSON. Read from a
	// file, they are json.RawMessage.
	Settings, Summary any
}

// clusterEncoder writes one format.
type clusterEncoder interface {
	cluster.Sink
	// Finish completes the file with the frames described, which may be only the first
	// that it holds. A format without a sidecar stores the metadata, which is their JSON.
	Finish(m *records.Meta, metadata []byte) error
}

// ClusterWriter is a cluster.Sink that writes a file.
type ClusterWriter struct {
	files
	encoder clusterEncoder
	meta    records.Meta
	kept    keptClusters
	err     error // a failed Write leaves a file that must not be committed
}

// CreateClusters starts a .clust, .parquet, .npy or HDF5 file. Defer Close.
func CreateClusters(path string, layout cluster.Layout, o CreateOptions) (*ClusterWriter, error) {
	if err := layout.Check(); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, err)
	}
	format, err := outputFormat(path, "a file of clusters", func(f fileFormat) bool { return f.createClusters != nil })
	if err != nil {
		return nil, err
	}
	f, encoder, err := startEncoder(path, format.sidecar, o, format.createClusters, layout)
	if err != nil {
		return nil, err
	}
	return &ClusterWriter{files: f, encoder: encoder, meta: records.NewMeta(layout)}, nil
}

// Write appends the frames of a batch.
func (w *ClusterWriter) Write(b *cluster.Batch) error {
	switch {
	case w.err != nil || b.Len() == 0:
	case b.Layout() != w.meta.Layout:
		w.err = fmt.Errorf("cannot write %s: it holds clusters of %v, not %v", w.main.Path(), w.meta.Layout, b.Layout())
	case w.main.Journal() != nil:
		w.keep(b)
	default:
		w.meta.Add(b)
		w.err = w.encoder.Write(b)
	}
	return w.err
}

// Warnings says what the format could not hold of the frames written so far.
func (w *ClusterWriter) Warnings() []error {
	path := w.main.Path()
	for _, run := range w.meta.Runs {
		if formatOf(path).name == formatClust && (run.First > math.MaxInt32 || run.First+uint64(run.Frames-1) > math.MaxInt32) {
			return []error{fmt.Errorf("%s: the format cuts frame numbers to 32 signed bits, so other programs misread them from frame %d on; %s keeps the true numbers",
				path, max(run.First, math.MaxInt32+1), output.Sidecar(path))}
		}
	}
	return nil
}

// Commit completes the file and gives it its name.
func (w *ClusterWriter) Commit(d Description) error {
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

func (w *ClusterWriter) finish(d Description) ([]*output.File, error) {
	metadata, err := w.metadata(d)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", w.main.Path(), err)
	}
	w.main.ReleaseEnd()
	if err := w.encoder.Finish(&w.meta, metadata); err != nil {
		return nil, err
	}
	return w.describe(json.RawMessage(metadata))
}

func (w *ClusterWriter) metadata(d Description) (text []byte, err error) {
	w.meta.Rows, w.meta.Cols = d.Shape.Rows, d.Shape.Cols
	if d.Settings != nil {
		w.meta.Settings, err = json.Marshal(d.Settings)
	}
	if d.Summary != nil && err == nil {
		w.meta.Summary, err = json.Marshal(d.Summary)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(w.meta)
}
