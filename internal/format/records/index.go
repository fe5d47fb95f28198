// Package records holds what the formats of clusters and photons share: the index
// of a file's frames, the metadata that Sluice stores with it, and tables with one
// row for each cluster or photon.
package records

import (
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// Index lists the frames of a file, in 16 bytes for each.
type Index struct {
	Numbers []uint64
	ends    []int64 // the rows up to the end of each frame
}

// Add appends a frame.
func (x *Index) Add(number uint64, rows int64) {
	x.Numbers, x.ends = append(x.Numbers, number), append(x.ends, x.Rows()+rows)
}

// Prefix returns the first so many frames, sharing their storage.
func (x *Index) Prefix(frames int) Index {
	return Index{x.Numbers[:frames:frames], x.ends[:frames:frames]}
}

// Len returns the number of frames.
func (x *Index) Len() int { return len(x.ends) }

// Rows returns the number of rows in all frames.
func (x *Index) Rows() int64 { return x.Start(x.Len()) }

// Start returns the number of rows before the frame at a position.
func (x *Index) Start(position int) int64 {
	if position == 0 {
		return 0
	}
	return x.ends[position-1]
}

// Count returns the number of rows in the frame at a position.
func (x *Index) Count(position int) int { return int(x.ends[position] - x.Start(position)) }

// File is an open cluster file of any format.
type File struct {
	Layout   cluster.Layout
	Index    Index
	Meta     *Meta // nil if the file has none that fits it
	Warnings []error
	// ReadFrame fills in the records of the frame at a position.
	ReadFrame func(position int, into []byte) error
	Close     func() error
}

// Table is a file with one row for each cluster, and so without empty frames.
type Table interface {
	Layout() cluster.Layout
	Rows() int64
	// ReadNumbers fills in the frame numbers of the rows from first on.
	ReadNumbers(first int64, into []uint64) error
	// ReadRecords fills in the records of the rows from first on.
	ReadRecords(first int64, into []byte) error
	Close() error
}

// FromTable indexes a table, taking its empty frames from meta, which may be
// nil. The File owns the table; an error closes it.
func FromTable(path string, table Table, meta *Meta) (*File, error) {
	f := &File{Layout: table.Layout(), Close: table.Close}
	f.ReadFrame = func(position int, into []byte) error { return table.ReadRecords(f.Index.Start(position), into) }
	if err := f.Index.AddRows(table.Rows(), table.ReadNumbers); err != nil {
		table.Close()
		return nil, err
	}
	if meta != nil {
		if full, fits := f.Index.WithRuns(meta.Runs); fits && meta.Layout == f.Layout {
			f.Index, f.Meta = full, meta
			return f, nil
		}
		f.Warnings = append(f.Warnings, fmt.Errorf(
			"%s: its metadata describes other clusters (%d of %v) and is ignored, so frames without clusters are unknown",
			path, meta.Clusters, meta.Layout))
	}
	f.Warnings = append(f.Warnings, f.Index.Scattered(path)...)
	return f, nil
}

// Scattered warns if the rows that AddRows has read are not sorted by frame.
func (x *Index) Scattered(path string) []error {
	distinct := len(slices.Compact(slices.Sorted(slices.Values(x.Numbers))))
	if distinct == x.Len() {
		return nil
	}
	return []error{fmt.Errorf("%s: the rows of a frame are not all together, so its %s %s read as %d frames; sort the rows by frame to join them",
		path, words.Count(distinct, "frame number"), words.Pick(distinct, "is", "are"), x.Len())}
}

// AddRows makes a frame of each stretch of rows with one frame number.
// readNumbers is as a Table's.
func (x *Index) AddRows(rows int64, readNumbers func(first int64, into []uint64) error) error {
	numbers := make([]uint64, min(rows, 1<<14))
	for first := int64(0); first < rows; first += int64(len(numbers)) {
		numbers = numbers[:min(int64(len(numbers)), rows-first)]
		if err := readNumbers(first, numbers); err != nil {
			return err
		}
		for _, number := range numbers {
			if last := x.Len() - 1; last >= 0 && x.Numbers[last] == number {
				x.ends[last]++
			} else {
				x.Add(number, 1)
			}
		}
	}
	return nil
}

// WithRuns deals the rows out to the frames of the runs, and reports whether
// each row found its frame.
func (x *Index) WithRuns(runs []Run) (Index, bool) {
	var full Index
	for _, run := range runs {
		if run.Rows > x.Rows()-full.Rows() {
			return Index{}, false
		}
		end := full.Rows() + run.Rows
		for i := range run.Frames {
			number, row, count := run.First+uint64(i), full.Rows(), int64(0)
			if at, _ := slices.BinarySearch(x.ends, row+1); row < end && x.Numbers[at] == number {
				count = min(x.ends[at], end) - row
			}
			full.Add(number, count)
		}
		if full.Rows() != end {
			return Index{}, false
		}
	}
	return full, full.Rows() == x.Rows()
}
