package profile

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/cmplx"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/peaks"
)

const (
	sigmasInFWHM = 2.3548
	lineReach    = 10 // how many σ of a line are fitted, each way
)

// lineProjector has bins over the whole sensor, whose ends are multiples of their width. That may be 0 for the default.
func lineProjector(c *Curve, l *light, width float64) (*projector, error) {
	usual := min(max(roundedDown(sigmasInFWHM*c.Sigma/5), 0.01), 1)
	p, lo, hi := newProjector(c, l), math.Inf(1), math.Inf(-1)
	p.eachRun(func(from, to, _ float64) { lo, hi = min(lo, from), max(hi, to) })
	if !(lo < hi) {
		return nil, errors.New("no pixel is left to project")
	}
	// A short line's curve may run wild far from it.
	far := float64(l.sensor.Rows + l.sensor.Cols)
	lo, hi = max(lo, c.Coefficients[0]-far), min(hi, c.Coefficients[0]+far)
	if !(lo < hi) {
		return nil, errors.New("the curve lies far from the sensor")
	}
	width = cmp.Or(width, usual)
	first := math.Floor(lo / width)
	if err := p.cut(Bins{first * width, width, int(math.Ceil(hi/width) - first)}, usual/2); err != nil {
		return nil, err
	}
	areas := p.mergedSums(p.areas)
	least := leastArea * slices.Max(areas)
	start, end := slices.IndexFunc(areas, func(area float64) bool { return area >= least }), len(areas)
	for areas[end-1] < least {
		end--
	}
	p.fine.First, p.fine.Count, p.areas = (first+float64(start))*width, (end-start)*p.merge, p.areas[start*p.merge:end*p.merge]
	return p, nil
}

// line is the fit of a peak.
type line struct {
	Peak
	*mixture
	from     Basis
	contrast float64 // its photons over those of the ground in its width, or in a pixel if that is wider
}

// lineAt returns nil if there is none with such a gain in deviance.
func (p *projector) lineAt(counts []float64, position, sigma, gain float64) *line {
	sigma = max(sigma, p.fine.Width)
	m := p.around(Line, counts, position, sigma, lineReach*sigma).fitFeature(sigma, gain)
	if m == nil {
		return nil
	}
	from, to, hasPeak := m.terms().valleys(2 * sigma)
	own := m.terms().between(from, to)
	if !hasPeak || len(own) == 0 {
		return nil
	}
	length := p.areas[min(max(int((position-p.fine.First)/p.fine.Width), 0), len(p.areas)-1)] / p.fine.Width
	blur := p.blurFor(own)
	values, errs := m.errorsOf(func(m *mixture) []float64 {
		own := m.terms().between(from, to)
		lo, hi := own.blurred(blur).halfMaxima()
		fwhm := math.Sqrt((hi-lo)*(hi-lo) - squared(sigmasInFWHM*blur))
		return []float64{(lo + hi) / 2, fwhm, own.area() * length}
	})
	if !(errs[1] < values[1]) {
		return nil
	}
	peak := Peak{position + values[0], errs[0], values[1], errs[1], values[2], errs[2]}
	return &line{peak, m, FromShape, own.area() / max(m.groundAt(values[0])*max(peak.FWHM, 1), 1e-300)}
}

// blurFor returns the σ by which a line is blurred before its width is taken, and which is then taken out again. That leaves a Gaussian as it is.
// A narrow line that keeps to one place in its pixels needs it: positions give it a cusp on their border, and a flat top in their middle.
func (p *projector) blurFor(own spreadFunction) float64 {
	const (
		detail = 0.18 // pixels, the scale of those shapes
		narrow = 0.4  // pixels of FWHM. From twice as many, they do not matter.
	)
	var lorentzians float64
	for _, t := range own {
		if t.shape == lorentzian {
			lorentzians += t.area
		}
	}
	if lorentzians > 0.7*own.area() { // whose widths do not add in squares
		return 0
	}
	var phases complex128
	var places float64
	for u := max(p.curve.From, 0) + 0.25; u < min(p.curve.To, float64(len(p.takes))); u += 0.5 {
		phases, places = phases+cmplx.Rect(1, 2*math.Pi*p.curve.At(u)), places+1
	}
	// This is 0 for a line that crosses a pixel or more, and 1 for one that crosses under half of one.
	kept := min(max(3*cmplx.Abs(phases)/max(places, 1)-1, 0), 1)
	lo, hi := own.halfMaxima()
	return kept * min(detail, 0.7*(hi-lo)) * min(max(2-(hi-lo)/narrow, 0), 1)
}

// provesLine reports whether the sample shows a line along the curve, and not a spot, an edge or noise.
func (t *track) provesLine() bool {
	const leastContrast, leastLength, slenderness = 0.07, 5, 4
	c := t.curve()
	p, err := lineProjector(&c, t.light, 0)
	if err != nil {
		return false
	}
	for u := range p.takes {
		p.takes[u] = float64(u+1) > c.From && float64(u) < c.To
	}
	p.measureAreas()
	found := p.lineAt(p.ofSample(), c.Coefficients[0], c.Sigma, certain)
	if found == nil || found.contrast < leastContrast || t.length/p.cosine < max(leastLength, slenderness*found.FWHM) {
		return false
	}
	return found.fallsBothWays()
}

