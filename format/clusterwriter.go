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

// ClusterWriter is a cluster.Sink that writes a file.
type ClusterWriter struct {
	listWriter
	layout cluster.Layout
	frames []records.Frame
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
	w := &ClusterWriter{layout: layout}
	if err := w.create(path, format, clusterKind(format, layout), o); err != nil {
		return nil, err
	}
	return w, nil
}

func clusterKind(format fileFormat, layout cluster.Layout) listKind {
	return listKind{
		holds: Clusters, recordBytes: layout.RecordBytes(), finish: finishClusters,
		unit: "frame", units: func(frames records.Index) int64 { return int64(frames.Len()) },
		encoder: func(f *output.File) (listEncoder, error) { return format.createClusters(f, layout) },
		metadata: func(t records.Tally, d Description) (_ any, err error) {
			m := records.NewMeta(layout)
			m.SetFrames(t)
			m.Rows, m.Cols = d.Shape.Rows, d.Shape.Cols
			m.Settings, m.Summary, err = d.marshalled()
			return m, err
		},
	}
}

// Write appends the frames of a batch.
func (w *ClusterWriter) Write(b *cluster.Batch) error {
	if w.err == nil && b.Len() > 0 && b.Layout() != w.layout {
		w.err = fmt.Errorf("cannot write %s: it holds clusters of %v, not %v", w.main.Path(), w.layout, b.Layout())
	}
	w.frames = records.AppendClusters(w.frames[:0], b)
	if e, ok := w.encoder.(*clustEncoder); ok {
		return w.write(w.frames, func([]records.Frame) error { return e.writeBatch(b) })
	}
	return w.write(w.frames, w.encoder.Write)
}

// Warnings says what the format could not hold of the frames written so far.
func (w *ClusterWriter) Warnings() []error {
	path := w.main.Path()
	for _, run := range w.tally.Runs {
		if formatOf(path).name == formatClust && (run.First > math.MaxInt32 || run.First+uint64(run.Frames-1) > math.MaxInt32) {
			return []error{fmt.Errorf("%s: the format cuts frame numbers to 32 signed bits, so other programs misread them from frame %d on; %s keeps the true numbers",
				path, max(run.First, math.MaxInt32+1), output.Sidecar(path))}
		}
	}
	return nil
}

// Commit completes the file and gives it its name.
func (w *ClusterWriter) Commit(d Description) error { return w.complete(d) }

// partialSummary is as much of a finder's summary as a journal knows.
type partialSummary struct {
	Frames           int    `json:"frames"`
	Clusters         int64  `json:"clusters"`
	MissingFrames    uint64 `json:"missing_frames"`
	IncompleteFrames int    `json:"incomplete_frames"`
	LostPackets      int64  `json:"lost_packets"`

	CutShort *output.CutShort `json:"cut_short"`
}

// finishClusters is the output.Finisher of clusters.
func finishClusters(unfinished *output.Unfinished) ([]*output.File, int64, error) {
	format := formatOf(unfinished.Path())
	if format.createClusters == nil {
		return nil, 0, fmt.Errorf("%w: it describes no file of clusters", frame.ErrCorrupt)
	}
	var start records.Meta
	if err := json.Unmarshal(unfinished.Start, &start); err != nil {
		return nil, 0, err
	}
	if err := start.Check(); err != nil {
		return nil, 0, err
	}
	u, err := readMarks(unfinished, clusterKind(format, start.Layout), start.Size*start.Size*start.Type.Size())
	if err != nil {
		return nil, 0, err
	}
	return u.finish(func(frames records.Index) Description {
		d := describe(&start)
		d.Summary = u.summarize(frames)
		return d
	})
}

func (u *unfinishedList) summarize(frames records.Index) partialSummary {
	s := partialSummary{Frames: frames.Len(), Clusters: frames.Rows(), CutShort: u.CutShort(int64(frames.Len()))}
	for position, number := range frames.Numbers {
		if position > 0 && number > frames.Numbers[position-1] {
			s.MissingFrames += number - frames.Numbers[position-1] - 1
		}
	}
	for position, packets := range u.lost {
		if position < frames.Len() {
			s.IncompleteFrames, s.LostPackets = s.IncompleteFrames+1, s.LostPackets+int64(packets)
		}
	}
	return s
}
