package fit

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/compute"
)

// Objective is what a fit minimises.
type Objective string

// The objectives.
const (
	// ChiSquare is Σ((y-f)/error)². Without errors they count as 1, and the
	// parameters' errors come from the scatter of the points.
	ChiSquare Objective = "chi2"
	// Poisson is the deviance 2·Σ(f - y + y·ln(y/f)) of counts, which is
	// unbiased where they are few. A model below zero expects no counts.
	Poisson Objective = "poisson"
)

// Range is the numbers from Lo to Hi. Either may be infinite.
type Range struct{ Lo, Hi float64 }

var everything = Range{math.Inf(-1), math.Inf(1)}

// Options are the settings of a fit. The maps go by the parameters' names.
type Options struct {
	Model     Model
	Objective Objective          // ChiSquare by default
	Start     map[string]float64 // the others are estimated from each curve
	Fixed     map[string]float64
	Bounds    map[string]Range // both ends included
	// Range is that of x; Hi is not included. Without one, an S-curve that shows the edge
	// of the noise and that of the photons is fitted only around the latter.
	Range      *Range
	Iterations int // the most evaluations of the model in a fit; 200 by default
	Threads    int // of Each; all cores by default
}

// leastSigma keeps a width positive.
const leastSigma = 1e-12

// set holds parameters as bits.
type set uint

func (s set) has(k int) bool { return s>>k&1 != 0 }

// plan is Options by the parameters' positions.
type plan struct {
	*definition
	objective     Objective
	within        Range
	iterations    int
	start, lo, hi vector // NaN starts are estimated
	fixed         set
	shape         set     // of the parameters that are not heights
	sigma         int     // or -1
	direction     float64 // of an S-curve whose range is left open, or 0
}

// Check returns an error if the options contradict the model or each other.
func (o Options) Check() error {
	_, err := o.plan()
	return cmp.Or(err, compute.Options{Threads: o.Threads}.Check())
}

func (o Options) plan() (plan, error) {
	model, err := ParseModel(string(o.Model))
	if err != nil {
		return plan{}, err
	}
	p := plan{definition: model.definition(), objective: cmp.Or(o.Objective, ChiSquare),
		within: *cmp.Or(o.Range, &everything), iterations: cmp.Or(o.Iterations, 200)}
	switch {
	case p.objective != ChiSquare && p.objective != Poisson:
		return plan{}, fmt.Errorf("the objective is %s or %s, not %q", ChiSquare, Poisson, p.objective)
	case !(p.within.Lo < p.within.Hi):
		return plan{}, fmt.Errorf("a fit's range needs LO < HI, not %v:%v", p.within.Lo, p.within.Hi)
	case p.iterations < 0:
		return plan{}, fmt.Errorf("a fit cannot have %d iterations", p.iterations)
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(o.Start)), slices.Sorted(maps.Keys(o.Fixed)), slices.Sorted(maps.Keys(o.Bounds))) {
		if !slices.Contains(p.parameters, name) {
			return plan{}, fmt.Errorf("%s has no parameter %q; it has %s", model, name, strings.Join(p.parameters, ", "))
		}
	}
	if o.Range == nil {
		p.direction = map[Model]float64{RisingScurve: rising, FallingScurve: falling}[model]
	}
	p.sigma = slices.Index(p.parameters, "sigma")
	for k := range p.parameters {
		if err := p.constrain(k, o); err != nil {
			return plan{}, err
		}
	}
	return p, nil
}

func (p *plan) constrain(k int, o Options) error {
	name := p.parameters[k]
	if name == "mu" || name == "sigma" || strings.HasPrefix(name, "kb_") {
		p.shape |= 1 << k
	}
	bounds, bounded := o.Bounds[name]
	if !bounded {
		bounds = everything
	}
	if k == p.sigma {
		bounds.Lo = max(bounds.Lo, leastSigma)
	}
	start, given := o.Start[name]
	if value, fixed := o.Fixed[name]; fixed {
		if given {
			return fmt.Errorf("%s is fixed, and so cannot have a start value", name)
		}
		start, given, p.fixed = value, true, p.fixed|1<<k
	}
	switch {
	case !(bounds.Lo < bounds.Hi):
		return fmt.Errorf("the bounds of %s need LO < HI, not %v:%v", name, bounds.Lo, bounds.Hi)
	case !given:
		start = math.NaN()
	case !finite(start) || start < bounds.Lo || start > bounds.Hi:
		return fmt.Errorf("%s cannot be %v: it is a finite number from %v to %v", name, start, bounds.Lo, bounds.Hi)
	}
	p.start[k], p.lo[k], p.hi[k] = start, bounds.Lo, bounds.Hi
	return nil
}
