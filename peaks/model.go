package peaks

import (
	"cmp"
	"math"
	"slices"
)

const fwhmPerSigma = 2.3548200450309493

type gaussian struct{ area, centre, sigma float64 }

func (g gaussian) height() float64 { return g.area / (g.sigma * math.Sqrt2 * math.SqrtPi) }

// normal returns the standard normal density at z, and its integral up to there.
func normal(z float64) (density, below float64) {
	if math.Abs(z) > 8 {
		return 0, max(0, math.Copysign(1, z))
	}
	return math.Exp(-z*z/2) / (math.Sqrt2 * math.SqrtPi), math.Erfc(-z/math.Sqrt2) / 2
}

// window is the cells that one fit sees.
type window struct {
	edges, counts []float64
	others        []gaussian // peaks that reach into it, and are fitted elsewhere
	known         []float64  // what those add to each cell
}

func newWindow(edges, counts []float64, others []gaussian) *window {
	w := &window{edges, counts, others, make([]float64, len(edges)-1)}
	for _, g := range others {
		_, before := normal((edges[0] - g.centre) / g.sigma)
		for i := range w.known {
			_, below := normal((edges[i+1] - g.centre) / g.sigma)
			w.known[i] += g.area * (below - before)
			before = below
		}
	}
	return w
}

func (w *window) middle() float64 { return (w.edges[0] + w.edges[len(w.edges)-1]) / 2 }
func (w *window) reach() float64  { return w.middle() - w.edges[0] }

// parameter is held where its bounds are equal.
type parameter struct{ value, lo, hi float64 }

// The background is exp(slope·t + curve·t²), with t from -1 to 1 over the window, times a
// level that starts at firstLevel and steps beneath peaks.
const (
	slope = iota
	curve
	firstLevel
)

// term is a Gaussian of a model. Its fields are indices of parameters, which terms may share.
type term struct {
	area, centre, sigma int
	level               int // of the background above it, or 0 if that makes no step here
	peak                int // which peak it is a part of
}

// model is Gaussians on a background.
type model struct {
	*window
	parameters []parameter
	terms      []term // one for each candidate comes first
	peaks      int
	shoulders  int  // how many of the peaks were no candidates
	cut        bool // by the end of the spectrum
	deviance   float64
}

func (m *model) clone() *model {
	c := *m
	c.parameters, c.terms = slices.Clone(m.parameters), slices.Clone(m.terms)
	return &c
}

func (m *model) add(value, lo, hi float64) int {
	m.parameters = append(m.parameters, parameter{min(max(value, lo), hi), lo, hi})
	return len(m.parameters) - 1
}

func (m *model) value(index int) float64 { return m.parameters[index].value }

func (m *model) gaussian(t term) gaussian {
	return gaussian{m.value(t.area), m.value(t.centre), m.value(t.sigma)}
}

// freedom returns the degrees of freedom. Cells that are empty hardly add to the deviance, and do not count.
func (m *model) freedom() float64 {
	n := 0.0
	for _, count := range m.counts {
		n += min(count+0.5, 1)
	}
	for _, p := range m.parameters {
		if p.lo < p.value && p.value < p.hi {
			n--
		}
	}
	return max(n, 1)
}

// misfit is the factor by which the counts scatter more about the model than chance explains, in variance.
func (m *model) misfit() float64 { return max(1, m.deviance/m.freedom()) }

// levels returns the background on both sides of a term's step, or twice that beneath a term without one.
func (m *model) levels(of term) (before, after float64) {
	before, after = m.value(firstLevel), m.value(firstLevel)
	for _, t := range m.terms {
		if t == of && t.level != 0 {
			before, after = after, m.value(t.level)
			break
		} else if t.level != 0 && m.value(t.centre) < m.value(of.centre) {
			before, after = m.value(t.level), m.value(t.level)
		}
	}
	trend := m.trend(m.value(of.centre))
	return before * trend, after * trend
}

func (m *model) trend(x float64) float64 {
	t := (x - m.middle()) / m.reach()
	return math.Exp(t * (m.value(slope) + t*m.value(curve)))
}

