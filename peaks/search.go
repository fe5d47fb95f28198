package peaks

import (
	"cmp"
	"math"
	"slices"
)

const (
	windowSigmas = 4.5 // that a fit reaches beyond its outer peaks
	closeSigmas  = 3   // peaks are fitted together if these reaches of theirs overlap
	mostTogether = 8
	leastSigma   = 0.25 // in cells; a narrower peak looks the same
	// leastGain is by how much a peak must lower the deviance, in units of the misfit.
	leastGain = 22
)

// search holds the best estimate of every candidate, in ascending order.
type search struct {
	cells
	estimates []candidate
}

// span is neighbouring candidates.
type span struct{ from, to int }

// spans returns the candidates that are fitted together, the tallest first, since those disturb the others most.
func (s *search) spans() (spans []span) {
	for i, g := range s.estimates {
		if last := len(spans) - 1; i > 0 && i-spans[last].from < mostTogether && areClose(s.estimates[i-1], g) {
			spans[last].to++
		} else {
			spans = append(spans, span{i, i + 1})
		}
	}
	tallest := func(of span) float64 { return slices.MaxFunc(s.estimates[of.from:of.to], byHeight).height() }
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(tallest(b), tallest(a)) })
	return spans
}

func areClose(a, b candidate) bool {
	return math.Abs(a.centre-b.centre) < closeSigmas*(a.sigma+b.sigma)
}
func byHeight(a, b candidate) int { return cmp.Compare(a.height(), b.height()) }

// peaks returns the peaks, in units of the spectrum's bins.
func (s *search) peaks(bins int) (found []Peak) {
	for len(s.estimates) > 0 && s.startsWithEdge() {
		s.estimates = s.estimates[1:]
	}
	for _, members := range s.spans() {
		s.settle(members)
	}
	for _, members := range s.spans() {
		found = append(found, s.measure(members, bins)...)
	}
	return slices.DeleteFunc(slices.Clone(found), func(p Peak) bool { return slices.ContainsFunc(found, p.isSpikeOn) })
}

// isSpikeOn reports whether p is only a feature of a wider peak's top. The resolver makes
// one of the photons that overlapped so closely that it had to assume their energy.
func (p Peak) isSpikeOn(host Peak) bool {
	return p.FWHM < host.FWHM/3 && p.Counts < host.Counts/3 && math.Abs(p.Position-host.Position) < 0.35*host.FWHM
}

// measure returns the peaks among some candidates, and their shoulder.
func (s *search) measure(members span, bins int) (found []Peak) {
	m, tried := refine(s.settle(members))
	variances := m.variances()
	for peak := range variances {
		for i, doubt := range m.doubts(peak, tried) {
			variances[peak][i] = variances[peak][i]*m.misfit() + doubt
		}
	}
	own := s.estimates[members.from:members.to]
	var kept, doubted []candidate
	for peak, c := range own {
		if s.isPeak(m, peak, c, variances[peak]) && (members.to > 1 || !s.beginsAt(m.gaussian(m.terms[0])) || !m.decaysFromEdge()) {
			kept = append(kept, c)
		} else {
			doubted = append(doubted, c)
		}
	}
	// Candidates that are no peaks take counts from the others, which are fitted again without them. Several may be one peak.
	if len(doubted) > 0 {
		if len(doubted) > 1 {
			kept = append(kept, slices.MaxFunc(doubted, func(a, b candidate) int { return cmp.Compare(a.score, b.score) }))
			slices.SortFunc(kept, byCentre)
		}
		if clear(own[copy(own, kept):]); len(kept) == 0 {
			return nil
		}
		return s.measure(span{members.from, members.from + len(kept)}, bins)
	}
	fit := m.plotted(bins)
	for peak, variance := range variances {
		measured := m.shape(peak)
		// Of a peak within one cell, only that is known.
		if cell := s.cellAt(measured[0]); measured[1] < cell {
			variance[0], variance[1] = min(max(variance[0], cell*cell/48), cell*cell/12), measured[1]*measured[1]
		}
		found = append(found, Peak{Position: measured[0], PositionError: math.Sqrt(variance[0]), FWHM: measured[1], FWHMError: math.Sqrt(variance[1]),
			Counts: measured[2], CountsError: math.Sqrt(variance[2]), Fit: fit})
	}
	return found
}

