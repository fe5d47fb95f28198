package peaks

import (
	"cmp"
	"math"
	"slices"
)

// change makes a model richer. It is taken if it lowers the deviance by more than its cost, in units of the misfit.
type change struct {
	cost  float64
	apply func(m *model) *model // returns the solved model, or nil if it makes no sense
}

// Detectors put tails below a line, so a shoulder there needs more evidence, as does a tail above.
var changes = []change{
	{9, (*model).curved},
	{13, func(m *model) *model { return m.withShoulder(1, 0.12) }},
	{22, func(m *model) *model { return m.withShoulder(-1, 0.12) }},
	{22, func(m *model) *model { return m.withShoulder(1, 0.5) }},
	{9, (*model).withStep},
	{15, func(m *model) *model { return m.withTail(-1) }},
	{30, func(m *model) *model { return m.withTail(1) }},
	{9, (*model).withOwnWidth},
}

// refine makes the best change for as long as one pays. It also returns all the models that it tried.
func refine(m *model) (best *model, tried []*model) {
	const mostChanges = 3
	best, tried = m, []*model{m}
	for range mostChanges {
		var costs []float64
		first, misfit := len(tried), m.misfit()
		for _, c := range changes {
			if c.cost > 20 && m.deviance < m.freedom()+c.cost/2 {
				continue // it cannot pay
			}
			if richer := c.apply(m.clone()); richer != nil {
				tried, costs, misfit = append(tried, richer), append(costs, c.cost), min(misfit, richer.misfit())
			}
		}
		// No model is exact, so with many counts the last hundredths of the deviance do not decide.
		profit, unit := 0.0, max(misfit, m.deviance/300)
		for i, richer := range tried[first:] {
			if gain := (m.deviance-richer.deviance)/unit - costs[i]; gain > profit {
				best, profit = richer, gain
			}
		}
		if m = best; profit == 0 || best.deviance < best.freedom()+math.Sqrt(2*best.freedom()) {
			break
		}
	}
	return best, tried
}

// candidates returns how many of the peaks are no shoulders. Their terms come first.
func (m *model) candidates() int { return m.peaks - m.shoulders }

// main returns the candidate with the most counts.
func (m *model) main() term {
	return slices.MaxFunc(m.terms[:m.candidates()], func(a, b term) int { return cmp.Compare(m.value(a.area), m.value(b.area)) })
}

// isTall reports whether a term is so many times as high as the background.
// A step may have taken in a shoulder, so the ends of the window count too.
func (m *model) isTall(t term, times float64) bool {
	n := len(m.counts)
	before, after := m.levels(t)
	ends := max(m.counts[0]/(m.edges[1]-m.edges[0]), m.counts[n-1]/(m.edges[n]-m.edges[n-1]))
	return m.gaussian(t).height() > times*min(max(before, after), 1.5*ends+1/m.reach())
}

func (m *model) hasRoomFor(parameters float64) bool { return m.freedom() >= parameters+3 }

func (m *model) curved() *model {
	if m.parameters[curve].hi > 0 || !m.hasRoomFor(1) {
		return nil
	}
	m.bend()
	return m.solve()
}

func (m *model) withStep() *model {
	if m.cut || !m.hasRoomFor(1) || slices.ContainsFunc(m.terms, func(t term) bool { return t.level != 0 }) {
		return nil
	}
	m.addStep(m.value(firstLevel))
	return m.solve()
}

// addStep lets the background change its level beneath the main peak. With a steep slope, that could be a peak itself.
func (m *model) addStep(level float64) {
	const steepest = 1.5
	m.terms[m.main().peak].level = m.add(level, 0, math.Inf(1))
	m.parameters[slope] = parameter{min(max(m.value(slope), -steepest), steepest), -steepest, steepest}
}

// bend frees the background's curve, though not so far that it could be a peak itself.
func (m *model) bend() { m.parameters[curve].lo, m.parameters[curve].hi = -1, 3 }

