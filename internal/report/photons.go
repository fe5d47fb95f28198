package report

import (
	"fmt"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

// The names of two figures of clusters.
const (
	SpectrumFigure = "Spectrum"
	HitMapFigure   = "Hit map"
)

// sampleSize is about how many clusters set the spectrum's range and fill the
// eta distribution.
const sampleSize = 1 << 18

// photons is what files of clusters, events and photons have in common.
type photons struct {
	noun, energy, unit string // such as "clusters", "cluster sum" and "ADU"
	count              int64
	spectrum           *spectrum
	hits               *hitMap
	rate               *rate // or nil
}

func pixelAxes(title string) plot.Axes {
	return plot.Axes{Title: title, X: "x (pixels)", Y: "y (pixels)"}
}

func (b *builder) drawPhotons(s *Section, p photons) {
	if p.count == 0 {
		s.Warnings = append(s.Warnings, fmt.Errorf("%s holds no %s, so there is nothing to draw", s.File, p.noun))
		return
	}
	s.Peak = p.spectrum.peak()
	s.fact("Spectrum's peak", "%s %s", rounded(s.Peak), p.unit)
	b.draw(s, SpectrumFigure, plot.Counts(plot.Axes{Title: "Spectrum", X: fmt.Sprintf("%s (%s)", p.energy, p.unit),
		Y: fmt.Sprintf("%s per %s %s", p.noun, rounded(p.spectrum.Edge(1)-p.spectrum.Lo), p.unit)},
		plot.Series{Lo: p.spectrum.Lo, Hi: p.spectrum.Hi, Values: p.spectrum.counts}),
		fmt.Sprintf("Of the %s %s, %s lie outside this range.", words.Grouped(p.count), p.noun, words.Grouped(p.spectrum.outside)))

	if shape, values, side := p.hits.perPixel(); len(values) > 0 {
		b.draw(s, HitMapFigure, plot.ZoomedMap(pixelAxes("Hit map"), p.noun+" per pixel", shape, values, 1/float64(side)), "Over the whole run.")
	}
	if r := p.rate; r != nil {
		caption := "Frame by frame."
		if r.width > 1 {
			caption = fmt.Sprintf("Means over %s frames.", words.Grouped(r.width))
		}
		// Numbers this large, such as bunch numbers, would leave no room between their labels.
		axis, lo := "frame number", float64(r.first)
		if r.first > 1e7 {
			axis, lo = fmt.Sprintf("frame number − %d", r.first), 0
		}
		b.draw(s, "Rate over time", plot.Counts(plot.Axes{Title: "Rate over time", X: axis, Y: p.noun + " per frame"},
			plot.Series{Lo: lo, Hi: lo + float64(r.width)*float64(len(r.hits)), Values: r.perFrame()}), caption)
	}
}
