package profile

import (
	"math"
	"slices"
)

// histogram is the counts around a feature, in bins that widen with the distance from it.
type histogram struct {
	of            Feature
	centre, half  float64   // of its range
	ends          []float64 // of the bins, from the centre
	counts, areas []float64
	// The terms of a fit have widths in this range, and lie within so far of the centre.
	narrowest, widest, farthest float64
}

// around gathers the fine bins within half of the centre of a feature of about σ.
func (p *projector) around(of Feature, counts []float64, centre, sigma, half float64) *histogram {
	h := &histogram{of: of, centre: centre, half: half, narrowest: p.fine.Width / 3, widest: half / 3, farthest: half}
	if of == Edge {
		h.farthest = min(half/2, 5*sigma)
	}
	offset := func(bin int) float64 { return p.fine.First + float64(bin)*p.fine.Width - centre }
	binAt := func(position float64) int {
		return int(min(max(math.Round((position-p.fine.First)/p.fine.Width), 0), float64(p.fine.Count)))
	}
	bin, end := binAt(centre-half), binAt(centre+half)
	for h.ends = []float64{offset(bin)}; bin < end; h.ends = append(h.ends, offset(bin)) {
		var count, area float64
		for n := max(1, int((sigma/8+math.Abs(offset(bin))/24)/p.fine.Width)); n > 0 && bin < end; n, bin = n-1, bin+1 {
			count, area = count+counts[bin], area+p.areas[bin]
		}
		h.counts, h.areas = append(h.counts, count), append(h.areas, area)
	}
	return h
}

// A mixture's parameters are a polynomial for the ground, one for the light that multiplies all, and then those of each term.
const (
	ground = iota
	groundSlope
	groundBend
	lightSlope
	lightBend
	firstTerm
)

// A term's parameters.
const (
	logArea = iota
	centreOf
	logWidth
	logSmear
	perTerm
)

// kind is what a fit does not change of a term.
type kind struct {
	shape
	concentric bool // with the first term
}

// mixture models the photons for each pixel across a feature. Its spread function is a sum of as many terms as
// the photons call for, so it can take any shape, but follows no noise.
type mixture struct {
	*histogram
	facing   float64 // −1 for an edge that falls, and otherwise 1
	kinds    []kind
	values   []float64
	free     []int // the parameters that are fitted
	deviance float64
	rival    *mixture // the best with a further term, which the counts did not call for
}

func (m *mixture) clone() *mixture {
	c := *m
	c.kinds, c.values, c.free = slices.Clone(m.kinds), slices.Clone(m.values), slices.Clone(m.free)
	return &c
}

// centreAt returns the parameter that is a term's centre.
func (m *mixture) centreAt(j int) int {
	if m.kinds[j].concentric {
		j = 0
	}
	return firstTerm + j*perTerm + centreOf
}

func (m *mixture) terms() spreadFunction {
	terms := make(spreadFunction, len(m.kinds))
	for j, k := range m.kinds {
		own := m.values[firstTerm+j*perTerm:]
		terms[j] = term{k.shape, math.Exp(own[logArea]), m.values[m.centreAt(j)], math.Exp(own[logWidth]), 0}
		if k.shape == flatTop {
			terms[j].smear = math.Exp(own[logSmear])
		}
	}
	return terms
}

func (m *mixture) addTerm(k kind, area, centre, width float64) {
	first := len(m.values)
	m.kinds, m.values = append(m.kinds, k), append(m.values, math.Log(area), centre, math.Log(width), 0)
	if m.free = append(m.free, first+logArea, first+logWidth); !k.concentric {
		m.free = append(m.free, first+centreOf)
	}
}

func (m *mixture) groundAt(at float64) float64 { return polynomial(m.values[:lightSlope], at/m.half) }

func (m *mixture) lightAt(at float64) float64 {
	return 1 + at/m.half*polynomial(m.values[lightSlope:firstTerm], at/m.half)
}

