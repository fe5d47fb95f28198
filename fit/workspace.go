package fit

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// workspace holds the points of one curve, in order of x, and the vectors that
// the kernels work on. All are padded to whole lanes with points of no weight.
type workspace struct {
	points          int
	x, y, weight    []float64
	unweighted      bool
	squares         float64 // Σ weight·y²
	one, value      []float64
	counting        []float64 // the weights of a Poisson fit's step
	edges           [2]edge
	columns, memory []float64
}

// edge is a bell and a step of one position and width, times powers of z.
type edge struct{ g, gz, gzz, f, fz []float64 }

// The columns are a derivative for each parameter and then the residuals, in whole blocks for dots.
const (
	columnCount = MaxParameters + 4
	vectorCount = 6 + 2*5 + columnCount
)

func padded(points int) int { return (points + lanes - 1) / lanes * lanes }

// reserve makes x, y and weight long enough to take so many points.
func (w *workspace) reserve(points int) {
	length := padded(points)
	if len(w.memory) < vectorCount*length {
		w.memory, w.one = make([]float64, vectorCount*length), nil
	}
	room := len(w.memory) / vectorCount
	w.x, w.y, w.weight = w.memory[:room], w.memory[room:2*room], w.memory[2*room:3*room]
}

// layOut pads the first points of x, y and weight, and cuts all vectors to fit them.
func (w *workspace) layOut(points int) {
	length, rest := padded(points), w.memory[3*len(w.x):]
	w.points, w.x, w.y, w.weight = points, w.x[:length], w.y[:length], w.weight[:length]
	for i := points; i < length; i++ {
		w.x[i], w.y[i], w.weight[i] = w.x[points-1], 0, 0
	}
	if len(w.one) == length {
		return
	}
	take := func() (v []float64) {
		v, rest = rest[:length], rest[length:]
		return v
	}
	w.one, w.value, w.counting = take(), take(), take()
	for i := range w.edges {
		w.edges[i] = edge{take(), take(), take(), take(), take()}
	}
	w.columns = rest[:columnCount*length]
	for i := range w.one {
		w.one[i] = 1
	}
}

func (w *workspace) column(k int) []float64 { return w.columns[k*len(w.x):][:len(w.x)] }

func (w *workspace) edge(slot int, mu, scale float64) *edge {
	e := &w.edges[slot]
	bell(e.g, e.gz, e.gzz, w.x, mu, scale, 1)
	step(e.f, e.fz, e.g, w.x, mu, scale)
	return e
}

// load takes the points of a curve that count, and returns how many others lie in the range.
func (w *workspace) load(c *Curve, within Range, objective Objective) (skipped int) {
	plain := c.Errors == nil && c.Exposures == nil && objective == ChiSquare
	// Most curves differ from the last in y alone.
	if plain && w.unweighted && bytes.Equal(unsafeslice.Bytes(c.X), unsafeslice.Bytes(w.x[:w.points])) {
		copy(w.y, c.Y)
		w.addSquares()
		if finite(w.squares) {
			return 0
		}
	}
	w.reserve(len(c.X))
	xs, ys, weights := w.x[:len(c.X)], w.y[:len(c.X)], w.weight[:len(c.X)]
	points, ordered, previous := 0, true, math.Inf(-1)
	for i, x := range c.X {
		if x < within.Lo || x >= within.Hi {
			continue
		}
		y, weight := c.Y[i], 1.0
		if !plain {
			y, weight = c.weigh(i, objective)
		}
		if !finite(x + y + weight) {
			skipped++
			continue
		}
		if x < previous {
			ordered = false
		}
		xs[points], ys[points], weights[points], previous = x, y, weight, x
		points++
	}
	w.points, w.unweighted = points, plain && points > 0
	if points > 0 {
		if !ordered {
			sort.Sort(w)
		}
		w.layOut(points)
		w.addSquares()
	}
	return skipped
}

func (w *workspace) addSquares() {
	var sums [4]float64
	copy(w.column(0), w.y)
	dots(&sums, w.weight, w.y, w.columns)
	w.squares = sums[0]
}

// weigh returns a point's value for unit exposure, and its weight. Their sum
// is not finite if the point does not count.
func (c *Curve) weigh(i int, objective Objective) (y, weight float64) {
	y, exposure, sigma := c.Y[i], 1.0, 1.0
	if c.Exposures != nil {
		exposure = c.Exposures[i]
	}
	if c.Errors != nil {
		sigma = c.Errors[i]
	}
	switch {
	case exposure <= 0 || sigma <= 0 || !finite(sigma) || objective == Poisson && y < 0:
		return math.NaN(), 0
	case objective == Poisson:
		return y / exposure, exposure
	}
	return y / exposure, exposure * exposure / (sigma * sigma)
}

func finite(v float64) bool { return v-v == 0 }

func (w *workspace) flat() bool {
	return !slices.ContainsFunc(w.y[:w.points], func(y float64) bool { return y != w.y[0] })
}

func (w *workspace) Len() int           { return w.points }
func (w *workspace) Less(i, j int) bool { return w.x[i] < w.x[j] }
func (w *workspace) Swap(i, j int) {
	w.x[i], w.x[j], w.y[i], w.y[j], w.weight[i], w.weight[j] = w.x[j], w.x[i], w.y[j], w.y[i], w.weight[j], w.weight[i]
}
