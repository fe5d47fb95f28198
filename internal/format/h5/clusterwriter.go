package h5

import (
	"bufio"
	"encoding/binary"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/format/hdf5/compose"
	"github.com/sluice-xray/sluice/internal/format/records"
)

// The layout of a file of clusters.
const (
	clusterFrames = "/frame"
	clusterX      = "/x"
	clusterY      = "/y"
	clusterData   = "/data"
	tableGroup    = "/frames"
	tableNumbers  = "/frames/number"
	tableCounts   = "/frames/count"
	description   = "/description"
)

// stripeRows is the clusters in a chunk: enough to stream, and few enough for short runs. The file is a
// row of stripes with a chunk of each column, so the place of a cluster follows from its count alone.
const stripeRows = 8192

// ClusterWriter writes clusters as columns, with a table of the frames.
type ClusterWriter struct {
	file    compose.Target
	layout  cluster.Layout
	index   records.Index
	columns [4][]byte // the open stripe's rows that are not in the file yet
	flushed int64     // the rows that are
}

// CreateClusters starts a file for clusters of a layout that the caller has checked.
func CreateClusters(file compose.Target, layout cluster.Layout) (*ClusterWriter, error) {
	return &ClusterWriter{file: file, layout: layout}, compose.Start(file)
}

// valueBytes returns the size of a cluster's values, which end its record.
func valueBytes(layout cluster.Layout) int { return layout.Size * layout.Size * layout.Type.Size() }

// at returns the offset of a row in a column. Column 4 is the end of the stripe.
func (w *ClusterWriter) at(column int, row int64) int64 {
	before := [...]int64{0, 8, 10, 12, 12 + int64(valueBytes(w.layout))}
	at := compose.Head + (row/stripeRows*before[4]+before[column])*stripeRows
	if column < len(w.columns) {
		at += row % stripeRows * (before[column+1] - before[column])
	}
	return at
}

// Write appends the frames of a batch, which must have the file's layout.
func (w *ClusterWriter) Write(batch *cluster.Batch) error {
	recordBytes, valueBytes, c := w.layout.RecordBytes(), valueBytes(w.layout), &w.columns
	for i := range batch.Len() {
		f, row := batch.Frame(i), w.index.Clusters()
		for records := f.Records; len(records) > 0; records = records[recordBytes:] {
			c[0] = binary.LittleEndian.AppendUint64(c[0], f.Number)
			c[1], c[2] = append(c[1], records[0], records[1]), append(c[2], records[2], records[3])
			c[3] = append(c[3], records[recordBytes-valueBytes:recordBytes]...)
			if row++; row%stripeRows == 0 {
				if err := w.Flush(); err != nil {
					return err
				}
			}
		}
		w.index.Add(f.Number, int64(f.Len()))
	}
	return nil
}

// Flush writes the clusters that are held back. It does not change the file's final bytes.
func (w *ClusterWriter) Flush() error {
	rows := len(w.columns[0]) / 8
	for column := 0; rows > 0 && column < len(w.columns); column++ {
		if _, err := w.file.WriteAt(w.columns[column], w.at(column, w.flushed)); err != nil {
			return err
		}
		w.columns[column] = w.columns[column][:0]
	}
	w.flushed += int64(rows)
	return nil
}

// Resume takes over frames whose clusters an earlier writer has flushed to the file.
func (w *ClusterWriter) Resume(frames records.Index) { w.index, w.flushed = frames, frames.Clusters() }

// EndBytes is the most that Finish writes after so many frames, with a description of so many bytes.
func (w *ClusterWriter) EndBytes(frames int64, jsonBytes int) int64 {
	const ofAStripe, ofTheRoots = 200, 32 << 10 // in the indexes of the chunks
	return compose.EndBytes(12*frames + ofAStripe*(w.flushed/stripeRows) + ofTheRoots + int64(jsonBytes))
}

// Finish completes the file with a description in JSON.
func (w *ClusterWriter) Finish(descriptionJSON []byte) error {
	if err := w.Flush(); err != nil {
		return err
	}
	f, rows, frames := newFile(clustersFormat), int(w.flushed), w.index.Len()
	column := func(name string, column int, t frame.Type, dims ...int) {
		f.Chunks(name, t, dims, stripeRows, func(chunk int) int64 { return w.at(column, int64(chunk)*stripeRows) })
	}
	column(clusterFrames, 0, frame.Uint64, rows)
	column(clusterX, 1, frame.Uint16, rows)
	column(clusterY, 2, frame.Uint16, rows)
	column(clusterData, 3, w.layout.Type, rows, w.layout.Size, w.layout.Size)
	f.Group(tableGroup)
	f.Array(tableNumbers, frame.Uint64, []int{frames}, func(out *bufio.Writer) { _, _ = out.Write(unsafeslice.Bytes(w.index.Numbers)) })
	f.Array(tableCounts, frame.Uint32, []int{frames}, func(out *bufio.Writer) {
		for position := range frames {
			_, _ = out.Write(binary.LittleEndian.AppendUint32(out.AvailableBuffer(), uint32(w.index.Count(position))))
		}
	})
	f.Value(description, string(descriptionJSON))
	return f.Finish(w.file, w.at(0, (w.flushed+stripeRows-1)/stripeRows*stripeRows))
}