// cellAt returns the width of the cell at x.
func (s *search) cellAt(x float64) float64 {
	end := max(1, s.edgeAt(x))
	return s.width(end-1, end)
}

// settle fits plain Gaussians, anew while their widths call for another window.
func (s *search) settle(members span) (m *model) {
	for range 4 {
		m = s.plainModel(members).solve()
		settled := true
		for i, t := range m.terms {
			old, g := &s.estimates[members.from+i], m.gaussian(t)
			settled = settled && g.sigma < 1.25*old.sigma && g.sigma > old.sigma/1.25
			old.gaussian = g
		}
		if settled {
			break
		}
	}
	return m
}

// window returns the surroundings of some candidates, short of the next ones, in cells that just resolve them.
func (s *search) window(members span) *window {
	own := s.estimates[members.from:members.to]
	lo, hi, coreLo, coreHi := math.Inf(1), math.Inf(-1), math.Inf(1), math.Inf(-1)
	for _, g := range own {
		reach := max(windowSigmas*g.sigma, 5*s.cellAt(g.centre))
		core := max(2*g.sigma, 2.5*s.cellAt(g.centre))
		lo, hi, coreLo, coreHi = min(lo, g.centre-reach), max(hi, g.centre+reach), min(coreLo, g.centre-core), max(coreHi, g.centre+core)
	}
	var others []gaussian
	for i, g := range s.estimates {
		if i >= members.from && i < members.to || g.area == 0 || g.centre+6*g.sigma < lo || g.centre-6*g.sigma > hi {
			continue
		}
		// The flank of a much taller peak is not known well enough to take it off.
		others = append(others, g.gaussian)
		reach := g.sigma * (2 + min(2, max(0, math.Log10(g.height()/(slices.MaxFunc(own, byHeight).height()+1e-9)))))
		if i < members.from {
			lo = max(lo, min(g.centre+reach, coreLo))
		} else {
			hi = min(hi, max(g.centre-reach, coreHi))
		}
	}
	first := max(0, s.edgeAt(lo)-1)
	end := max(s.edgeAt(hi), first+1)
	edges, counts := []float64{s.edges[first]}, []float64(nil)
	for first < end {
		width := math.Inf(1)
		for _, g := range own {
			width = min(width, max(g.sigma/3, math.Abs(s.edges[first]-g.centre)/8))
		}
		next := min(end, max(first+1, s.edgeAt(s.edges[first]+width)-1))
		edges, counts, first = append(edges, s.edges[next]), append(counts, s.counts(first, next)), next
	}
	return newWindow(edges, counts, others)
}

// plainModel has one Gaussian for each candidate. Only the main one has a step, as no more can be told,
// and a weak one on an even background has none.
func (s *search) plainModel(members span) *model {
	m := &model{window: s.window(members), peaks: members.to - members.from}
	level := func(from, to int) float64 {
		counts := 0.5
		for _, count := range m.counts[from:to] {
			counts += count
		}
		return counts / (m.edges[to] - m.edges[from])
	}
	n := len(m.counts)
	ends := max(1, n/10)
	m.add(0, -5, 5)
	m.add(0, 0, 0)
	m.add(level(0, ends), 0, math.Inf(1))
	own := s.estimates[members.from:members.to]
	for i, g := range own {
		m.terms = append(m.terms, term{area: m.add(g.area, 0, math.Inf(1)), centre: m.add(g.centre, g.centre-1.5*g.sigma, g.centre+1.5*g.sigma),
			sigma: m.add(g.sigma, max(g.sigma/2.5, leastSigma*s.cellAt(g.centre)), max(2*g.sigma, s.cellAt(g.centre))), peak: i})
	}
	// Where the range cuts a peak, the background beyond it is unknown, and is taken to go on.
	main, before, after := m.main(), m.value(firstLevel), level(n-ends, n)
	if m.cut = s.isCut(m.gaussian(main)); m.cut {
		m.parameters[firstLevel].value = min(before, after)
	} else if m.gaussian(main).height() > 2*max(before, after) || max(before, after) > 1.5*min(before, after) {
		m.addStep(after)
	}
	return m
}

func (s *search) isCut(g gaussian) bool {
	return g.centre-2*g.sigma < s.edges[0] || g.centre+2*g.sigma > s.edges[s.len()]
}

