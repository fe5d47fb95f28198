package h5

import (
	"encoding/binary"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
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

// ClusterWriter writes clusters as columns, with a table of the frames.
type ClusterWriter struct {
	file                                *hdf5.Writer
	layout                              cluster.Layout
	frames, x, y, data, numbers, counts *hdf5.Array

	// One frame's columns.
	frameCells     []uint64
	xCells, yCells []uint16
	dataCells      []byte
}

// CreateClusters starts a file for clusters of a layout that the caller has checked.
func CreateClusters(path string, layout cluster.Layout) (*ClusterWriter, error) {
	file, err := create(path, clustersFormat)
	if err != nil {
		return nil, err
	}
	file.Group(tableGroup)
	w := &ClusterWriter{
		file:    file,
		layout:  layout,
		frames:  file.Array(clusterFrames, frame.Uint64, valueChunkBytes),
		x:       file.Array(clusterX, frame.Uint16, valueChunkBytes/4),
		y:       file.Array(clusterY, frame.Uint16, valueChunkBytes/4),
		data:    file.Array(clusterData, layout.Type, valueChunkBytes, layout.Size, layout.Size),
		numbers: file.Array(tableNumbers, frame.Uint64, tableChunkBytes),
		counts:  file.Array(tableCounts, frame.Uint32, tableChunkBytes),
	}
	if err := file.Err(); err != nil {
		file.Close()
		return nil, err
	}
	return w, nil
}

// Write appends the frames of a batch, which must have the file's layout.
func (w *ClusterWriter) Write(batch *cluster.Batch) error {
	recordBytes, valueBytes := w.layout.RecordBytes(), valueBytes(w.layout)
	// Going frame by frame makes the file's bytes independent of the batch size.
	for i := range batch.Len() {
		f := batch.Frame(i)
		w.frameCells, w.xCells, w.yCells, w.dataCells = w.frameCells[:0], w.xCells[:0], w.yCells[:0], w.dataCells[:0]
		for records := f.Records; len(records) > 0; records = records[recordBytes:] {
			w.frameCells = append(w.frameCells, f.Number)
			w.xCells = append(w.xCells, binary.LittleEndian.Uint16(records))
			w.yCells = append(w.yCells, binary.LittleEndian.Uint16(records[2:]))
			w.dataCells = append(w.dataCells, records[recordBytes-valueBytes:recordBytes]...)
		}
		appendAll(w.frames, w.frameCells...)
		appendAll(w.x, w.xCells...)
		appendAll(w.y, w.yCells...)
		w.data.Append(w.dataCells)
		appendAll(w.numbers, f.Number)
		appendAll(w.counts, uint32(len(w.xCells)))
	}
	return w.file.Err()
}

// valueBytes returns the size of a cluster's values, which end its record.
func valueBytes(layout cluster.Layout) int { return layout.Size * layout.Size * layout.Type.Size() }

// Finish stores the description, if there is one, and completes and closes the file.
func (w *ClusterWriter) Finish(descriptionJSON []byte) error {
	if len(descriptionJSON) > 0 {
		w.file.Value(description, string(descriptionJSON))
	}
	return w.file.Finish()
}

// Close abandons the file, unless Finish has been called. It may be called again.
func (w *ClusterWriter) Close() { w.file.Close() }
