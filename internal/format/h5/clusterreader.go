package h5

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
)

const (
	// pageFrames is how many entries of the table of frames are in memory at once.
	pageFrames = 4096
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
	for _, name := range []string{clusterFrames, clusterX, clusterY} {
		if dims, err := file.Dims(name); len(dims) != 1 {
			return false, err
		}
	}
	// A scan may hold the positions x and y of whole frames.
	const largestCluster = 15
	dims, err := file.Dims(clusterData)
	return len(dims) > 0 && (len(dims) != 3 || dims[1] == dims[2] && dims[1] <= largestCluster), err
}

// ClusterReader reads a file of clusters by frame. It is safe for concurrent use.
type ClusterReader struct {
	file               *hdf5.File
	layout             cluster.Layout
	description        []byte
	frames, x, y, data *hdf5.Dataset
	numbers, counts    *hdf5.Dataset // nil without a table of frames
	frameCount         int
	pageStarts         []int // the first cluster of each page

	mu    sync.Mutex
	page  page
	piece piece
	cells []uint64
}

// page is a run of at most pageFrames frames.
type page struct {
	index   int
	numbers []uint64
	starts  []int // each frame's first cluster, and then the end
}

// piece is a run of at most pieceClusters clusters.
type piece struct {
	start, end int
	x, y       []uint64
	data       []byte
}

// OpenClusters opens a file of clusters. Without a table of frames, each run of
// equal values in its frame column is a frame.
func OpenClusters(path string) (*ClusterReader, error) {
	file, err := hdf5.Open(path)
	if err != nil {
		return nil, err
	}
	r := &ClusterReader{file: file}
	for _, step := range []func() error{r.openColumns, r.openTable, r.indexPages} {
		if err := step(); err != nil {
			file.Close()
			return nil, err
		}
	}
	return r, nil
}

func (r *ClusterReader) openColumns() (err error) {
	if _, err := isOwn(r.file, clustersFormat); err != nil {
		return err
	}
	if r.data, err = r.file.Dataset(clusterData); err != nil {
		return err
	}
	dims := r.data.Dims
	if len(dims) != 3 || dims[1] != dims[2] {
		return fmt.Errorf("%s: %s has the shape %v, and clusters need (clusters, size, size)", r.file.Path(), clusterData, dims)
	}
	r.layout = cluster.Layout{Size: dims[1], Type: r.data.Type}
	if err := r.layout.Check(); err != nil {
		return fmt.Errorf("%s: %s: %w", r.file.Path(), clusterData, err)
	}
	if r.frames, err = openColumn(r.file, clusterFrames, dims[0]); err != nil {
		return err
	}
	if r.x, err = openColumn(r.file, clusterX, dims[0]); err != nil {
		return err
	}
	if r.y, err = openColumn(r.file, clusterY, dims[0]); err != nil {
		return err
	}
	value, err := r.file.Value(description)
	if err != nil {
		return err
	}
	if text, ok := value.(string); ok {
		r.description = []byte(text)
	}
	return requireWritten(r.file, r.frames, r.x, r.y, r.data)
}

func (r *ClusterReader) openTable() error {
	kind, err := r.file.Kind(tableNumbers)
	if kind == hdf5.IsMissing {
		return err
	}
	if r.numbers, err = openColumn(r.file, tableNumbers, -1); err != nil {
		return err
	}
	if r.counts, err = openColumn(r.file, tableCounts, r.numbers.Dims[0]); err != nil {
		return err
	}
	return requireWritten(r.file, r.numbers, r.counts)
}

// indexPages goes once through all frames, to note where each page starts.
func (r *ClusterReader) indexPages() error {
	for start := 0; ; {
		r.pageStarts = append(r.pageStarts, start)
		if err := r.loadPage(len(r.pageStarts) - 1); err != nil {
			return err
		}
		frames := len(r.page.numbers)
		r.frameCount, start = r.frameCount+frames, r.page.starts[frames]
		if frames == pageFrames {
			continue
		}
		if start != r.data.Dims[0] {
			return r.tableMismatch()
		}
		return nil
	}
}

func (r *ClusterReader) tableMismatch() error {
	return corrupt(r.file.Path(), "%s does not add up to the %s; if the columns were edited, delete %s",
		tableCounts, words.Count(r.data.Dims[0], "cluster"), tableGroup)
}

func (r *ClusterReader) loadPage(index int) error {
	r.page = page{-1, r.page.numbers[:0], append(r.page.starts[:0], r.pageStarts[index])}
	var err error
	if r.numbers != nil {
		err = r.readTable(index * pageFrames)
	} else {
		err = r.scanFrameColumn()
	}
	if err == nil {
		r.page.index = index
	}
	return err
}

