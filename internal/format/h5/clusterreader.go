package h5

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
	"github.com/sluice-xray/sluice/internal/format/records"
)

const (
	// pieceFrames is how many entries of the table of frames are fetched at once.
	pieceFrames = 4096
	// pieceClusters is how many clusters are fetched from the columns at once.
	pieceClusters = 16384
	// maxFrameClusters is the most that a frame's header in a cluster.Batch can count.
	maxFrameClusters = math.MaxInt32
)

// HoldsClusters reports whether a file holds clusters rather than frames.
func HoldsClusters(path string) (bool, error) {
	file, err := hdf5.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	return holdsClusters(file)
}

func holdsClusters(file *hdf5.File) (bool, error) {
	if format, err := textAttribute(file, "/", formatAttribute); format != "" || err != nil {
		return format == clustersFormat, err
	}
	for _, name := range []string{listFrames, clusterX, clusterY} {
		if dims, err := file.Dims(name); len(dims) != 1 {
			return false, err
		}
	}
	// A scan may hold the positions x and y of whole frames.
	const largestCluster = 15
	dims, err := file.Dims(clusterData)
	return len(dims) > 0 && (len(dims) != 3 || dims[1] == dims[2] && dims[1] <= largestCluster), err
}

// clusterReader reads the columns of a file of clusters.
type clusterReader struct {
	records.File
	path         string
	frames, x, y *column
	data         *hdf5.Dataset

	// The clusters [start, end) are in the cells of x and y, and in values.
	start, end int
	values     []byte
}

// OpenClusters opens a file of clusters. Without a table of frames, each run of
// equal values in its frame column is a frame.
func OpenClusters(path string) (*records.File, error) {
	file, err := hdf5.Open(path)
	if err != nil {
		return nil, err
	}
	r := &clusterReader{path: path}
	r.ReadFrame, r.Close = r.readFrame, file.Close
	for _, step := range []func(*hdf5.File) error{r.openColumns, r.index, r.describe} {
		if err := step(file); err != nil {
			file.Close()
			return nil, err
		}
	}
	return &r.File, nil
}

func (r *clusterReader) openColumns(file *hdf5.File) (err error) {
	if _, err := isOwn(file, clustersFormat); err != nil {
		return err
	}
	if r.data, err = file.Dataset(clusterData); err != nil {
		return err
	}
	dims := r.data.Dims
	if len(dims) != 3 || dims[1] != dims[2] {
		return fmt.Errorf("%s: %s has the shape %v, and clusters need (clusters, size, size)", r.path, clusterData, dims)
	}
	r.Layout = cluster.Layout{Size: dims[1], Type: r.data.Type}
	if err := r.Layout.Check(); err != nil {
		return fmt.Errorf("%s: %s: %w", r.path, clusterData, err)
	}
	c := columns{file: file}
	r.frames, r.x, r.y = c.open(listFrames, dims[0]), c.open(clusterX, dims[0]), c.open(clusterY, dims[0])
	return c.checkWritten(r.data)
}

func (r *clusterReader) index(file *hdf5.File) error {
	kind, err := file.Kind(tableNumbers)
	switch {
	case kind != hdf5.IsMissing:
		err = r.readTable(file)
	case err == nil:
		err = r.Index.AddRows(int64(r.data.Dims[0]), r.frames.readInto)
	}
	if err != nil {
		return err
	}
	for position := range r.Index.Len() {
		if r.Index.Count(position) > maxFrameClusters {
			return fmt.Errorf("%s: frame %d is past the limit of %d clusters", r.path, position, maxFrameClusters)
		}
	}
	return nil
}

func (r *clusterReader) readTable(file *hdf5.File) error {
	c := columns{file: file}
	numbers := c.open(tableNumbers, -1)
	if c.err != nil {
		return c.err
	}
	frames, clusters := numbers.Dims[0], int64(r.data.Dims[0])
	counts := c.open(tableCounts, frames)
	if err := c.checkWritten(); err != nil {
		return err
	}
	mismatch := corrupt(r.path, "%s does not add up to the %s; if the columns were edited, delete %s",
		tableCounts, words.Count(clusters, "cluster"), tableGroup)
	for first := 0; first < frames; first += pieceFrames {
		if err := loadAll(first, min(pieceFrames, frames-first), numbers, counts); err != nil {
			return err
		}
		for i, count := range counts.cells {
			if count > uint64(clusters-r.Index.Rows()) {
				return mismatch
			}
			r.Index.Add(numbers.cells[i], int64(count))
		}
	}
	if r.Index.Rows() != clusters {
		return mismatch
	}
	return nil
}

// descriptionOf returns what was given to ListWriter.Finish, or nothing.
func descriptionOf(file *hdf5.File) (string, error) {
	value, err := file.Value(description)
	text, _ := value.(string)
	return text, err
}

func (r *clusterReader) describe(file *hdf5.File) error {
	text, err := descriptionOf(file)
	if err == nil {
		r.Meta, err = records.ParseMeta(r.path, []byte(text))
	}
	return err
}

func (r *clusterReader) readFrame(position int, into []byte) error {
	recordBytes, valueBytes := r.Layout.RecordBytes(), valueBytes(r.Layout)
	clear(into) // float64 records have padding
	for at := int(r.Index.Start(position)); len(into) > 0; at, into = at+1, into[recordBytes:] {
		if at < r.start || at >= r.end {
			if err := r.loadPiece(at); err != nil {
				return err
			}
		}
		i := at - r.start
		binary.LittleEndian.PutUint16(into, uint16(r.x.cells[i]))
		binary.LittleEndian.PutUint16(into[2:], uint16(r.y.cells[i]))
		copy(into[recordBytes-valueBytes:recordBytes], r.values[i*valueBytes:])
	}
	return nil
}

func (r *clusterReader) loadPiece(start int) error {
	n := min(pieceClusters, r.data.Dims[0]-start)
	r.start, r.end = start, start
	if err := loadAll(start, n, r.x, r.y); err != nil {
		return err
	}
	if largest := max(slices.Max(r.x.cells), slices.Max(r.y.cells)); largest > math.MaxUint16 {
		return fmt.Errorf("%s: the coordinate %d is past the limit of %d", r.path, largest, math.MaxUint16)
	}
	size := n * valueBytes(r.Layout)
	r.values = slices.Grow(r.values[:0], size)[:size]
	if err := r.data.Read(start, r.values, r.Layout.Type); err != nil {
		return err
	}
	r.end = start + n
	return nil
}
