package profile

import (
	"math"
	"math/cmplx"
	"slices"
)

// spreadFunction is the sum of its terms.
type spreadFunction []term

func (s spreadFunction) sum(order int, at float64) (sum float64) {
	for _, t := range s {
		sum += t.value(order, at)
	}
	return sum
}

func (s spreadFunction) area() (sum float64) {
	for _, t := range s {
		sum += t.area
	}
	return sum
}

func (s spreadFunction) shareBelow(at float64) float64 { return s.sum(integral, at) / s.area() }

// quantile looks within a distance of 0.
func (s spreadFunction) quantile(share, within float64) float64 {
	return border(-within, within, func(at float64) bool { return s.shareBelow(at) >= share })
}

// transferAt returns the MTF.
func (s spreadFunction) transferAt(frequency float64) float64 {
	var sum complex128
	for _, t := range s {
		sum += t.transform(frequency)
	}
	return cmplx.Abs(sum) / s.area()
}

// isCoreWithTail reports whether the narrower of two terms is the larger, and so no chance spike.
func (s spreadFunction) isCoreWithTail() bool {
	return (s[0].width < s[1].width) == (s[0].area > s[1].area)
}

// outline returns the function's heights at ascending places that trace it closely.
func (s spreadFunction) outline() (places, heights []float64) {
	for _, t := range s {
		for k := -40.0; k <= 40; k++ {
			places = append(places, t.centre+k/10*(t.width+t.smear/2))
		}
	}
	slices.Sort(places)
	places = slices.Compact(places)
	for _, at := range places {
		heights = append(heights, s.sum(density, at))
	}
	return places, heights
}

// valleys returns those that part the peak within a distance of 0 from its neighbours, or infinities.
func (s spreadFunction) valleys(within float64) (lo, hi float64, hasPeak bool) {
	const again = 1.2 // times which the function rises beyond a valley
	places, heights := s.outline()
	top := -1
	for i, at := range places {
		if math.Abs(at) < within && (top < 0 || heights[i] > heights[top]) {
			top = i
		}
	}
	valley := func(way int) float64 {
		lowest := top
		for i := top; i >= 0 && i < len(places); i += way {
			if heights[i] < heights[lowest] {
				lowest = i
			} else if lowest != top && heights[i] > again*heights[lowest] {
				return places[lowest]
			}
		}
		return math.Inf(way)
	}
	return valley(-1), valley(1), top >= 0
}

// between returns the terms whose centres are in a range.
func (s spreadFunction) between(lo, hi float64) spreadFunction {
	return slices.DeleteFunc(slices.Clone(s), func(t term) bool { return t.centre < lo || t.centre > hi })
}

// blurred returns the function after a Gaussian blur, which for a Lorentzian term is only roughly right.
func (s spreadFunction) blurred(sigma float64) spreadFunction {
	wider := slices.Clone(s)
	for i, t := range s {
		if wider[i].width = math.Hypot(t.width, sigma); t.shape == lorentzian {
			wider[i].width = math.Hypot(t.width, sigma*sigmasInFWHM/2)
		}
	}
	return wider
}

// halfMaxima returns the outermost places at which the function has half its greatest height.
func (s spreadFunction) halfMaxima() (lo, hi float64) {
	places, heights := s.outline()
	half := slices.Max(heights) / 2
	first, last := 0, len(places)-1
	for heights[first] < half {
		first++
	}
	for heights[last] < half {
		last--
	}
	over := func(at float64) bool { return s.sum(density, at) >= half }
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
	f, order := Fit{ChiSquare: m.reducedDeviance()}, density
	if m.of == Edge {
		order = integral
	}
	for _, k := range m.kinds {
		f.Terms = append(f.Terms, [...]string{"gaussian", "lorentzian", "flat top", "tailed"}[k.shape])
	}
	terms := m.terms()
	for _, at := range m.ends {
		f.Positions, f.Counts = append(f.Positions, m.centre+at), append(f.Counts, area*m.lightAt(at)*(m.groundAt(at)+m.facing*terms.sum(order, at)))
	}
	return f
}
