package peaks

import (
	"math"
	"slices"
)

// trendSpread is the σ of a weak prior on slope and curve, which nothing else sets where the background is empty.
const trendSpread = 3

// system is a model's normal equations at one point.
type system struct {
	deviance              float64
	gradient, information []float64
	expected, derivatives []float64
}

func newSystem(m *model) *system {
	n, cells := len(m.parameters), len(m.counts)
	all := make([]float64, n+n*n+cells+cells*n)
	return &system{gradient: all[:n], information: all[n:][:n*n], expected: all[n+n*n:][:cells], derivatives: all[n+n*n+cells:]}
}

func (s *system) evaluate(m *model) {
	m.evaluate(s.expected, s.derivatives)
	s.deviance = (m.value(slope)*m.value(slope) + m.value(curve)*m.value(curve)) / (trendSpread * trendSpread)
	for i, count := range m.counts {
		if s.deviance += 2 * (s.expected[i] - count); count > 0 {
			s.deviance += 2 * count * math.Log1p((count-s.expected[i])/s.expected[i])
		}
	}
}

// linearise fills the gradient and the lower half of the information, after evaluate.
func (s *system) linearise(m *model) {
	n := len(m.parameters)
	clear(s.gradient)
	clear(s.information)
	for _, p := range []int{slope, curve} {
		s.gradient[p], s.information[p*n+p] = -m.value(p)/(trendSpread*trendSpread), 1.0/(trendSpread*trendSpread)
	}
	for i, count := range m.counts {
		// The floor lets a level leave zero, where its information would be infinite.
		row, weight, pull := s.derivatives[i*n:][:n], 1/max(s.expected[i], 0.01), count/max(s.expected[i], 0.01)-1
		for j, d := range row {
			s.gradient[j] += pull * d
			sums, weighted := s.information[j*n:][:j+1], weight*d
			for k := range sums {
				sums[k] += weighted * row[k]
			}
		}
	}
}

// factor is the Cholesky factor of the information of some parameters.
type factor struct {
	free  []int
	lower []float64
}

func (f *factor) set(s *system, damping float64) {
	n, all := len(f.free), len(s.gradient)
	f.lower = slices.Grow(f.lower[:0], n*n)[:n*n]
	for i, p := range f.free {
		for j, q := range f.free[:i+1] {
			sum := s.information[p*all+q]
			for k := range j {
				sum -= f.lower[i*n+k] * f.lower[j*n+k]
			}
			if j < i {
				f.lower[i*n+j] = sum / f.lower[j*n+j]
			} else {
				f.lower[i*n+i] = math.Sqrt(max(sum, 0) + (damping+1e-12)*s.information[p*all+p])
			}
		}
	}
}

// forward solves L·x = the free entries of b. The squared length of x is the variance along b.
func (f *factor) forward(x, b []float64) []float64 {
	x = x[:0]
	for i, p := range f.free {
		sum := b[p]
		for k, known := range x {
			sum -= f.lower[i*len(f.free)+k] * known
		}
		x = append(x, sum/f.lower[i*len(f.free)+i])
	}
	return x
}

// backward solves Lᵀ·x = b in place.
func (f *factor) backward(x []float64) {
	for i := len(x) - 1; i >= 0; i-- {
		for k := i + 1; k < len(x); k++ {
			x[i] -= f.lower[k*len(x)+i] * x[k]
		}
		x[i] /= f.lower[i*len(x)+i]
	}
}

// choose frees the parameters that matter, and that the gradient does not press against a bound.
func (f *factor) choose(m *model, s *system) {
	f.free = f.free[:0]
	for i, p := range m.parameters {
		if s.information[i*len(m.parameters)+i] > 0 && (p.value > p.lo || s.gradient[i] > 0) && (p.value < p.hi || s.gradient[i] < 0) {
			f.free = append(f.free, i)
		}
	}
}

// solve minimises the deviance by Levenberg–Marquardt, within the bounds.
func (m *model) solve() *model {
	const mostSteps = 40
	var f factor
	var step []float64
	s, trial, next := newSystem(m), m.clone(), newSystem(m)
	s.evaluate(m)
	s.linearise(m)
	for i, damping := 0, 1e-3; i < mostSteps && damping < 1e9; i++ {
		f.choose(m, s)
		f.set(s, damping)
		step = f.forward(step, s.gradient)
		f.backward(step)
		copy(trial.parameters, m.parameters)
		for j, index := range f.free {
			p := &trial.parameters[index]
			p.value = min(max(p.value+step[j], p.lo), p.hi)
		}
		if next.evaluate(trial); !(next.deviance <= s.deviance) {
			damping = max(10*damping, 1e-4)
			continue
		}
		gain := s.deviance - next.deviance
		copy(m.parameters, trial.parameters)
		s, next = next, s
		if gain < 0.02*max(1, s.deviance/float64(len(m.counts))) && damping <= 1e-2 {
			break
		}
		s.linearise(m)
		damping /= 10
	}
	m.deviance = s.deviance
	return m
}

// variances returns those of each peak's shape, from the counts' statistics alone.
func (m *model) variances() []shape {
	var f factor
	s := newSystem(m)
	s.evaluate(m)
	s.linearise(m)
	// A Gaussian's width or place is no better known for resting on a bound.
	for i, p := range m.parameters {
		onTerm := slices.ContainsFunc(m.terms, func(t term) bool { return t.centre == i || t.sigma == i })
		if s.information[i*len(m.parameters)+i] > 0 && (p.lo < p.value && p.value < p.hi || onTerm) {
			f.free = append(f.free, i)
		}
	}
	f.set(s, 0)
	all, moved := make([]shape, m.peaks), m.clone()
	for peak := range all {
		var gradients [len(shape{})][]float64
		for i := range gradients {
			gradients[i] = make([]float64, len(m.parameters))
		}
		here := m.shape(peak)
		for _, t := range m.terms {
			if t.peak != peak {
				continue
			}
			for _, p := range [][2]int{{t.area, t.area}, {t.centre, t.sigma}, {t.sigma, t.sigma}} {
				step := 1e-3*m.value(p[1]) + 1e-9
				moved.parameters[p[0]].value += step
				for i, there := range moved.shape(peak) {
					gradients[i][p[0]] = (there - here[i]) / step
				}
				moved.parameters[p[0]] = m.parameters[p[0]]
			}
		}
		for i, gradient := range gradients {
			for _, x := range f.forward(nil, gradient) {
				all[peak][i] += x * x
			}
		}
	}
	return all
}