// startsWithEdge reports whether the lowest candidate is only where a threshold lets the counts begin:
// next to nothing lies below it, and above it the counts stay higher than its own flank and other peaks explain.
func (s *search) startsWithEdge() bool {
	c := s.estimates[0]
	sigma := max(c.sigma, 2*s.cellAt(c.centre))
	at := func(sigmas float64) float64 {
		return s.density(c.centre+(sigmas-0.25)*sigma, c.centre+(sigmas+0.25)*sigma)
	}
	top, lowest, unexplained, alone := max(at(-1), at(-0.5), at(0), at(0.5)), math.Inf(1), false, false
	for sigmas := 1.0; sigmas <= 3 && c.centre+sigmas*sigma < s.edges[s.len()]; sigmas += 0.5 {
		flank := slices.ContainsFunc(s.estimates[1:], func(other candidate) bool {
			valley := min(at((other.centre-c.centre)/sigma/2), at((other.centre-c.centre)/sigma/3))
			return other.sigma < 3*sigma && other.centre-3.5*other.sigma < c.centre+sigmas*sigma && at((other.centre-c.centre)/sigma) > 1.05*valley
		})
		lowest, unexplained = min(lowest, at(sigmas)), unexplained || !flank && at(sigmas) > at(-sigmas)+top/4
		alone = !flank && sigmas == 3 && min(at(5), at(8)) > top/4
	}
	// A range that was chosen from the values starts on the edge itself, and shows only the hump on top of that.
	if c.centre-4*sigma < s.edges[0] && alone && (lowest > top/2 || lowest > top/4 && s.density(s.edges[0], s.edges[0]+sigma/4) < lowest) {
		return true
	}
	return unexplained && lowest > top/4 && min(at(-3.5), at(-5.5)) < lowest/4 && s.beginsAt(gaussian{0, c.centre, sigma})
}

// beginsAt reports whether next to no counts lie below a Gaussian.
func (s *search) beginsAt(g gaussian) bool {
	return s.below[s.edgeAt(g.centre-3*g.sigma)] < 0.2*s.counts(s.edgeAt(g.centre-g.sigma), s.edgeAt(g.centre+g.sigma))
}

// lacksFlank reports whether a Gaussian's lower flank is not there, as when it was fitted to a plateau that a threshold begins.
func (s *search) lacksFlank(g gaussian) bool {
	from, to := s.edgeAt(g.centre-2*g.sigma), max(s.edgeAt(g.centre-1.2*g.sigma), min(1, s.len()))
	_, before := normal((s.edges[from] - g.centre) / g.sigma)
	_, below := normal((s.edges[to] - g.centre) / g.sigma)
	expected := g.area * (below - before)
	return s.counts(from, to) < min(expected/3, expected-4*math.Sqrt(expected))
}

// decaysFromEdge reports whether a step and a slow decay fit better than the peak. With a steep decay, they are a peak with a tail.
func (m *model) decaysFromEdge() bool {
	t := m.terms[0]
	if before, after := m.levels(t); t.level == 0 || before >= after/4 {
		return false
	}
	edge := m.without(0)
	return -edge.value(slope)*edge.value(t.sigma) < 0.3*m.reach() && edge.value(curve) > -0.9 && edge.deviance < m.deviance
}

// isPeak tells a peak from chance, and from a bend of the background.
func (s *search) isPeak(m *model, peak int, c candidate, variance shape) bool {
	measured := m.shape(peak)
	position, fwhm, area := measured[0], measured[1], measured[2]
	if position <= s.edges[0] || position >= s.edges[s.len()] || !(area > 0) || !(variance[0] < fwhm*fwhm || fwhm < s.cellAt(position)) {
		return false
	}
	before, after := m.levels(m.terms[peak])
	if s.lacksFlank(gaussian{area, position, fwhm / fwhmPerSigma}) {
		return false
	}
	// A fit that has shrunk far within its box is no longer of what scored.
	if c.summit && fwhm > c.width/5 && (c.score > sureScore+0.5 || m.gaussian(m.terms[peak]).height() > 4*max(before, after) && c.score > sureScore-0.7) {
		return true
	}
	without := m.without(peak)
	return (without.deviance-m.deviance)/m.misfit() > leastGain && (c.summit || m.misfit() < 2 || without.deviance > 30*m.deviance)
}
