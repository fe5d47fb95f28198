package format

import (
	"fmt"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/pedestal"
)

var histogramHeader = sidecar.HeaderOf(string(Histogram))

// histogramSidecar is the JSON beside a histogram's .npy.
type histogramSidecar struct {
	sidecar.Header
	hist.Description
	Edges       []float64             `json:"edges"`
	Settings    any                   `json:"settings,omitempty"`
	Corrections *pedestal.Corrections `json:"corrections,omitempty"`
}

// HistogramWriter writes a uint32 .npy of shape (rows, columns, bins).
type HistogramWriter struct {
	files
	shape   frame.Shape
	bins    int
	missing int // counts

	corrections *pedestal.Corrections
}

// CreateHistogram starts a histogram's file. Defer Close.
func CreateHistogram(path string, shape frame.Shape, bins int, o CreateOptions) (*HistogramWriter, error) {
	created, err := createArray(path, "a histogram", o)
	if err != nil {
		return nil, err
	}
	if _, err := created.main.Write(npy.Header(frame.Uint32, []int{shape.Rows, shape.Cols, bins})); err != nil {
		created.Close()
		return nil, err
	}
	return &HistogramWriter{created, shape, bins, shape.Pixels() * bins, nil}, nil
}

// Write appends counts.
func (w *HistogramWriter) Write(counts []uint32) error {
	w.missing -= len(counts)
	_, err := w.main.Write(unsafeslice.Bytes(counts))
	return err
}

// SetCorrections stores what the pedestal corrected, which may be nil, with the histogram.
func (w *HistogramWriter) SetCorrections(c *pedestal.Corrections) { w.corrections = c }

// Commit completes the file and gives it its name. Settings is any value that
// marshals to JSON, or nil.
func (w *HistogramWriter) Commit(d hist.Description, settings any) error {
	if d.Shape != w.shape || d.Bins != w.bins {
		return fmt.Errorf("cannot write %s: it was created for %v pixels by %s, not %v by %d",
			w.main.Path(), w.shape, words.Count(w.bins, "bin"), d.Shape, d.Bins)
	}
	if w.missing != 0 {
		return fmt.Errorf("cannot write %s: its shape needs %s", w.main.Path(), words.Count(w.missing, "more count"))
	}
	edges := make([]float64, d.Bins+1)
	for bin := range edges {
		edges[bin] = d.Edge(bin)
	}
	return w.commit(histogramSidecar{histogramHeader, d, edges, settings, w.corrections})
}

// DescribeHistogram reads the JSON beside a histogram, and checks that it was written with those counts.
func DescribeHistogram(path string) (hist.Description, error) {
	if _, err := os.Stat(path); err != nil {
		return hist.Description{}, err
	}
	var s histogramSidecar
	name, found, err := sidecar.Load(path, histogramHeader.Kind, sidecar.Whole, &s)
	if err != nil {
		return hist.Description{}, err
	}
	if !found {
		return hist.Description{}, fmt.Errorf("%s is not a histogram that Sluice wrote, or was copied without %s", path, output.Sidecar(path))
	}
	if err := s.Axis.Check(); err != nil {
		return hist.Description{}, fmt.Errorf("%s: %w: %w", name, frame.ErrCorrupt, err)
	}
	return s.Description, nil
}

// ReadHistogram reads a histogram that CreateHistogram wrote.
func ReadHistogram(path string) (*hist.Histogram, error) {
	d, err := DescribeHistogram(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if err := hostmem.Check(path, int(file.Size())); err != nil {
		return nil, err
	}
	array, err := npy.ReadArray(path)
	if err != nil {
		return nil, err
	}
	if want := []int{d.Rows, d.Cols, d.Bins}; !slices.Equal(array.Shape, want) || array.Type != frame.Uint32 {
		return nil, fmt.Errorf("%s holds %v of %s, but %s describes %v of uint32", path, array.Shape, array.Type, output.Sidecar(path), want)
	}
	return &hist.Histogram{Description: d, Counts: unsafeslice.As[uint32](array.Data)}, nil
}