func (r *ClusterReader) readTable(first int) (err error) {
	p, n := &r.page, min(pageFrames, r.numbers.Dims[0]-first)
	if p.numbers, err = readColumn(r.file.Path(), r.numbers, first, n, p.numbers); err != nil {
		return err
	}
	if r.cells, err = readColumn(r.file.Path(), r.counts, first, n, r.cells); err != nil {
		return err
	}
	for i, count := range r.cells {
		if count > uint64(r.data.Dims[0]-p.starts[i]) {
			return r.tableMismatch()
		}
		p.starts = append(p.starts, p.starts[i]+int(count))
	}
	return nil
}

func (r *ClusterReader) scanFrameColumn() (err error) {
	p, total := &r.page, r.data.Dims[0]
	for at := p.starts[0]; at < total; {
		if r.cells, err = readColumn(r.file.Path(), r.frames, at, min(pieceClusters, total-at), r.cells); err != nil {
			return err
		}
		for _, number := range r.cells {
			if n := len(p.numbers); n == 0 || number != p.numbers[n-1] {
				if n == pageFrames {
					return nil
				}
				p.numbers, p.starts = append(p.numbers, number), append(p.starts, at)
			}
			at++
			p.starts[len(p.numbers)] = at
		}
	}
	return nil
}

// locate returns a frame's number and its clusters [start, end).
func (r *ClusterReader) locate(position int) (number uint64, start, end int, err error) {
	if position < 0 || position >= r.frameCount {
		return 0, 0, 0, fmt.Errorf("%s: frame %d is outside its %s", r.file.Path(), position, words.Count(r.frameCount, "frame"))
	}
	index, i := position/pageFrames, position%pageFrames
	if r.page.index != index {
		if err := r.loadPage(index); err != nil {
			return 0, 0, 0, err
		}
	}
	if i >= len(r.page.numbers) {
		return 0, 0, 0, fmt.Errorf("%s changed while it was being read", r.file.Path())
	}
	start, end = r.page.starts[i], r.page.starts[i+1]
	if end-start > maxFrameClusters {
		return 0, 0, 0, fmt.Errorf("%s: frame %d is past the limit of %d clusters", r.file.Path(), position, maxFrameClusters)
	}
	return r.page.numbers[i], start, end, nil
}

func (r *ClusterReader) loadPiece(start int) (err error) {
	p, n := &r.piece, min(pieceClusters, r.data.Dims[0]-start)
	p.start, p.end = start, start
	if p.x, err = readColumn(r.file.Path(), r.x, start, n, p.x); err != nil {
		return err
	}
	if p.y, err = readColumn(r.file.Path(), r.y, start, n, p.y); err != nil {
		return err
	}
	if largest := max(slices.Max(p.x), slices.Max(p.y)); largest > math.MaxUint16 {
		return fmt.Errorf("%s: the coordinate %d is past the limit of %d", r.file.Path(), largest, math.MaxUint16)
	}
	size := n * valueBytes(r.layout)
	p.data = slices.Grow(p.data[:0], size)[:size]
	if err := r.data.Read(start, p.data, r.layout.Type); err != nil {
		return err
	}
	p.end = start + n
	return nil
}

// Layout returns the layout of the clusters.
func (r *ClusterReader) Layout() cluster.Layout { return r.layout }

// Frames returns the number of frames.
func (r *ClusterReader) Frames() int { return r.frameCount }

// Description returns what was given to Finish, or nil.
func (r *ClusterReader) Description() []byte { return r.description }

// Count returns the number of clusters in the frame at a position.
func (r *ClusterReader) Count(position int) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, start, end, err := r.locate(position)
	return end - start, err
}

// Number returns the number of the frame at a position.
func (r *ClusterReader) Number(position int) (uint64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	number, _, _, err := r.locate(position)
	return number, err
}

// Read appends count frames, from position first on, to a batch of the file's layout.
func (r *ClusterReader) Read(first, count int, into *cluster.Batch) error {
	if into.Layout() != r.layout {
		return fmt.Errorf("%s: clusters of %v do not fit a batch of %v", r.file.Path(), r.layout, into.Layout())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	recordBytes, valueBytes, p := r.layout.RecordBytes(), valueBytes(r.layout), &r.piece
	for position := first; position < first+count; position++ {
		number, start, end, err := r.locate(position)
		if err != nil {
			return err
		}
		records := into.Add(number, end-start).Records
		clear(records) // float64 records have padding
		for at := start; at < end; at, records = at+1, records[recordBytes:] {
			if at < p.start || at >= p.end {
				if err := r.loadPiece(at); err != nil {
					return err
				}
			}
			i := at - p.start
			binary.LittleEndian.PutUint16(records, uint16(p.x[i]))
			binary.LittleEndian.PutUint16(records[2:], uint16(p.y[i]))
			copy(records[recordBytes-valueBytes:recordBytes], p.data[i*valueBytes:])
		}
	}
	return nil
}

// Close closes the file.
func (r *ClusterReader) Close() error { return r.file.Close() }
