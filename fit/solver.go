package fit

import "math"

const (
	// A fit ends when a full step promises less than this share of a point's
	// mean cost. That step is a thirtieth of an error long, and is still taken.
	tolerance = 1e-3
	// Where no step helps, as at a kink of the cost, a fit counts as converged if a full step promised less than this.
	looseTolerance = 1

	firstDamping, mostDamping = 1e-3, 1e9
	settlingSteps             = 3
)

// state is the cost at some parameters, and the normal equations of a step from there.
type state struct {
	p vector
	// products holds the weighted products of the workspace's columns, up to the diagonal.
	products [columnCount * columnCount]float64
	pull     *vector // the residuals' row, which is minus half the cost's gradient
	cost     float64
}

func (s *state) row(k int) []float64 { return s.products[k*columnCount:][:columnCount] }

// measure completes a state from its parameters.
func (f *Fitter) measure(s *state) {
	w, count := &f.work, len(f.parameters)
	f.evaluate(w, &s.p)
	residuals, weight := w.column(count), w.weight
	if f.objective == Poisson {
		s.cost, weight = w.deviance(residuals), w.counting
	} else {
		combine(residuals, term{1, w.y}, term{-1, w.value})
	}
	for k := range count + 1 {
		if k%4 == 0 {
			triangle(s.products[k*columnCount+k:], weight, w.columns[k*len(weight):])
		}
		for j := 0; j < k&^3; j += 4 {
			dots((*[4]float64)(s.row(k)[j:]), weight, w.column(k), w.columns[j*len(weight):])
		}
	}
	s.pull = (*vector)(s.row(count))
	if f.objective == ChiSquare {
		s.cost = s.row(count)[count]
	}
}

// deviance returns the Poisson cost, and sets the weights and residuals with
// which a least-squares step follows its gradient.
func (w *workspace) deviance(residuals []float64) (cost float64) {
	// An empty bin's weight of 1/f would pin a background that has reached zero.
	const leastExpected = 1e-3
	for i, y := range w.y {
		f, exposure := w.value[i], w.weight[i]
		switch {
		case y > 0:
			cost += exposure * (f - y + y*math.Log(y/f))
			w.counting[i], residuals[i] = exposure/f, y-f
		case f < 0:
			w.counting[i], residuals[i] = 0, 0
		default:
			cost += exposure * f
			f = max(f, leastExpected)
			w.counting[i], residuals[i] = exposure/f, -f
		}
	}
	return 2 * cost
}

// lift raises a background that starts at or below zero, where counts are impossible.
func (f *Fitter) lift() {
	if f.objective == Poisson && !finite(f.best.cost) && f.parameters[0] == "p0" && !f.fixed.has(0) {
		lowest, _ := extremes(f.work.value)
		f.best.p[0] = min(f.best.p[0]-lowest+0.5, f.hi[0])
		f.measure(f.best)
	}
}

// minimise goes from the start values in f.best to a result.
func (f *Fitter) minimise(r *Result) Status {
	f.rounding = 1e-20 * f.work.squares
	f.measure(f.best)
	f.lift()
	if !finite(f.best.cost + f.rounding) {
		return Singular
	}
	var equations system
	damping := 0.0
	if f.settle {
		f.descend(&equations, f.fixed|f.shape, settlingSteps, 0)
		damping = firstDamping
	}
	if status := f.descend(&equations, f.fixed, f.iterations, damping); status != Converged {
		return status
	}
	r.Values, r.Cost = f.best.p, max(f.best.cost, 0)
	equations.variances(&r.Errors)
	scale, status := 1.0, Converged
	if f.scattered {
		scale = math.NaN()
		if freedom := r.Points - equations.size; freedom > 0 {
			scale = r.Cost / float64(freedom)
		}
	}
	for k := range f.parameters {
		if r.Errors[k] != 0 {
			r.Errors[k] = math.Sqrt(scale * r.Errors[k])
		} else if !f.fixed.has(k) {
			status = AtBound
		}
	}
	return status
}

// descend moves f.best downhill. If it converges, it leaves the undamped equations there factored.
func (f *Fitter) descend(equations *system, frozen set, steps int, damping float64) Status {
	gained := math.Inf(1)
	for {
		best := f.best
		held, unit := frozen|f.pressed(), best.cost/float64(f.work.points)+f.rounding
		regular := equations.factor(best, len(f.parameters), held, 0)
		promise := math.Inf(1)
		if regular {
			promise = f.advance(equations)
			if promise <= tolerance*unit {
				best.p, best.cost = f.trial.p, best.cost-promise
				return Converged
			} else if promise <= looseTolerance*unit && gained <= tolerance*unit/100 {
				return Converged
			}
		} else {
			damping = max(damping, firstDamping*firstDamping)
		}
		for ; f.best == best; steps-- {
			if steps == 0 || damping > mostDamping {
				if !regular {
					return Singular
				} else if steps > 0 && promise <= looseTolerance*unit {
					equations.factor(best, len(f.parameters), held, 0)
					return Converged
				}
				return NotConverged
			}
			if damping > 0 {
				if !equations.factor(best, len(f.parameters), held, damping) {
					return Singular
				}
				f.advance(equations)
			}
			damping = f.try(damping)
		}
		gained = best.cost - f.best.cost
	}
}

// pressed returns the parameters that lie on a bound and are pulled across it.
func (f *Fitter) pressed() (held set) {
	for k := range f.parameters {
		if p, pull := f.best.p[k], f.best.pull[k]; p <= f.lo[k] && pull <= 0 || p >= f.hi[k] && pull >= 0 {
			held |= 1 << k
		}
	}
	return held
}

// advance sets the trial's parameters to one step on, within the bounds. It
// returns by how much the step would lower the cost if it were undamped and unbounded.
func (f *Fitter) advance(equations *system) (promise float64) {
	var move vector
	promise = equations.solve(f.best.pull, &move)
	for k := range f.parameters {
		p, lo := f.best.p[k]+move[k], f.lo[k]
		if k == f.sigma {
			// A peak that collapses between two points never grows back.
			lo = max(lo, f.best.p[k]/3)
		}
		if p < lo {
			p = lo
		} else if p > f.hi[k] {
			p = f.hi[k]
		}
		f.trial.p[k] = p
	}
	return promise
}

// try takes the trial if it is better, and returns the next damping.
func (f *Fitter) try(damping float64) float64 {
	f.measure(f.trial)
	if !(f.trial.cost < f.best.cost) {
		return max(8*damping, firstDamping)
	}
	// A step that gains far less than its slope promised went too far, and so would the next.
	slope := 0.0
	for k := range f.parameters {
		slope += f.best.pull[k] * (f.trial.p[k] - f.best.p[k])
	}
	overshot := f.best.cost-f.trial.cost < slope/4
	f.best, f.trial = f.trial, f.best
	if overshot {
		return max(3*damping, firstDamping)
	}
	return damping / 5
}
