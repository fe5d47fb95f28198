package profile

import (
	"cmp"
	"math"
	"slices"
)

// seed is a straight stretch that may be a part of the feature.
type seed struct {
	axes
	from, to     float64 // in u
	v, slope     float64 // at from
	cell         float64 // the side of the cells that showed it
	significance float64
}

// Limits of the search.
const (
	mostCells     = 1024 // along a side
	fewestCells   = 8    // along a stretch
	worthTrying   = 4.5  // standard deviations
	surelyPresent = 8
)

// search returns the best stretches at each scale. Of those that are sure, the finest come first.
func search(l *light, of Feature) []seed {
	var seeds []seed
	cell := 1
	for max(l.sensor.Rows, l.sensor.Cols) > mostCells*cell {
		cell *= 2
	}
	for first := cell; cell == first || max(l.sensor.Rows, l.sensor.Cols) >= fewestCells*cell; cell *= 2 {
		var found []seed
		for _, a := range []axes{{false}, {true}} {
			for _, falling := range []bool{false, true} {
				found = append(found, newStretches(l, a, cell, falling).best(of)...)
			}
		}
		slices.SortStableFunc(found, func(a, b seed) int { return cmp.Compare(b.significance, a.significance) })
		seeds = append(seeds, found[:min(len(found), 3)]...)
	}
	slices.SortStableFunc(seeds, func(a, b seed) int {
		return cmp.Compare(min(b.significance, surelyPresent), min(a.significance, surelyPresent))
	})
	return seeds
}

// sum is the photons in some pixels.
type sum struct{ photons, pixels float32 }

func (s sum) plus(other sum) sum { return sum{s.photons + other.photons, s.pixels + other.pixels} }

// stretches holds the sums along all straight stretches of one length, at slopes from 0 to 1. Two stretches make one of
// twice the length, so all lengths and slopes cost little more than one (a fast discrete Radon transform).
type stretches struct {
	axes
	cell, columns, rows int
	falling             bool // the rows are upside down
	length              int  // in cells
	// sums[first+rise][below+row] is of the stretch that starts in the cell (first, row), and rises by so many cells.
	sums  [][]sum
	below int
}

// flank is the most cells on one side of a stretch that its score needs.
const flank = 8

func newStretches(l *light, a axes, cell int, falling bool) *stretches {
	length, breadth := a.sides(l.sensor)
	s := &stretches{axes: a, cell: cell, columns: 1, rows: (breadth + cell - 1) / cell, falling: falling, length: 1}
	for s.columns*cell < length {
		s.columns *= 2
	}
	s.below = s.columns + flank
	s.sums = make([][]sum, s.columns)
	for i := range s.sums {
		s.sums[i] = make([]sum, s.below+s.rows+flank)
	}
	for u := 1; u < length-1; u++ {
		for v := 1; v < breadth-1; v++ {
			row := v / cell
			if falling {
				row = s.rows - 1 - row
			}
			if pixel := a.pixel(l.sensor, u, v); l.uses[pixel] == used {
				into := &s.sums[u/cell][s.below+row]
				*into = into.plus(sum{float32(l.counts[pixel]), 1})
			}
		}
	}
	return s
}

// double joins the stretches in pairs. spare has the shape of the sums, and the old ones are returned.
func (s *stretches) double(spare [][]sum) [][]sum {
	for i, joined := range spare {
		first, rise := i&^(2*s.length-1), i&(2*s.length-1)
		left, right := s.sums[first+rise/2], s.sums[first+s.length+rise/2][(rise+1)/2:]
		copy(joined[len(right):], left[len(right):])
		for row := s.below - rise; row < len(right); row++ {
			joined[row] = left[row].plus(right[row])
		}
		clear(joined[:s.below-rise])
	}
	s.length, s.sums, spare = 2*s.length, spare, s.sums
	return spare
}

// best returns the most significant stretch of each length, if it is worth trying.
func (s *stretches) best(of Feature) (seeds []seed) {
	spare := make([][]sum, s.columns)
	for i := range spare {
		spare[i] = make([]sum, len(s.sums[0]))
	}
	score := lineScore
	if of == Edge {
		score = edgeScore
	}
	for s.length < s.columns {
		if spare = s.double(spare); s.length < fewestCells {
			continue
		}
		best := seed{significance: worthTrying}
		least := float32(fewestCells * s.cell * s.cell / 2)
		for i, sums := range s.sums {
			rise := i & (s.length - 1)
			for row := s.below - rise; row < s.below+s.rows; row++ {
				if sums[row].pixels < least {
					continue
				}
				if z := score((*[2 * flank]sum)(sums[row-flank:]), best.significance); z > best.significance {
					best = s.seedAt(i-rise, rise, row-s.below, z)
				}
			}
		}
		if best.cell > 0 {
			seeds = append(seeds, best)
		}
	}
	return seeds
}

// seedAt is on the lower border of the stretch's cells.
func (s *stretches) seedAt(first, rise, row int, significance float64) seed {
	cell, slope := float64(s.cell), float64(rise)/float64(s.length-1)
	v := float64(row) - slope/2
	if s.falling {
		v, slope = float64(s.rows)-v, -slope
	}
	return seed{s.axes, float64(first) * cell, float64(first+s.length) * cell, v * cell, slope, cell, significance}
}

// lineScore is the significance of the two middle cells over the brighter flank. It may return 0 for less than toBeat.
func lineScore(across *[2 * flank]sum, toBeat float64) float64 {
	const unevenness = 0.015 // that a sensor's rows may have in even light
	middle := across[flank-1].plus(across[flank])
	if float64(4*middle.photons) < toBeat*toBeat {
		return 0
	}
	left := across[flank-3].plus(across[flank-4]).plus(across[flank-5]).plus(across[flank-6])
	right := across[flank+2].plus(across[flank+3]).plus(across[flank+4]).plus(across[flank+5])
	if 4*min(left.pixels, right.pixels) < middle.pixels {
		return 0
	}
	if left.isDimmerThan(right) {
		left = right
	}
	return excess(middle, left, unevenness, toBeat)
}

// edgeScore is the significance of one side over the other. It takes the half of each side that differs least, so that a line scores nothing.
func edgeScore(across *[2 * flank]sum, toBeat float64) float64 {
	const unevenness = 0.005
	low, lower := across[flank-1].plus(across[flank-2]), across[flank-3].plus(across[flank-4])
	high, higher := across[flank].plus(across[flank+1]), across[flank+2].plus(across[flank+3])
	if 4*min(lower.pixels, higher.pixels) < max(low.pixels, high.pixels) || min(low.pixels, high.pixels) == 0 {
		return 0
	}
	if high.isDimmerThan(low) {
		low, lower, high, higher = high, higher, low, lower
	}
	if z := excess(high, low, unevenness, toBeat); z > toBeat {
		return min(z, 1.5*excess(higher, lower, unevenness, 0))
	}
	return 0
}

func (s sum) isDimmerThan(other sum) bool { return s.photons*other.pixels < other.photons*s.pixels }

// excess is by how many standard deviations some pixels are brighter than others. It may return 0 for less than toBeat.
func excess(s, other sum, unevenness, toBeat float64) float64 {
	ratio := float64(s.pixels / other.pixels)
	photons, expected := float64(s.photons), float64(other.photons)*ratio
	if more := photons - expected; more <= 0 || more*more < toBeat*toBeat*expected {
		return 0
	}
	return 2 * (math.Sqrt(photons+0.375) - math.Sqrt(expected+0.375)) / math.Sqrt(1+ratio+unevenness*unevenness*expected)
}
