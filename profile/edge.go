package profile

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

// An edge's profile has so many bins on each side by default, and its MTF as many points as both sides have.
const (
	sideBins      = 200
	frequencyStep = 0.01
)

// edgeProjector has bins within half of the curve, whose width may be 0 for the default. It takes only the stretch in
// which they all lie on the sensor, so that light which varies along the edge weighs on them alike. It is nil without one.
func (t *track) edgeProjector(c *Curve, half, width float64) (*projector, error) {
	p, from, to := newProjector(c, t.light), c.From, c.To
	// The last slice may hold the corner at which the edge ends.
	if from > 0 && to-from > 3*t.slice {
		from += t.slice
	}
	if to < 2*t.middle-t.slice/2 && to-from > 3*t.slice {
		to -= t.slice
	}
	width = cmp.Or(width, half/sideBins)
	side := max(math.Round(half/width), 1)
	half = (side + 0.5) * width
	taken := 0.0
	for u := range p.takes {
		p.takes[u] = float64(u) >= math.Floor(from) && float64(u) < to
		for _, at := range [...]float64{float64(u), float64(u) + 0.999} {
			v := c.At(at)
			p.takes[u] = p.takes[u] && t.light.isInner(t.turn(at, v-half/p.cosine)) && t.light.isInner(t.turn(at, v+half/p.cosine))
		}
		if p.takes[u] {
			taken++
		}
	}
	if taken < max(4, (to-from)/3) {
		return nil, nil
	}
	return p, p.cut(Bins{c.Coefficients[0] - half, width, 2*int(side) + 1}, max(c.Sigma/8, leastSigma/4))
}

// edgeReach returns how far each way the sample shows a plain edge along the curve, or 0 if it shows none.
func (t *track) edgeReach() float64 {
	const usual = 5 // pixels, which hold the tails of any sensor's spread
	c := t.curve()
	half := float64(usual)
	for half < 10*c.Sigma {
		half *= 2
	}
	for ; half >= max(1, 4*c.Sigma); half /= 2 {
		if p, _ := t.edgeProjector(&c, half, 0); p != nil && p.areas != nil {
			if m := p.edgeIn(p.ofSample(), half); m != nil && t.length/p.cosine > 8*c.Sigma {
				return half
			}
		}
	}
	return 0
}

// provesEdge wants the curve known better than the edge is wide. One that weaves across a line can look like a step too.
func (t *track) provesEdge() bool {
	const sharp = 0.15 // pixel
	return t.edgeReach() > 0 && t.errorOf(0) < max(t.curve().Sigma, sharp)
}

// edgeIn returns nil unless the counts show a step between two sides on which the light changes much less.
func (p *projector) edgeIn(counts []float64, half float64) *mixture {
	const leastContrast, worstMisfit = 0.03, 0.1
	m := p.around(Edge, counts, p.curve.Coefficients[0], p.curve.Sigma, half).fitFeature(p.curve.Sigma, certain)
	if m == nil {
		return nil
	}
	dark, bright := m.sidesAt(0)
	rise := m.rise()
	if !(bright-dark > leastContrast*bright) || rise > 0.7*half {
		return nil
	}
	// Beyond a line's flank, the light falls again.
	for _, zone := range [...][2]float64{{0.25, 0.5}, {0.5, 0.75}, {0.75, 1}} {
		lo, hi := zone[0]*half, zone[1]*half
		if m.facing*(m.levelIn(lo, hi)-m.levelIn(-hi, -lo)) < (bright-dark)/8 {
			return nil
		}
	}
	for _, at := range [...]float64{-1, 1} {
		farDark, farBright := m.sidesAt(at * half)
		change := farDark - dark
		if at*m.facing > 0 {
			change = farBright - bright
		}
		if math.Abs(change) > 0.7*(bright-dark) && math.Abs(change)*rise/half > 0.05*(bright-dark) || !(farBright-farDark > 0) {
			return nil
		}
	}
	// The misfit beyond noise, as a share of the step.
	var misfit, scale float64
	for i, expected := range m.expect(nil) {
		if m.areas[i] > 0 {
			misfit += (squared(m.counts[i]-expected) - 2*max(expected, 1)) / m.areas[i]
			scale += m.areas[i] * squared(bright-dark)
		}
	}
	if misfit > worstMisfit*worstMisfit*scale {
		return nil
	}
	return m
}

// sidesAt returns the light that the dark and the bright side would have at a place.
func (m *mixture) sidesAt(at float64) (dark, bright float64) {
	left := m.lightAt(at) * m.groundAt(at)
	right := left + m.lightAt(at)*m.facing*m.terms().area()
	if m.facing < 0 {
		return right, left
	}
	return left, right
}

