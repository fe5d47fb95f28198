package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/peaks"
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
	lone               []float64 // the counts of the lone photons, if others overlapped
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
	s.AddFact("Spectrum's peak", "%s %s", rounded(s.Peak), p.unit)
	f, axes := fitted{Axis: p.spectrum.Axis, counts: p.spectrum.counts}, plot.Axes{Title: "Spectrum", X: fmt.Sprintf("%s (%s)", p.energy, p.unit),
		Y: fmt.Sprintf("%s per %s %s", p.noun, rounded(p.spectrum.Edge(1)-p.spectrum.Lo), p.unit)}
	if p.lone == nil {
		f = fitSpectrum("", f.Axis, f.counts, peaks.Options{Whole: p.spectrum.whole})
	}
	b.draw(s, SpectrumFigure, plot.Counts(axes, f.series()).WithFits(f.fits()...),
		fmt.Sprintf("Of the %s %s, %s lie outside this range.", words.Grouped(p.count), p.noun, words.Grouped(p.spectrum.outside)))
	if p.lone != nil {
		f = fitSpectrum("", f.Axis, p.lone, peaks.Options{Whole: p.spectrum.whole})
		b.drawLone(s, axes, f)
	}
	s.Peaks = f.peaks
	s.addPeaks("Peaks", "", p.unit, []fitted{f}, 1)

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

// spectrum counts energies over a range that holds nearly all of a sample.
type spectrum struct {
	hist.Axis
	counts  []float64
	outside int64
	whole   bool // as far as the sample shows
}

// newSpectrum takes bins of a round width, and of a whole one for whole
// energies, which would otherwise draw a comb.
func newSpectrum(sample []float64) *spectrum {
	const mostBins = 400
	sample = slices.DeleteFunc(sample, func(energy float64) bool { return !(math.Abs(energy) < 1e30) || holdsMarks(energy) })
	slices.Sort(sample)
	lo, hi := 0.0, 0.0
	if tail := len(sample) / 1000; len(sample) > 0 {
		lo, hi = min(0, sample[tail]), 1.15*max(0, sample[len(sample)-1-tail])
	}
	least := max((hi-lo)/mostBins, 1e-30)
	whole := !slices.ContainsFunc(sample, func(energy float64) bool { return energy != math.Trunc(energy) })
	if whole {
		least = max(least, 1)
	}
	width := plot.RoundStep(least)
	first, end := math.Floor(lo/width), math.Floor(hi/width)+1
	return &spectrum{Axis: hist.Axis{Bins: int(end - first), Lo: first * width, Hi: end * width}, counts: make([]float64, int(end-first)), whole: whole}
}

// holdsMarks reports whether a sum is of saturated values, and a few measured ones.
func holdsMarks(sum float64) bool {
	return sum > cluster.Saturated/2 && math.Abs(math.Remainder(sum, cluster.Saturated)) < cluster.Saturated/8
}

func (s *spectrum) add(energy float64) {
	if energy >= s.Lo && energy < s.Hi {
		s.counts[s.Bin(energy)]++
	} else {
		s.outside++
	}
}

// peak returns the middle of the fullest bin.
func (s *spectrum) peak() float64 {
	bin := slices.Index(s.counts, slices.Max(s.counts))
	return (s.Edge(bin) + s.Edge(bin+1)) / 2
}

const hitCells = 1024

// hitMap counts hits on a sensor whose shape may be unknown. When one falls
// outside its cells, it makes them twice as wide.
type hitMap struct {
	shape frame.Shape // the sensor's, or what holds the hits so far
	shift int
	cells []float64
}

func newHitMap(shape frame.Shape) *hitMap {
	h := &hitMap{cells: make([]float64, hitCells*hitCells)}
	if shape.Check() == nil {
		h.reach(shape.Cols-1, shape.Rows-1)
	}
	return h
}

func (h *hitMap) add(x, y int) {
	if x >= h.shape.Cols || y >= h.shape.Rows {
		h.reach(x, y)
	}
	h.cells[y>>h.shift*hitCells+x>>h.shift]++
}

func (h *hitMap) reach(x, y int) {
	h.shape = frame.Shape{Rows: max(h.shape.Rows, y+1), Cols: max(h.shape.Cols, x+1)}
	for ; max(x, y)>>h.shift >= hitCells; h.shift++ {
		for i, count := range h.cells {
			h.cells[i] = 0
			h.cells[i/hitCells/2*hitCells+i%hitCells/2] += count
		}
	}
}

// perPixel returns each cell's hits per pixel, and the pixels along a cell's side.
func (h *hitMap) perPixel() (shape frame.Shape, values []float64, side int) {
	side = 1 << h.shift
	for y := 0; y < h.shape.Rows; y += side {
		for x := 0; x < h.shape.Cols; x += side {
			values = append(values, h.cells[y/side*hitCells+x/side]/float64(min(side, h.shape.Rows-y)*min(side, h.shape.Cols-x)))
		}
	}
	return frame.Shape{Rows: (h.shape.Rows + side - 1) / side, Cols: (h.shape.Cols + side - 1) / side}, values, side
}

// rate adds up hits and frames in equal ranges of frame numbers.
type rate struct {
	first, last, width uint64
	hits, frames       []float64
}

func newRate(first, last uint64) *rate {
	const mostBins = 250
	width := (last-first)/mostBins + 1
	bins := (last-first)/width + 1
	return &rate{first, last, width, make([]float64, bins), make([]float64, bins)}
}

// countEveryNumber takes each for a frame, for a list that has no row for an empty one.
func (r *rate) countEveryNumber() {
	for i := range r.frames {
		r.frames[i] = float64(min(r.width-1, r.last-r.first-uint64(i)*r.width) + 1)
	}
}

func (r *rate) bin(number uint64) uint64 { return (number - r.first) / r.width }

// perFrame is NaN where there are no frames.
func (r *rate) perFrame() []float64 {
	values := slices.Clone(r.hits)
	for i := range values {
		values[i] /= r.frames[i]
	}
	return values
}