// evaluate sets the counts that each cell expects, and a row of their derivatives for each cell.
func (m *model) evaluate(expected, derivatives []float64) {
	n := len(m.parameters)
	clear(derivatives)
	// The background comes first, since the trend multiplies it and its derivatives alone.
	trends := make([]float64, 0, 64)
	for i := range expected {
		trends = append(trends, m.trend((m.edges[i]+m.edges[i+1])/2))
		derivatives[i*n+firstLevel] = trends[i] * (m.edges[i+1] - m.edges[i])
		expected[i] = m.known[i]
	}
	level := firstLevel
	for _, t := range m.terms {
		g := m.gaussian(t)
		z0 := (m.edges[0] - g.centre) / g.sigma
		density0, below0 := normal(z0)
		for i := range expected {
			z := (m.edges[i+1] - g.centre) / g.sigma
			density, below := normal(z)
			row, share := derivatives[i*n:][:n], below-below0
			expected[i] += g.area * share
			row[t.area] += share
			row[t.centre] -= g.area * (density - density0) / g.sigma
			row[t.sigma] -= g.area * (z*density - z0*density0) / g.sigma
			if t.level != 0 {
				above, rise := trends[i]*g.sigma*(z*below+density-z0*below0-density0), trends[i]*(m.value(t.level)-m.value(level))
				row[level] -= above
				row[t.level] += above
				row[t.centre] -= rise * share
				row[t.sigma] += rise * (density - density0)
			}
			z0, density0, below0 = z, density, below
		}
		if t.level != 0 {
			level = t.level
		}
	}
	middle, reach := m.middle(), m.reach()
	for i := range expected {
		row := derivatives[i*n:][:n]
		background := row[firstLevel] * m.value(firstLevel)
		for _, t := range m.terms {
			if t.level != 0 {
				background += row[t.level] * m.value(t.level)
			}
		}
		t := ((m.edges[i]+m.edges[i+1])/2 - middle) / reach
		row[slope], row[curve] = background*t, background*t*t
		expected[i] = max(expected[i]+background, 1e-9)
	}
}

// plotted returns what the model expects in each bin of the spectrum that its window covers.
func (m *model) plotted(bins int) *Fit {
	first, end := max(0, int(math.Ceil(m.edges[0]))), min(bins, int(m.edges[len(m.edges)-1]))
	fit := &Fit{First: first, Counts: make([]float64, max(0, end-first))}
	gaussians := slices.Clone(m.others)
	for _, t := range m.terms {
		gaussians = append(gaussians, m.gaussian(t))
	}
	level := m.value(firstLevel)
	for i := range fit.Counts {
		fit.Counts[i] = level
	}
	for _, t := range m.terms {
		if t.level != 0 {
			for i := range fit.Counts {
				_, below := normal((float64(first+i) + 0.5 - m.value(t.centre)) / m.value(t.sigma))
				fit.Counts[i] += below * (m.value(t.level) - level)
			}
			level = m.value(t.level)
		}
	}
	edges := []float64{float64(first)}
	for i := range fit.Counts {
		edges = append(edges, float64(first+i+1))
	}
	for i, peaks := range newWindow(edges, nil, gaussians).known {
		fit.Counts[i] = fit.Counts[i]*m.trend(edges[i]+0.5) + peaks
	}
	return fit
}

// shape is what is reported of a peak: its position, FWHM and counts.
type shape [3]float64

// shape measures the sum of a peak's terms at its top and at half of that.
func (m *model) shape(peak int) shape {
	parts, area := make([]gaussian, 0, 4), 0.0
	for _, t := range m.terms {
		if t.peak == peak {
			parts, area = append(parts, m.gaussian(t)), area+m.value(t.area)
		}
	}
	// A spike with few of the counts does not set the width.
	slices.SortFunc(parts, func(a, b gaussian) int { return cmp.Compare(a.sigma, b.sigma) })
	if len(parts) > 1 && parts[0].sigma < parts[1].sigma/3 && parts[0].area < area/4 {
		parts = parts[1:]
	}
	if len(parts) == 1 {
		return shape{parts[0].centre, fwhmPerSigma * parts[0].sigma, area}
	}
	at := func(x float64) (height, slope float64) {
		for _, g := range parts {
			z := (x - g.centre) / g.sigma
			h := g.height() * math.Exp(-z*z/2)
			height, slope = height+h, slope-h*z/g.sigma
		}
		return height, slope
	}
	lo, hi, widest := parts[0].centre, parts[0].centre, 0.0
	for _, g := range parts {
		lo, hi, widest = min(lo, g.centre), max(hi, g.centre), max(widest, g.sigma)
	}
	top := bisect(lo, hi, func(x float64) bool { _, slope := at(x); return slope > 0 })
	height, _ := at(top)
	high := func(x float64) bool { h, _ := at(x); return h > height/2 }
	return shape{top, bisect(top, hi+2*widest, high) - bisect(top, lo-2*widest, high), area}
}

// bisect returns where a condition that holds at from ends on the way to to.
func bisect(from, to float64, holds func(float64) bool) float64 {
	for range 26 {
		if middle := (from + to) / 2; holds(middle) {
			from = middle
		} else {
			to = middle
		}
	}
	return (from + to) / 2
}