// rise returns the distance from 10% to 90% of the step.
func (m *mixture) rise() float64 {
	terms := m.terms()
	return terms.quantile(0.9, 3*m.half) - terms.quantile(0.1, 3*m.half)
}

// fallsTo returns the first frequency at which the MTF has a value, or nil if that is beyond what bins of a width show.
func (m *mixture) fallsTo(value, width float64) *float64 {
	terms := m.terms()
	below := func(frequency float64) bool { return terms.transferAt(frequency) <= value }
	for frequency := 0.01 / m.half; frequency < 0.5/width; frequency *= 1.01 {
		if below(frequency) {
			return new(border(frequency/1.01, frequency, below))
		}
	}
	return nil
}

// widened returns the mixture with the widest terms that raise its deviance by under 1. Noise can make an edge of few
// photons look sharp, and derivatives at a width near 0 do not show that.
func (m *mixture) widened() *mixture {
	widest, tried := m, m.clone()
	for range 50 {
		for j := range tried.kinds {
			tried.values[firstTerm+j*perTerm+logWidth] += 0.1
		}
		if tried.weigh(); tried.deviance < m.deviance+1 {
			widest = tried.clone()
		}
	}
	return widest
}

// describeEdge fills in the Spread and the Transfer.
func (p *projector) describeEdge(m *mixture, into *Projection) {
	var frequencies []float64
	for i := range 2*sideBins + 1 {
		frequencies = append(frequencies, float64(i)/(1/frequencyStep))
	}
	measure := func(m *mixture) []float64 {
		terms := m.terms()
		lo, hi := terms.halfMaxima()
		values := []float64{terms.quantile(0.5, m.half), hi - lo, m.rise()}
		for _, frequency := range frequencies {
			values = append(values, terms.transferAt(frequency))
		}
		return values
	}
	values, errs := m.errorsOf(measure)
	// An edge says little of its spread's shape, so the errors allow for the next best.
	rival := cmp.Or(m.rival, m)
	for i, other := range measure(rival) {
		errs[i] = math.Hypot(errs[i], (other-values[i])*min((m.deviance-rival.deviance)/2, 1))
	}
	for i, other := range measure(m.widened()) {
		errs[i] = max(errs[i], math.Abs(other-values[i]))
	}
	terms, area := m.terms(), p.fullArea()
	dark, bright := m.sidesAt(values[0])
	into.Spread = &Spread{m.centre + values[0], errs[0], values[1], errs[1], FromShape, m.trace(area)}
	t := &Transfer{Rise: values[2], RiseError: errs[2], DarkShare: max(dark/bright, 0), MTF50: m.fallsTo(0.5, p.fine.Width), MTF10: m.fallsTo(0.1, p.fine.Width),
		Frequencies: frequencies, MTF: values[3:], MTFErrors: errs[3:]}
	bins := p.bins()
	for i, count := range into.Counts {
		at := bins.Centre(i) - m.centre
		dark, bright := m.sidesAt(min(max(at, -m.half), m.half))
		fitted := terms.shareBelow(at)
		if m.facing < 0 {
			fitted = 1 - fitted
		}
		t.ESF, t.ESFErrors = append(t.ESF, (count/area-dark)/(bright-dark)), append(t.ESFErrors, into.Errors[i]/area/(bright-dark))
		t.FittedESF, t.LSF = append(t.FittedESF, fitted), append(t.LSF, (terms.shareBelow(at+bins.Width/2)-terms.shareBelow(at-bins.Width/2))/bins.Width)
	}
	into.Transfer = t
}

func (p *Profile) projectEdge(ctx context.Context, in *input, t *track) error {
	half := t.edgeReach()
	pr, err := t.edgeProjector(&p.Curve, half, min(in.Bin, half/2))
	if err != nil || pr == nil {
		return cmp.Or(err, fmt.Errorf("bins of %v pixels reach beyond the sensor on one side of the edge", in.Bin))
	}
	err = p.project(ctx, in, pr, func(photons *tally, into *Projection) {
		if m := pr.edgeIn(photons.counts, half); m != nil {
			pr.describeEdge(m, into)
		}
	})
	switch {
	case err != nil:
		return err
	case p.Spread == nil:
		return notFound(Edge, p.Photons)
	}
	p.PositionError = max(p.PositionError, t.errorOf(0))
	var places []float64
	for u, taken := range pr.takes {
		if taken {
			places = append(places, p.At(float64(u)+0.5))
		}
	}
	if crossed := slices.Max(places) - slices.Min(places); crossed < 0.9 {
		p.Warnings = append(p.Warnings, fmt.Errorf("the edge crosses only %.2f of a pixel, so the result holds for that part of a pixel; tilt it by a few degrees for the mean over a pixel", crossed))
	}
	return nil
}

func squared(x float64) float64 { return float64(x * x) }
