package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/peaks"
)

// histogram is an open file of spectra. It is read one row of pixels at a time, as if that were a frame.
type histogram struct {
	hist.Description
	path    string
	rows    frame.Source
	unit    string
	x       string // the label of the axis
	all     fitted
	regions []fitted // the first few
}

func (h *histogram) groups() int {
	if h.IsGrouped() {
		return len(h.Groups)
	}
	return 1
}

// fit finds the peaks as hist does. Those of overlapping photons come from the lone ones, of which the file may not have this spectrum.
func (h *histogram) fit(name string, counts []float64, lone func(*hist.Spectra) [][]uint64, i int) fitted {
	f := fitted{Axis: h.Axis, name: name, counts: counts}
	if h.Measured != nil {
		if counts = make([]float64, h.Bins); i < len(lone(h.Measured)) {
			toFloats(counts, lone(h.Measured)[i])
		}
	}
	f.peaks = peaks.Find(counts, h.Lo, h.Hi, peaks.Options{Whole: h.Whole, Raw: h.Quantity == hist.Raw && h.Unit == ""})
	return f
}

// eachSpectrum visits those of each group's pixels or regions, in order.
func (b *builder) eachSpectrum(h *histogram, visit func(g, pixel int, counts []float64)) error {
	row, counts := frame.NewBatch(h.rows.Info(), 1), make([]float64, h.Bins)
	for y := range h.groups() * h.Rows {
		if err := cmp.Or(h.rows.Read(y, row), b.stopped(h.path)); err != nil {
			return err
		}
		for x := range h.Cols {
			if h.Wide {
				toFloats(counts, unsafeslice.As[uint64](row.Pixels)[x*h.Bins:])
			} else {
				toFloats(counts, unsafeslice.As[uint32](row.Pixels)[x*h.Bins:])
			}
			visit(y/h.Rows, y%h.Rows*h.Cols+x, counts)
		}
	}
	return nil
}

func toFloats[T uint32 | uint64](into []float64, counts []T) {
	for i, count := range counts[:len(into)] {
		into[i] = float64(count)
	}
}

func addTo(sums, values []float64) {
	for i, value := range values {
		sums[i] += value
	}
}

func (b *builder) addHistogram(path string) (err error) {
	h := &histogram{path: path}
	if h.Description, err = format.DescribeHistogram(path); err != nil {
		return err
	}
	described, err := readDescription(path, string(format.Histogram))
	if err != nil {
		return err
	}
	if h.rows, err = npy.Open(path); err != nil {
		return err
	}
	defer h.rows.Close()
	if info := h.rows.Info(); info.Frames != h.groups()*h.Rows || h.Rows == 0 || info.Shape != (frame.Shape{Rows: h.Cols, Cols: h.Bins}) || info.Type != h.CountType() {
		return fmt.Errorf("%s: %w: it does not hold the %s counts of %v pixels by %s that its JSON describes",
			path, frame.ErrCorrupt, h.CountType(), h.Shape, words.Count(h.Bins, "bin"))
	}
	if err := hostmem.Check("the spectra of "+path, 8*(4*mostCurves*h.Bins+2*h.Pixels())); err != nil {
		return err
	}

	s := b.section(histogramPlace, "Histogram", path, spectrumTopic)
	run := provenance{path: path, shape: h.Shape, settings: described.Settings, corrections: described.Corrections}
	if h.Regions != nil || h.Pixels() == 1 {
		run.shape = frame.Shape{} // which is not the sensor's
	}
	if h.unit = b.addProvenance(s, run); h.Unit != "" || h.Whole {
		h.unit = nameOf(cmp.Or(h.Unit, "ADU"))
	}
	quantity := map[hist.Quantity]string{hist.Raw: "raw value", hist.Subtracted: "value less the pedestal", hist.Sums: "cluster sum"}[h.Quantity]
	if h.Unit == "keV" {
		quantity = "energy"
	}
	h.x = cmp.Or(quantity, "value") + " (" + h.unit + ")"
	s.AddFact("Frames", "%s", words.Grouped(h.Frames))
	s.AddFact("Bins", "%s", words.Grouped(h.Bins))
	s.AddFact("Values in range", "%s", words.Grouped(h.InRange))
	s.AddFact("Below", "%s", words.Grouped(h.Below))
	s.AddFact("Above", "%s", words.Grouped(h.Above))
	s.AddFact("Absent, infinite or masked", "%s", words.Grouped(h.Absent+h.Infinite+h.Masked+h.NoGain))
	d := s.addGroups(h.List)
	if err := b.drawSpectra(s, h); err != nil || d == nil {
		return err
	}
	return b.drawGroupSpectra(s, h, d)
}