// withShoulder adds a line of the same width on one side of the main one, such as Kβ, starting from a share of the counts.
func (m *model) withShoulder(side, share float64) *model {
	const leastSigmas, leastShare = 1.5, 0.02
	if m.shoulders > 0 || !m.isTall(m.main(), 2.5) || !m.hasRoomFor(2) {
		return nil
	}
	parent, excess := m.main(), m.deviance-m.freedom()
	g := m.gaussian(parent)
	// The two start 2.2σ apart, with the mean and the variance of the one.
	sigma := g.sigma / math.Sqrt(1+2.2*2.2*share*(1-share))
	far := g.centre + side*4*g.sigma
	t := term{area: m.add(share*g.area, 0, math.Inf(1)), centre: m.add(g.centre+side*2.2*sigma*(1-share), min(g.centre, far), max(g.centre, far)), sigma: parent.sigma, peak: m.peaks}
	m.parameters[parent.area].value *= 1 - share
	m.parameters[parent.centre].value -= side * 2.2 * sigma * share
	m.parameters[parent.sigma].value = max(sigma, m.parameters[parent.sigma].lo)
	m.terms, m.peaks, m.shoulders = append(m.terms, t), m.peaks+1, 1
	shoulder := m.solve().gaussian(t)
	for _, other := range m.terms[:m.candidates()] {
		if math.Abs(m.value(other.centre)-shoulder.centre) < leastSigmas*shoulder.sigma {
			return nil
		}
	}
	// With many counts, any second Gaussian improves a shape that is not quite one. A real line mends it.
	mends := m.deviance-m.freedom() < max(excess/4, 3*math.Sqrt(2*m.freedom()))
	if !mends || shoulder.area < leastShare*m.value(parent.area) || shoulder.centre == far || math.Abs(shoulder.centre-m.middle()) > m.reach()-shoulder.sigma {
		return nil
	}
	return m
}

// withOwnWidth frees the width of a shoulder.
func (m *model) withOwnWidth() *model {
	i := slices.IndexFunc(m.terms, func(t term) bool { return t.peak >= m.candidates() })
	if i < 0 || m.terms[i].sigma != m.main().sigma || !m.hasRoomFor(1) {
		return nil
	}
	sigma := m.value(m.terms[i].sigma)
	m.terms[i].sigma = m.add(sigma, sigma/1.1, sigma*1.1)
	return m.solve()
}

// withTail adds a wider Gaussian to the main peak, for a tail on one side or both.
func (m *model) withTail(side float64) *model {
	parent := m.main()
	g := m.gaussian(parent)
	if !m.isTall(parent, 2) || !m.hasRoomFor(3) {
		return nil
	}
	near, far := g.centre-side*g.sigma/4, g.centre+side*2*g.sigma
	t := term{area: m.add(g.area/5, 0, math.Inf(1)), centre: m.add(g.centre, min(near, far), max(near, far)),
		sigma: m.add(1.7*g.sigma, 1.1*g.sigma, 3*g.sigma), peak: parent.peak}
	m.parameters[parent.area].value *= 0.8
	m.parameters[parent.sigma].value = max(0.9*g.sigma, m.parameters[parent.sigma].lo)
	m.terms = append(m.terms, t)
	if m.solve(); math.Abs(m.value(t.centre)-m.value(parent.centre)) > 1.2*m.value(t.sigma) {
		return nil
	}
	return m
}

// without returns the best model that lacks a peak, but keeps its step.
func (m *model) without(peak int) *model {
	m = m.clone()
	m.bend()
	for _, t := range m.terms {
		if t.peak != peak {
			continue
		}
		spread := m.value(t.area) / (2 * m.reach())
		m.parameters[t.area] = parameter{}
		m.parameters[firstLevel].value += spread / 2
		if t.level != 0 {
			m.parameters[t.level].value += spread
			m.parameters[slope].lo = -5
			m.parameters[t.centre].lo -= m.value(t.sigma)
			m.parameters[t.centre].hi += m.value(t.sigma)
			m.parameters[t.sigma].lo /= 8
		}
	}
	return m.solve()
}

// doubts returns the variances that come of not knowing which model is right: the squared
// differences from the others, each weighted by its chance after Akaike.
func (m *model) doubts(peak int, tried []*model) (doubts shape) {
	const costOfParameter = 3
	own := m.shape(peak)
	for _, other := range tried {
		if other == m || peak >= other.peaks {
			continue
		}
		worse := (other.deviance-m.deviance)/min(m.misfit(), other.misfit()) + costOfParameter*float64(len(other.parameters)-len(m.parameters))
		// One that fits better has lost for being less plausible.
		if chance := 1 / (1 + math.Exp(max(worse, 1)/2)); chance > 1e-4 {
			nearest := other.shape(0)
			for rival := 1; rival < other.peaks; rival++ {
				if s := other.shape(rival); math.Abs(s[0]-own[0]) < math.Abs(nearest[0]-own[0]) {
					nearest = s
				}
			}
			for i, value := range nearest {
				doubts[i] = max(doubts[i], chance*(value-own[i])*(value-own[i]))
			}
		}
	}
	return doubts
}
