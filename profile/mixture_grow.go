package profile

import (
	"math"
	"slices"
)

// certain is the gain in deviance that shows a feature. Noise gives up to about 40 somewhere on a large sensor.
const certain = 64

// fitFeature returns the mixture of a feature of about σ, or nil if the counts do not show one with such a gain in deviance.
func (h *histogram) fitFeature(sigma, gain float64) *mixture {
	const fewestBins, mostKinds = 12, 6
	left, right := h.levelIn(-h.half, -h.half/2), h.levelIn(h.half/2, h.half)
	if len(h.counts) < fewestBins || total(h.counts) == 0 {
		return nil
	}
	bare := &mixture{histogram: h, facing: 1, values: make([]float64, firstTerm), free: []int{ground}}
	m := bare.clone()
	if h.of == Edge {
		m.values[ground], m.facing = left, math.Copysign(1, right-left)
		m.addTerm(kind{}, max(math.Abs(right-left), 1e-9), 0, sigma)
	} else {
		m.values[ground] = min(left, right)
		m.addTerm(kind{}, max(3*sigma*(h.levelIn(-sigma, sigma)-m.values[ground]), 1e-9), 0, sigma)
	}
	m = m.fitted()
	// A sharp edge's blur is the sensor's own. Few photons, or a lit dark side, hardly show its tails, so it starts with them.
	const sharp = 0.1 // pixels of σ
	if h.of == Edge && m.terms()[0].width < sharp {
		m.kinds[0].shape = tailed
		m = m.fitted()
	}
	for len(m.kinds) < mostKinds {
		richer, calledFor := m.enriched()
		if !calledFor {
			m.rival = richer
			break
		}
		m = richer
	}
	bare.values[ground], bare.free = h.levelIn(-h.half, h.half), []int{ground, groundSlope}
	if !(bare.fitted().deviance-m.deviance > gain*max(1, m.reducedDeviance())) {
		return nil
	}
	return m
}

func total(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum
}

// levelIn returns the photons for each pixel in the bins that reach into a range.
func (h *histogram) levelIn(lo, hi float64) float64 {
	var count, area float64
	for i := range h.counts {
		if h.ends[i+1] > lo && h.ends[i] < hi {
			count, area = count+h.counts[i], area+h.areas[i]
		}
	}
	return count / max(area, 1e-300)
}

// enriched returns the mixture with the addition that gains most beyond what noise could. If none does, it returns the best further term.
func (m *mixture) enriched() (best *mixture, calledFor bool) {
	// The gains in deviance that each addition must bring.
	const parameterCost, shapeCost, concentricCost, ownTermCost = 9, 4, 12, 18
	const tailCost = 2.5 // since sensors have tails, which an edge hardly shows
	slopes := []int{groundSlope, groundBend}
	if m.of == Edge {
		slopes = []int{lightSlope, lightBend, groundSlope}
	}
	most, rival := 0.0, m
	try := func(cost float64, change func(*mixture)) {
		tried := m.clone()
		change(tried)
		tried = tried.fitted()
		isConcentric := cost == concentricCost
		if isConcentric && m.of == Edge && len(m.kinds) == 1 && m.kinds[0].shape != tailed && tried.terms().isCoreWithTail() {
			cost = tailCost
		}
		// What no term can fit, such as a trace of the pixels' grid, raises the bar.
		if gain := m.deviance - tried.deviance - cost*max(1, tried.reducedDeviance()); gain > most {
			best, most = tried, gain
		} else if tried.deviance < rival.deviance && isConcentric {
			rival = tried
		}
	}
	for _, parameter := range slopes {
		if !slices.Contains(m.free, parameter) {
			try(parameterCost, func(m *mixture) { m.free = append(m.free, parameter) })
		}
	}
	terms := m.terms()
	if m.of == Line && terms[0].shape == gaussian {
		try(shapeCost, func(m *mixture) { m.kinds[0].shape = lorentzian })
	}
	if terms[0].shape == tailed {
		try(parameterCost, func(m *mixture) { m.kinds[0].shape = gaussian })
	}
	if terms[0].shape == gaussian {
		try(parameterCost, func(m *mixture) {
			m.kinds[0].shape, m.free = flatTop, append(m.free, firstTerm+logSmear)
			m.values[firstTerm+logSmear], m.values[firstTerm+logWidth] = math.Log(1.5*terms[0].width), math.Log(terms[0].width/2)
		})
	}
	largest := 0
	for j, t := range terms {
		if t.area > terms[largest].area {
			largest = j
		}
	}
	main, own := terms[largest], firstTerm+largest*perTerm
	width := math.Hypot(main.width, main.smear/math.Sqrt(3))
	split := func(k kind, share, offset, wider float64) func(*mixture) {
		return func(m *mixture) {
			m.values[own+logArea] += math.Log(1 - share)
			if offset != 0 {
				m.values[m.centreAt(largest)] -= offset * width
				m.values[own+logWidth] += math.Log(wider)
			}
			m.addTerm(k, share*main.area, main.centre+offset*width, wider*width)
		}
	}
	try(concentricCost, split(kind{gaussian, true}, 0.2, 0, 0.4))
	try(concentricCost, split(kind{gaussian, true}, 0.2, 0, 2.5))
	try(concentricCost, split(kind{gaussian, true}, 0.03, 0, 10))
	if m.of == Line {
		try(concentricCost, split(kind{lorentzian, true}, 0.3, 0, 1.2))
	}
	try(ownTermCost, split(kind{}, 0.5, 0.6, 0.7))
	if area, centre, width := m.missingTerm(width); area > 0 {
		try(ownTermCost, func(m *mixture) { m.addTerm(kind{}, area, centre, width) })
	}
	if best == nil {
		return rival, false
	}
	return best, true
}

// missingTerm returns the Gaussian that best fills what the mixture leaves of the counts.
func (m *mixture) missingTerm(usual float64) (area, centre, width float64) {
	expected, most := m.expect(nil), 0.0
	for _, w := range [...]float64{usual / 3, usual, 3 * usual} {
		for _, c := range m.ends {
			if math.Abs(c) > m.farthest {
				continue
			}
			var pull, weight float64
			for i, count := range m.counts {
				if z := ((m.ends[i]+m.ends[i+1])/2 - c) / w; math.Abs(z) < 4 {
					shape := m.areas[i] * normal(z) / w
					if m.of == Edge { // less the step that the other terms then give up
						shape = m.facing * m.areas[i] * (normalBelow(z) - normalBelow((z*w+c)/usual))
					}
					variance := max(expected[i], 0) + 1
					pull, weight = pull+shape*(count-expected[i])/variance, weight+shape*shape/variance
				}
			}
			if pull > 0 && pull*pull > most*weight {
				area, centre, width, most = pull/weight, c, w, pull*pull/weight
			}
		}
	}
	return area, centre, width
}