// drawSpectra shows the sums over the groups.
func (b *builder) drawSpectra(s *Section, h *histogram) error {
	total, sums, moments := make([]float64, h.Bins), make([]float64, h.Pixels()), make([]float64, h.Pixels())
	regions := make([][]float64, min(len(h.Regions), mostCurves))
	for i := range regions {
		regions[i] = make([]float64, h.Bins)
	}
	err := b.eachSpectrum(h, func(_, pixel int, counts []float64) {
		var sum, moment float64
		for bin, count := range counts {
			if count != 0 {
				total[bin] += count
				sum, moment = sum+count, moment+count*(float64(bin)+0.5)
			}
		}
		if sums[pixel], moments[pixel] = sums[pixel]+sum, moments[pixel]+moment; pixel < len(regions) {
			addTo(regions[pixel], counts)
		}
	})
	if err != nil {
		return err
	}
	h.all = h.fit("", total, func(lone *hist.Spectra) [][]uint64 { return [][]uint64{lone.All} }, 0)
	axes, caption := plot.Axes{Title: "Spectrum of all pixels", X: h.x, Y: "values per " + rounded(h.all.width()) + " " + h.unit}, "The sum of the pixels' histograms."
	if h.Regions != nil {
		axes.Title, caption = "Spectrum of all regions", "The sum of the regions' histograms."
	}
	if panel := plot.LogCounts(axes, h.all.series()); h.Measured == nil {
		b.draw(s, axes.Title, panel.WithFits(h.all.fits()...), caption)
	} else {
		b.draw(s, axes.Title, panel, caption)
		lone := fitted{Axis: h.Axis, counts: make([]float64, h.Bins), peaks: h.all.peaks}
		toFloats(lone.counts, h.Measured.All)
		b.drawLone(s, axes, lone)
	}
	s.Peaks = h.all.peaks
	s.addPeaks("Peaks", "", h.unit, []fitted{h.all}, 1)

	if h.Regions == nil && h.Pixels() > 1 {
		for i, sum := range sums {
			moments[i] = h.Lo + h.all.width()*moments[i]/sum
		}
		b.draw(s, "Mean of each pixel", plot.Map(pixelAxes("Mean of each pixel"), axes.X, h.Shape, moments), "Of the values in range. Pixels without any are grey.")
	}
	if len(regions) < 2 {
		return nil
	}
	var series []plot.Series
	for i, counts := range regions {
		h.regions = append(h.regions, h.fit(regionName(h.Regions[i].Name), counts, func(lone *hist.Spectra) [][]uint64 { return lone.Regions }, i))
		series = append(series, h.regions[i].series())
	}
	axes.Title = "Spectrum of each region"
	for some := range slices.Chunk(series, plot.MostTraces) {
		b.draw(s, axes.Title, plot.LogCounts(axes, some...), "Over all frames."+onlyFirst(mostCurves, len(h.Regions), "region"))
	}
	if h.Measured == nil || h.Measured.Regions != nil {
		s.addPeaks("Peaks of each region", "Region", h.unit, h.regions, len(h.Regions))
	}
	return nil
}
