package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/peaks"
)

const countingErrors = "The errors are those of counting."

// band is a range of bins whose counts are followed through the groups.
type band struct {
	name       string
	first, end int
}

func (b band) of(counts []float64) (sum float64) {
	for _, count := range counts[b.first:b.end] {
		sum += count
	}
	return sum
}

// bands returns everything above the noise, and then a band around each of the strongest peaks.
func (h *histogram) bands() []band {
	edge := func(x float64) int { return int(min(max(math.Round((x-h.Lo)/h.all.width()), 0), float64(h.Bins))) }
	signal := band{"all values", 0, h.Bins}
	if i := slices.IndexFunc(h.all.peaks, func(p peaks.Peak) bool { return p.Noise }); i >= 0 {
		// That is nearly 6σ.
		signal.first = edge(h.all.peaks[i].Position + 2.5*h.all.peaks[i].FWHM)
		signal.name = fmt.Sprintf("above %s %s", rounded(h.Edge(signal.first)), h.unit)
	}
	bands, lines := []band{signal}, strongest(h.all.peaks, mostMaps-1)
	for i, p := range lines {
		lo, hi := p.Position-p.FWHM, p.Position+p.FWHM
		if i > 0 {
			lo = max(lo, (lines[i-1].Position+p.Position)/2)
		}
		if i+1 < len(lines) {
			hi = min(hi, (lines[i+1].Position+p.Position)/2)
		}
		if first, end := edge(lo), edge(hi); end > first {
			bands = append(bands, band{fmt.Sprintf("%s to %s %s", rounded(h.Edge(first)), rounded(h.Edge(end)), h.unit), first, end})
		}
	}
	return bands
}

// drawSomeSpectra draws a few of the listed groups' spectra, in wider bins since each has fewer counts.
func (b *builder) drawSomeSpectra(s *Section, h *histogram, d *design, spectra []fitted, listed []int) {
	const most = 200
	var series []plot.Series
	each := (h.Bins + most - 1) / most
	for _, i := range spaced(len(spectra), plot.MostTraces) {
		var sums []float64
		for first := 0; first+each <= h.Bins; first += each {
			sums = append(sums, band{first: first, end: first + each}.of(spectra[i].counts))
		}
		series = append(series, plot.Series{Name: spectra[i].name, Lo: h.Lo, Hi: h.Edge(len(sums) * each), Values: perFrame(sums, d.Groups[listed[i]].Frames)})
	}
	axes, draw := plot.Axes{Title: "Spectrum of each group", X: h.x, Y: "values per frame and " + rounded(float64(each)*h.all.width()) + " " + h.unit}, plot.LogCounts
	if h.Quantity == hist.Sums { // which have no noise peak
		draw = plot.Counts
	}
	b.draw(s, axes.Title, draw(axes, series...), "For one frame, so that groups of unequal length compare."+someGroups(d, len(series)))
}

// drawGroupSpectra reads the file again, as the bands come from the spectrum of all groups.
func (b *builder) drawGroupSpectra(s *Section, h *histogram, d *design) error {
	bands, listed := h.bands(), spaced(len(d.Groups), mostCurves)
	inBands, inRegions := make([]float64, len(d.Groups)*len(bands)), make([]float64, len(d.Groups)*len(h.regions))
	one, sides, sheet := make([]float64, h.Bins), [2][]float64{make([]float64, h.Bins), make([]float64, h.Bins)}, newSheet(len(d.Groups), h.Bins-bands[0].first)
	var spectra []fitted
	err := b.eachSpectrum(h, func(g, pixel int, counts []float64) {
		if addTo(one, counts); pixel < len(h.regions) {
			inRegions[g*len(h.regions)+pixel] = bands[0].of(counts)
		}
		if pixel < h.Pixels()-1 {
			return
		}
		for i, band := range bands {
			inBands[g*len(bands)+i] = band.of(one)
		}
		for bin, count := range one[bands[0].first:] {
			sheet.add(g, bin, count/float64(d.Groups[g].Frames))
		}
		if addTo(sides[d.sideOf[g]], one); slices.Contains(listed, g) {
			spectra = append(spectra, h.fit(d.name(g), slices.Clone(one), func(lone *hist.Spectra) [][]uint64 { return lone.Groups }, g))
		}
		clear(one)
	})
	if err != nil {
		return err
	}

	b.drawSomeSpectra(s, h, d, spectra, listed)
	axes := plot.Axes{X: h.x, Y: "values per frame and " + rounded(h.all.width()) + " " + h.unit}
	if h.Measured == nil || h.Measured.Groups != nil {
		s.addPeaks("Peaks of each group", "Group", h.unit, spectra, len(d.Groups))
	}
	// The noise would dwarf the photons in these two.
	if above := h.Axis; h.Bins-bands[0].first > 1 {
		above.Lo, above.Bins = h.Edge(bands[0].first), h.Bins-bands[0].first
		if axes.Title = "Spectrum: on minus off"; d.sides != nil {
			b.drawDifference(s, d, axes, above, func(side, bin int) reading {
				return reading{sides[side][bands[0].first+bin], math.Sqrt(sides[side][bands[0].first+bin])}
			})
		}
		if axes.Title = "Spectra of all groups"; len(d.Groups) > plot.MostTraces {
			b.drawSheet(s, sheet, axes, axes.Y, above.Lo, above.Hi)
		}
	}

	errors := countingErrors
	if h.Quantity != hist.Sums {
		errors += " Pixels share a photon's charge, so the true errors are up to twice as large."
	}
	c := curves{title: "Counts", quantity: "values per frame", noun: "range", errors: errors,
		at: func(g, band int) reading { return counted(inBands[g*len(bands)+band], d.Groups[g].Frames) }}
	for _, band := range bands {
		c.names = append(c.names, band.name)
	}
	if b.drawCurves(s, d, c); h.regions == nil {
		return nil
	}
	c = curves{title: "Regions", quantity: c.quantity, noun: "region", errors: fmt.Sprintf("The range is “%s”. %s", bands[0].name, errors),
		at: func(g, region int) reading { return counted(inRegions[g*len(h.regions)+region], d.Groups[g].Frames) }}
	for _, region := range h.regions {
		c.names = append(c.names, region.name)
	}
	c.errors += onlyFirst(len(h.regions), len(h.Regions), "region")
	b.drawCurves(s, d, c)
	return nil
}