// fallsBothWays reports whether the light is well below the top on both sides, which it is not beside an edge.
func (l *line) fallsBothWays() bool {
	at, width := l.Position-l.centre, max(l.FWHM, 3*l.narrowest)
	levelAt := func(widths float64) float64 { return l.levelIn(at+(widths-0.3)*width, at+(widths+0.3)*width) }
	top := levelAt(0)
	left, right := top, top
	for widths := 0.75; widths < 3.5; widths += 0.5 {
		left, right = min(left, levelAt(-widths)), min(right, levelAt(widths))
	}
	return top-max(left, right) > (top-min(left, right))/3
}

// strongestNarrow moves to a parallel line that suits better, if the sample shows one.
func (t *track) strongestNarrow() *track {
	c := t.curve()
	p, err := lineProjector(&c, t.light, 0)
	if err != nil {
		return t
	}
	best, ok := strongestNarrow(p.peaksOf(p.ofSample()))
	offset := best.Position - c.Coefficients[0]
	if !ok || math.Abs(offset) < best.FWHM/2 && best.FWHM > c.Sigma {
		return t
	}
	other := *t
	other.terms, other.sigma = slices.Clone(t.terms), best.FWHM/sigmasInFWHM/p.cosine
	other.terms[0] += offset / p.cosine
	if other.sharpened() == nil || !other.provesLine() {
		return t
	}
	return &other
}

// strongestNarrow returns the peak with the most photons, of those that are at most twice as wide as the narrowest strong one.
func strongestNarrow(all []Peak) (best Peak, ok bool) {
	tallest, narrowest := 0.0, math.Inf(1)
	for _, p := range all {
		tallest = max(tallest, p.Photons/p.FWHM)
	}
	for _, p := range all {
		if height := p.Photons / p.FWHM; height == tallest || height > tallest/50 && p.Photons > 7*p.PhotonsError {
			narrowest = min(narrowest, p.FWHM+p.FWHMError)
		}
	}
	for _, p := range all {
		if p.FWHM <= 2*narrowest && p.Photons > best.Photons {
			best, ok = p, true
		}
	}
	return best, ok
}

// peaksOf fills up the short bins with the usual ground. Scaling them would make peaks of their noise.
func (p *projector) peaksOf(counts []float64) []Peak {
	const blocks = 32
	var levels []float64
	size := (len(counts) + blocks - 1) / blocks
	for first := 0; first < len(counts); first += size {
		end := min(first+size, len(counts))
		levels = append(levels, total(counts[first:end])/total(p.areas[first:end]))
	}
	level, full, filled := robust.Median(levels), slices.Max(p.areas), make([]float64, len(counts))
	for i, count := range counts {
		filled[i] = count + level*(full-p.areas[i])
	}
	found := []Peak{}
	for _, peak := range peaks.Find(filled, p.fine.First, p.fine.First+float64(p.fine.Count)*p.fine.Width, peaks.Options{}) {
		found = append(found, Peak{peak.Position, peak.PositionError, peak.FWHM, peak.FWHMError, peak.Counts, peak.CountsError})
	}
	return found
}

// projectLine has no track if the curve was given.
func (p *Profile) projectLine(ctx context.Context, in *input, l *light, t *track) error {
	const likely = 25 // the gain in deviance of a line whose place is known
	pr, err := lineProjector(&p.Curve, l, in.Bin)
	if err != nil {
		return err
	}
	area := pr.fullArea()
	err = p.project(ctx, in, pr, func(photons *tally, into *Projection) {
		counts := photons.counts
		into.Peaks = pr.peaksOf(counts)
		position, sigma := p.Coefficients[0], p.Sigma
		if best, ok := strongestNarrow(into.Peaks); ok && (t == nil || into != &p.Projection) {
			position, sigma = best.Position, best.FWHM/sigmasInFWHM
		}
		found := pr.lineAt(counts, position, sigma, likely)
		if found == nil {
			return
		}
		pr.uncrowded(found, photons)
		into.Spread = &Spread{found.Position, found.PositionError, found.FWHM, found.FWHMError, found.from, found.trace(area)}
		into.Peaks = slices.DeleteFunc(into.Peaks, func(other Peak) bool {
			return math.Abs(other.Position-found.Position) < found.FWHM/2 && other.FWHM < 4*found.FWHM
		})
		into.Peaks = append(into.Peaks, found.Peak)
		slices.SortFunc(into.Peaks, func(a, b Peak) int { return cmp.Compare(a.Position, b.Position) })
	})
	switch {
	case err != nil || t == nil:
		return err
	case p.Spread == nil:
		return notFound(Line, p.Photons)
	}
	p.PositionError = max(p.PositionError, t.errorOf(0))
	return nil
}