// expect returns the counts that each bin should have, and visits their derivatives by all parameters.
func (m *mixture) expect(visit func(bin int, expected float64, derivatives []float64)) []float64 {
	expected, derivatives := make([]float64, len(m.counts)), make([]float64, len(m.values))
	// The terms are averaged over each bin, so the bins' width does not blur what is measured.
	order, terms, before := integral, m.terms(), make([][perTerm]float64, len(m.kinds))
	if m.of == Edge {
		order = secondIntegral
	}
	for j, t := range terms {
		before[j] = t.primitive(order, m.ends[0])
	}
	for i := range expected {
		lo, hi := m.ends[i], m.ends[i+1]
		at := (lo + hi) / 2
		x, level, scale := at/m.half, m.groundAt(at), m.areas[i]*m.lightAt(at)
		clear(derivatives)
		for j, t := range terms {
			next, own := t.primitive(order, hi), firstTerm+j*perTerm
			level += m.facing * (next[logArea] - before[j][logArea]) / (hi - lo)
			for k, parameter := range [...]int{own + logArea, m.centreAt(j), own + logWidth, own + logSmear} {
				derivatives[parameter] += scale * m.facing * (next[k] - before[j][k]) / (hi - lo)
			}
			before[j] = next
		}
		copy(derivatives, []float64{scale, scale * x, scale * x * x, m.areas[i] * level * x, m.areas[i] * level * x * x})
		if expected[i] = scale * level; visit != nil {
			visit(i, expected[i], derivatives)
		}
	}
	return expected
}

// cushion is added to what a bin holds and to what it should, so that a ground of 0 is no border to the fit.
const cushion = 0.1

// weigh sets the Poisson deviance.
func (m *mixture) weigh() {
	m.deviance = 0
	for i, expected := range m.expect(nil) {
		count := m.counts[i] + cushion
		if expected += cushion; !(expected > 0) {
			m.deviance = math.Inf(1)
			return
		}
		m.deviance += 2 * (expected - count + count*math.Log(count/expected))
	}
}

func (m *mixture) equations() normalEquations {
	e, free := newNormalEquations(len(m.free)), make([]float64, len(m.free))
	m.expect(func(bin int, expected float64, derivatives []float64) {
		for i, parameter := range m.free {
			free[i] = derivatives[parameter]
		}
		weight := 1 / max(expected+cushion, cushion/2)
		e.add(free, weight, weight*(m.counts[bin]-expected))
	})
	for i, row := range e.matrix { // a term that has left the range has no derivatives
		row[i] += 1e-30
	}
	return e
}

// fitted returns the mixture with the likeliest parameters, by Levenberg–Marquardt.
func (m *mixture) fitted() *mixture {
	m.confine()
	m.weigh()
	damping := 1e-3
	for range 60 {
		e, before := m.equations(), m.deviance
		for ; damping < 1e6 && m.deviance == before; damping *= 8 {
			factor := e.factor(len(m.free), damping)
			if factor == nil {
				continue
			}
			tried := m.clone()
			for i, step := range factor.solve(e.right) {
				tried.values[m.free[i]] += step
			}
			tried.confine()
			if tried.weigh(); tried.deviance < before {
				m, damping = tried, max(damping/64, 1e-9)
			}
		}
		if !(before-m.deviance > 0.005+1e-4*m.deviance) {
			break
		}
	}
	return m
}

func (m *mixture) confine() {
	for j := range m.kinds {
		own := m.values[firstTerm+j*perTerm:]
		own[centreOf] = min(max(own[centreOf], -m.farthest), m.farthest)
		own[logWidth] = min(max(own[logWidth], math.Log(m.narrowest)), math.Log(m.widest))
		own[logSmear] = min(max(own[logSmear], math.Log(m.narrowest)), math.Log(m.half/2))
	}
}

func (m *mixture) reducedDeviance() float64 {
	return m.deviance / float64(max(len(m.counts)-len(m.free), 1))
}

// errorsOf returns what is measured on the mixture, and the errors of that.
func (m *mixture) errorsOf(measure func(*mixture) []float64) (values, errors []float64) {
	values = measure(m)
	e, derivatives := m.equations(), make([][]float64, len(values))
	for i, parameter := range m.free {
		step := min(0.01/math.Sqrt(e.matrix[i][i]), 0.01)
		moved := m.clone()
		moved.values[parameter] += step
		for k, value := range measure(moved) {
			derivatives[k] = append(derivatives[k], (value-values[k])/step)
		}
	}
	factor := e.factor(len(m.free), 1e-6)
	for _, by := range derivatives {
		errors = append(errors, factor.errorOf(by)*math.Sqrt(max(1, m.reducedDeviance())))
	}
	return values, errors
}
