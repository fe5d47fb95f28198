package peaks

import (
	"math"
	"sort"
)

// leastTeeth make a comb.
const leastTeeth = 8

// cells are counts between edges that need not be evenly spaced. Positions are in bins of the spectrum.
type cells struct {
	edges []float64
	below []float64 // the counts below each edge
}

func (c cells) len() int                    { return len(c.edges) - 1 }
func (c cells) counts(from, to int) float64 { return c.below[to] - c.below[from] }
func (c cells) width(from, to int) float64  { return c.edges[to] - c.edges[from] }

func (c *cells) add(edge, below float64) {
	c.edges, c.below = append(c.edges, edge), append(c.below, below)
}

// edgeAt returns the first edge at or above x, or else the last one.
func (c cells) edgeAt(x float64) int { return min(sort.SearchFloat64s(c.edges, x), c.len()) }

// density returns the counts in each bin of the cells that cover a range, or of the nearest one.
func (c cells) density(lo, hi float64) float64 {
	from := max(0, c.edgeAt(math.Nextafter(lo, hi))-1)
	to := max(from+1, c.edgeAt(hi))
	return c.counts(from, to) / c.width(from, to)
}

// cellsOf returns cells without a comb. A bin of whole values reaches from half below its
// first whole number to half above its last, and one without any joins its neighbour.
// Narrow bins show by themselves that the values are whole.
func cellsOf(counts []float64, lo, width float64, whole bool) cells {
	firstWhole := func(bin int) float64 { return math.Ceil(lo + float64(bin)*width - 1e-9) }
	if !whole && width < 1 {
		filled := 0
		for bin := 0; bin < len(counts) && filled >= 0; bin++ {
			if counts[bin] > 0 {
				if filled++; firstWhole(bin) == firstWhole(bin+1) {
					filled = -1
				}
			}
		}
		whole = float64(filled)*(1-width) > 2*leastTeeth
	}
	edge := func(bin int) float64 {
		if !whole {
			return float64(bin)
		}
		return (firstWhole(bin) - 0.5 - lo) / width
	}
	c, total := cells{make([]float64, 0, len(counts)+1), make([]float64, 0, len(counts)+1)}, 0.0
	c.add(edge(0), 0)
	for bin, count := range counts {
		if count > 0 && !math.IsInf(count, 0) {
			total += count
		}
		if end := edge(bin + 1); end > c.edges[c.len()] {
			c.add(end, total)
		}
	}
	for c.isComb() {
		var pairs cells
		for i := 0; i <= c.len(); i += 2 {
			pairs.add(c.edges[i], c.below[i])
		}
		c = pairs
	}
	return c
}

// isComb reports whether many single cells stand out, as when values lie on a lattice of unknown spacing.
func (c cells) isComb() bool {
	teeth := 0
	for i := 2; i+2 < c.len(); i++ {
		left, right := c.excess(i, i+1, i-1, i), c.excess(i, i+1, i+1, i+2)
		if left*right <= 0 || min(math.Abs(left), math.Abs(right)) < 3 {
			continue
		}
		// The flanks of a narrow peak go on falling.
		at := func(step int) float64 { return c.counts(i+step, i+step+1) / c.width(i+step, i+step+1) }
		if (at(-1)-at(-2))/(at(0)-at(-1)) < 0.25 && (at(1)-at(2))/(at(0)-at(1)) < 0.25 {
			teeth++
		}
	}
	return teeth >= leastTeeth
}

// excess returns by how many standard deviations one range of cells is denser than another.
func (c cells) excess(from, to, otherFrom, otherTo int) float64 {
	n, m, w, v := c.counts(from, to), c.counts(otherFrom, otherTo), c.width(from, to), c.width(otherFrom, otherTo)
	if n+m == 0 {
		return 0
	}
	return (n*v - m*w) / math.Sqrt((n+m)*w*v)
}
