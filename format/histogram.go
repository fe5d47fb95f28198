package format

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/pedestal"
)

// histogramSidecar is the JSON beside a histogram's .npy.
type histogramSidecar struct {
	sidecar.Header
	hist.Description
	hist.Peaks
	Edges       []float64             `json:"edges"`
	Measured    *hist.Spectra         `json:"measured_spectra,omitzero"`
	Settings    any                   `json:"settings,omitempty"`
	Corrections *pedestal.Corrections `json:"corrections,omitempty"`
}

// HistogramWriter writes a .npy of counts, and finds their peaks.
type HistogramWriter struct {
	files
	layout  hist.Description
	missing int              // bytes
	finder  *hist.PeakFinder // nil until the header is written

	peaks       hist.Peaks
	corrections *pedestal.Corrections
}

// CreateHistogram starts a histogram's file, of uint32 with the shape (rows, columns, bins) unless Begin says otherwise. Defer Close.
func CreateHistogram(path string, shape frame.Shape, bins int, o CreateOptions) (*HistogramWriter, error) {
	created, err := createArray(path, "a histogram", o)
	if err != nil {
		return nil, err
	}
	return &HistogramWriter{files: created, layout: hist.Description{Shape: shape, Axis: hist.Axis{Bins: bins}}}, nil
}

// Begin gives the file the Dims, the type and the regions of a histogram, before its first counts.
func (w *HistogramWriter) Begin(d hist.Description) error {
	if w.finder != nil {
		return fmt.Errorf("cannot write %s: its counts have begun already", w.main.Path())
	}
	w.layout, w.missing, w.finder = d, d.CountBytes(), hist.NewPeakFinder(d)
	_, err := w.main.Write(npy.Header(d.CountType(), d.Dims()))
	return err
}

// Write appends counts of uint32.
func (w *HistogramWriter) Write(counts []uint32) error {
	return w.WriteBytes(unsafeslice.Bytes(counts))
}

// WriteBytes appends counts of the file's type.
func (w *HistogramWriter) WriteBytes(counts []byte) error {
	if w.finder == nil {
		if err := w.Begin(w.layout); err != nil {
			return err
		}
	}
	w.missing -= len(counts)
	var adding parallel.Group
	defer adding.Wait()
	adding.Go(func() { w.finder.Add(counts) })
	_, err := w.main.Write(counts)
	return err
}

// SetCorrections stores what the pedestal corrected, which may be nil, with the histogram.
func (w *HistogramWriter) SetCorrections(c *pedestal.Corrections) { w.corrections = c }

// Commit completes the file and gives it its name. Settings is any value that
// marshals to JSON, or nil.
func (w *HistogramWriter) Commit(d hist.Description, settings any) error {
	if err := w.WriteBytes(nil); err != nil {
		return err
	}
	if own := w.layout; d.Shape != own.Shape || d.Bins != own.Bins {
		return fmt.Errorf("cannot write %s: it was created for %v pixels by %s, not %v by %d", w.main.Path(), own.Shape, words.Count(own.Bins, "bin"), d.Shape, d.Bins)
	} else if !slices.Equal(d.Dims(), own.Dims()) || d.Wide != own.Wide || len(d.Regions) != len(own.Regions) {
		return fmt.Errorf("cannot write %s: it was begun for other groups or regions, or another type of counts", w.main.Path())
	}
	if w.missing != 0 {
		return fmt.Errorf("cannot write %s: its shape needs %s", w.main.Path(), words.Count(w.missing/d.CountType().Size(), "more count"))
	}
	edges := make([]float64, d.Bins+1)
	for bin := range edges {
		edges[bin] = d.Edge(bin)
	}
	header := sidecar.HeaderOf(string(Histogram))
	if !d.IsGrouped() && d.Regions == nil && !d.Wide && !d.GainApplied {
		header.Version = 1 // which every release reads
	}
	w.peaks = w.finder.Find(d)
	return w.commit(histogramSidecar{header, d, w.peaks, edges, d.Measured, settings, w.corrections})
}

// CommitWhole writes all of a histogram, and commits it.
func (w *HistogramWriter) CommitWhole(ctx context.Context, h *hist.Histogram, settings any) error {
	const pieceBytes = 4 << 20
	if err := w.Begin(h.Description); err != nil {
		return err
	}
	for piece := range slices.Chunk(h.Bytes(), pieceBytes) {
		if err := cmp.Or(context.Cause(ctx), w.WriteBytes(piece)); err != nil {
			return err
		}
	}
	return w.Commit(h.Description, settings)
}

// Peaks returns those that Commit has found.
func (w *HistogramWriter) Peaks() hist.Peaks { return w.peaks }

// DescribeHistogram reads the JSON beside a histogram, and checks that it was written with those counts.
func DescribeHistogram(path string) (hist.Description, error) {
	if _, err := os.Stat(path); err != nil {
		return hist.Description{}, err
	}
	var s histogramSidecar
	name, found, err := sidecar.Load(path, string(Histogram), sidecar.Whole, &s)
	if err != nil {
		return hist.Description{}, err
	}
	if !found {
		return hist.Description{}, fmt.Errorf("%s is not a histogram that Sluice wrote, or was copied without %s", path, output.Sidecar(path))
	}
	s.Description.Measured = s.Measured
	if err := s.CheckLayout(); err != nil {
		return hist.Description{}, fmt.Errorf("%s: %w: %w", name, frame.ErrCorrupt, err)
	}
	return s.Description, nil
}

// ReadHistogram reads a histogram that CreateHistogram wrote, and refuses one whose Counts are not (rows, columns, bins) of uint32.
func ReadHistogram(path string) (*hist.Histogram, error) {
	d, err := DescribeHistogram(path)
	switch {
	case err != nil:
		return nil, err
	case d.IsGrouped():
		return nil, fmt.Errorf("%s has spectra for each of %s, and here only one for each pixel will do", path, words.CountOf(len(d.Groups), "group"))
	case d.Wide:
		return nil, fmt.Errorf("%s has the 64-bit spectra of a whole sensor or of regions, and here only one for each pixel will do", path)
	}
	return readCounts(path, d)
}

// ReadAnyHistogram is ReadHistogram for a caller that heeds groups and Wide counts.
func ReadAnyHistogram(path string) (*hist.Histogram, error) {
	d, err := DescribeHistogram(path)
	if err != nil {
		return nil, err
	}
	return readCounts(path, d)
}

func readCounts(path string, d hist.Description) (*hist.Histogram, error) {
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
	if !slices.Equal(array.Shape, d.Dims()) || array.Type != d.CountType() {
		return nil, fmt.Errorf("%s holds %v of %s, but %s describes %v of %s", path, array.Shape, array.Type, output.Sidecar(path), d.Dims(), d.CountType())
	}
	return hist.FromBytes(d, array.Data), nil
}
