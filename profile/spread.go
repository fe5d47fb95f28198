package profile

import (
	"math"
	"slices"
)

// spreadAt returns the sum of some terms' densities.
func (m *mixture) spreadAt(terms []int, at float64) (sum float64) {
	for _, j := range terms {
		area, centre, width := m.term(j)
		sum += area / width * m.terms[j].density((at-centre)/width)
	}
	return sum
}

// stepAt returns the share of the spread function below a place.
func (m *mixture) stepAt(at float64) float64 {
	sum := 0.0
	for j, t := range m.terms {
		area, centre, width := m.term(j)
		sum += area * t.below((at-centre)/width)
	}
	return sum / m.areaOf(m.allTerms())
}

func (m *mixture) allTerms() (terms []int) {
	for j := range m.terms {
		terms = append(terms, j)
	}
	return terms
}

func (m *mixture) areaOf(terms []int) (sum float64) {
	for _, j := range terms {
		area, _, _ := m.term(j)
		sum += area
	}
	return sum
}

// places returns ascending places that trace some terms closely.
func (m *mixture) places(terms []int) (places []float64) {
	for _, j := range terms {
		_, centre, width := m.term(j)
		for k := -40.0; k <= 40; k++ {
			places = append(places, centre+k/10*width)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// ownTerms returns those of the peak within about σ of the centre, without the neighbours beyond a valley.
func (m *mixture) ownTerms(sigma float64) []int {
	const valley = 1.15 // times which the spread rises again
	all := m.allTerms()
	places := m.places(all)
	heights, top := make([]float64, len(places)), -1
	for i, at := range places {
		if heights[i] = m.spreadAt(all, at); math.Abs(at) < sigma && (top < 0 || heights[i] > heights[top]) {
			top = i
		}
	}
	if top < 0 {
		return nil
	}
	end := func(way int) float64 {
		lowest := top
		for i := top; i >= 0 && i < len(places); i += way {
			if heights[i] < heights[lowest] {
				lowest = i
			} else if lowest != top && heights[i] > valley*heights[lowest] {
				return places[lowest]
			}
		}
		return math.Inf(way)
	}
	lo, hi := end(-1), end(1)
	return slices.DeleteFunc(all, func(j int) bool { _, centre, _ := m.term(j); return centre < lo || centre > hi })
}

// halfMaxima returns the outermost places at which some terms have half their greatest height.
func (m *mixture) halfMaxima(terms []int) (lo, hi float64) {
	places := m.places(terms)
	heights := make([]float64, len(places))
	for i, at := range places {
		heights[i] = m.spreadAt(terms, at)
	}
	half := slices.Max(heights) / 2
	first, last := 0, len(places)-1
	for heights[first] < half {
		first++
	}
	for heights[last] < half {
		last--
	}
	over := func(at float64) bool { return m.spreadAt(terms, at) >= half }
	return border(places[max(first-1, 0)], places[first], over), border(places[min(last+1, len(places)-1)], places[last], over)
}

// border returns the place between two at which a condition starts to hold.
func border(fails, holds float64, condition func(float64) bool) float64 {
	for range 48 {
		if middle := (fails + holds) / 2; condition(middle) {
			holds = middle
		} else {
			fails = middle
		}
	}
	return holds
}

// trace describes the mixture for bins of an area.
func (m *mixture) trace(area float64) Fit {
	f, all := Fit{ChiSquare: m.reducedDeviance()}, m.allTerms()
	for _, t := range m.terms {
		if t.lorentzian {
			f.Lorentzians++
		} else {
			f.Gaussians++
		}
	}
	for _, at := range m.ends {
		feature := m.spreadAt(all, at)
		if m.of == Edge {
			feature = m.facing * m.areaOf(all) * m.stepAt(at)
		}
		f.Positions, f.Counts = append(f.Positions, m.centre+at), append(f.Counts, area*m.lightAt(at)*(m.groundAt(at)+feature))
	}
	return f
}
