package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

// addHistogram reads the counts of one row of pixels at a time, as if it were a frame.
func (b *builder) addHistogram(path string) error {
	d, err := format.DescribeHistogram(path)
	if err != nil {
		return err
	}
	described, err := readDescription(path, string(format.Histogram))
	if err != nil {
		return err
	}
	rows, err := npy.Open(path)
	if err != nil {
		return err
	}
	defer rows.Close()
	info := rows.Info()
	if info.Frames != d.Rows || d.Rows == 0 || info.Shape != (frame.Shape{Rows: d.Cols, Cols: d.Bins}) || info.Type != frame.Uint32 {
		return fmt.Errorf("%s: %w: it does not hold the uint32 counts of %v pixels by %s that its JSON describes",
			path, frame.ErrCorrupt, d.Shape, words.Count(d.Bins, "bin"))
	}
	const mostBins = 2048
	merged := (d.Bins + mostBins - 1) / mostBins
	total, means, row := make([]float64, (d.Bins+merged-1)/merged), []float64(nil), frame.NewBatch(info, 1)
	width := (d.Hi - d.Lo) / float64(d.Bins)
	for y := range d.Rows {
		if err := cmp.Or(rows.Read(y, row), b.stopped(path)); err != nil {
			return err
		}
		for counts := range slices.Chunk(unsafeslice.As[uint32](row.Pixels), d.Bins) {
			var sum, moment float64
			for bin, count := range counts {
				if count != 0 {
					total[bin/merged] += float64(count)
					sum, moment = sum+float64(count), moment+float64(count)*(float64(bin)+0.5)
				}
			}
			means = append(means, d.Lo+width*moment/sum)
		}
	}

	quantity := map[hist.Quantity]string{hist.Raw: "raw value", hist.Subtracted: "value less the pedestal", hist.Sums: "cluster sum"}[d.Quantity]
	s := b.section(histogramPlace, "Histogram", path, spectrumTopic)
	quantity, unit := cmp.Or(quantity, "value"), b.addProvenance(s, provenance{path: path, shape: d.Shape, settings: described.Settings, corrections: described.Corrections})
	if d.Whole {
		unit = "ADU"
	}
	s.AddFact("Frames", "%s", words.Grouped(d.Frames))
	s.AddFact("Bins", "%s", words.Grouped(d.Bins))
	s.AddFact("Values in range", "%s", words.Grouped(d.InRange))
	s.AddFact("Below", "%s", words.Grouped(d.Below))
	s.AddFact("Above", "%s", words.Grouped(d.Above))
	s.AddFact("Absent, infinite or masked", "%s", words.Grouped(d.Absent+d.Infinite+d.Masked))
	axes := plot.Axes{Title: "Spectrum of all pixels", X: quantity + " (" + unit + ")", Y: "values per " + rounded(width*float64(merged)) + " " + unit}
	b.draw(s, axes.Title, plot.LogCounts(axes, plot.Series{Lo: d.Lo, Hi: d.Edge(len(total) * merged), Values: total}), "The sum of the pixels' histograms.")
	b.draw(s, "Mean of each pixel", plot.Map(pixelAxes("Mean of each pixel"), axes.X, d.Shape, means), "Of the values in range. Pixels without any are grey.")
	return nil
}
