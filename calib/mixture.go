package calib

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
)

// The middle 3×3 cells of a cluster are counted in row-major order.
const cells, centre = 9, 4

// mixture is how cluster sums mix the gains of their cells. A pixel's peak is
// Σ share·gain over its cells, so the gains follow from a linear system.
type mixture struct {
	*hist.Histogram
	size int
	// gains are relative to the typical pixel's, and NaN for a pixel that has failed.
	gains   []float64
	tallies []tally
	// whole holds some clusters that have all their middle cells.
	whole []middle
}

// tally is what the clusters centred on a pixel add up to.
type tally struct {
	clusters float64
	charge   [cells]float64
	// The negative values of this pixel, where it is a corner without charge, show its noise.
	squares, negatives float64
}

type middle struct {
	values [cells]float32
	sum    float32
}

func newMixture(h *hist.Histogram, size int) *mixture {
	return &mixture{Histogram: h, size: size, gains: slices.Repeat([]float64{1}, h.Pixels()), tallies: make([]tally, h.Pixels())}
}

func widen(into []float64, c cluster.Cluster, layout cluster.Layout) {
	if layout.Type == frame.Int32 {
		for cell, v := range unsafeslice.As[int32](c.Values()) {
			into[cell] = float64(v)
		}
		return
	}
	for cell := range into {
		into[cell] = c.Value(cell)
	}
}

// neighbour returns the pixel in a middle cell, or -1 if that is outside or has failed.
func (m *mixture) neighbour(pixel, cell int) int {
	x, y := pixel%m.Cols+cell%3-1, pixel/m.Cols+cell/3-1
	if x < 0 || x >= m.Cols || y < 0 || y >= m.Rows || math.IsNaN(m.gains[y*m.Cols+x]) {
		return -1
	}
	return y*m.Cols + x
}

// missing returns a bit for each middle cell that has no neighbour.
func (m *mixture) missing(pixel int) (bits uint16) {
	for cell := range cells {
		if m.neighbour(pixel, cell) < 0 {
			bits |= 1 << cell
		}
	}
	return bits
}

func (m *mixture) share(pixel, cell int) float64 {
	total := 0.0
	for _, charge := range m.tallies[pixel].charge {
		total += charge
	}
	return m.tallies[pixel].charge[cell] / total
}

// fill histograms the corrected sums. Only those near the last pass's peak, if
// there was one, count for the shares.
func (m *mixture) fill(ctx context.Context, from cluster.Source, last *fitted) error {
	const enough = 1 << 18
	lo, hi := m.Lo, m.Hi
	if last != nil {
		lo, hi = 0.6*last.position, last.position+3*last.sigma
	}
	// A margin of zeros around the factors leaves out the cells beyond the sensor.
	margin := m.size / 2
	stride := m.Cols + 2*margin
	factors, complete := make([]float64, stride*(m.Rows+2*margin)), make([]bool, m.Pixels())
	for pixel, gain := range m.gains {
		complete[pixel] = m.missing(pixel) == 0
		if !math.IsNaN(gain) {
			factors[(pixel/m.Cols+margin)*stride+pixel%m.Cols+margin] = 1 / gain
		}
	}
	clear(m.Counts)
	clear(m.tallies)
	m.whole = m.whole[:0]
	var outside error
	frames, err := visit(ctx, from, func(x, y int, values []float64) bool {
		if x >= m.Cols || y >= m.Rows {
			outside = fmt.Errorf("a cluster at x = %d, y = %d lies outside the sensor of %v", x, y, m.Shape)
			return false
		}
		pixel, sum := y*m.Cols+x, 0.0
		m.listen(x, y, values)
		for row := range m.size {
			line := values[row*m.size:][:m.size]
			for column, factor := range factors[(y+row)*stride+x:][:m.size] {
				line[column] *= factor
				sum += line[column]
			}
		}
		m.Add(pixel, sum)
		m.tallies[pixel].clusters++
		kept, charge := middle{sum: float32(sum)}, &m.tallies[pixel].charge
		for row := range 3 {
			for column, v := range values[(margin-1+row)*m.size+margin-1:][:3] {
				kept.values[3*row+column] = float32(v)
				if sum >= lo && sum < hi {
					charge[3*row+column] += v
				}
			}
		}
		if complete[pixel] && len(m.whole) < enough {
			m.whole = append(m.whole, kept)
		}
		return true
	})
	m.Frames = frames
	return cmp.Or(err, outside)
}

// listen notes the value of the corner that the photon leans away from.
func (m *mixture) listen(x, y int, values []float64) {
	at, dx, dy := len(values)/2, 1, 1
	if values[at+1] > values[at-1] {
		dx = -1
	}
	if values[at+m.size] > values[at-m.size] {
		dy = -1
	}
	x, y = x+dx, y+dy
	if v := values[at+dy*m.size+dx]; v <= 0 && x >= 0 && x < m.Cols && y >= 0 && y < m.Rows {
		t := &m.tallies[y*m.Cols+x]
		t.squares, t.negatives = t.squares+v*v, t.negatives+1
		// Half of a rounded 0 was positive.
		if v == 0 {
			t.negatives -= 0.5
		}
	}
}

func (m *mixture) noise() []float64 {
	noise := unknown(len(m.tallies))
	for pixel, t := range m.tallies {
		if t.squares > 0 {
			noise[pixel] = math.Sqrt(t.squares / t.negatives)
		}
	}
	return noise
}

// losses returns where the peak lies, as a share, for each set of missing cells.
// It finds out by leaving those cells out of whole clusters.
func (m *mixture) losses(ctx context.Context, f *fitted) (map[uint16]float64, error) {
	sets, rows := []uint16{0}, map[uint16]int{0: 0}
	for pixel := range m.gains {
		if bits := m.missing(pixel); bits != 0 && f.peaks[pixel].found() && rows[bits] == 0 {
			sets, rows[bits] = append(sets, bits), len(sets)
		}
	}
	h, err := hist.New(frame.Shape{Rows: len(sets), Cols: 1}, m.Axis, hist.Sums)
	if err != nil {
		return nil, err
	}
	for row, bits := range sets {
		for _, c := range m.whole {
			for cell, v := range c.values {
				c.sum -= v * float32(bits>>cell&1)
			}
			h.Add(row, float64(c.sum))
		}
	}
	s := &search{spectra: newSpectra(h, 1), plateau: f.plateau, within: func(int) (lo, hi float64) { return 0.6 * f.position, 1.2 * f.position }}
	s.leaks = func(row int) bool { return row > 0 }
	peaks, err := s.run(ctx, s.some(len(sets)), f.sigma)
	losses, whole := map[uint16]float64{}, peaks[0].mu
	// With Kβ and so many counts, the fit may not settle on the plateau that it was given.
	if math.IsNaN(whole) {
		whole = f.position
	}
	for row := range peaks {
		losses[sets[row]] = peaks[row].mu / whole
		if math.IsNaN(losses[sets[row]]) {
			losses[sets[row]] = 1
		}
	}
	return losses, err
}

// update moves the gains so that every peak would lie at the median position,
// and returns their typical change. A pixel without a peak is given up, unless
// this is the first pass, where its neighbours' gains may still have blurred it.
func (m *mixture) update(ctx context.Context, f *fitted, first bool) (change float64, err error) {
	losses, err := m.losses(ctx, f)
	if err != nil {
		return 0, err
	}
	type equation struct {
		neighbours [cells]int
		shares     [cells]float64
		peak       float64
	}
	equations, factors := make([]equation, len(m.gains)), make([]float64, len(m.gains))
	for pixel := range equations {
		e := &equations[pixel]
		e.peak, factors[pixel] = f.positions[pixel]/f.position/losses[m.missing(pixel)], 1
		for cell := range cells {
			e.neighbours[cell], e.shares[cell] = m.neighbour(pixel, cell), m.share(pixel, cell)
		}
		if e.neighbours[centre] < 0 || !(e.shares[centre] > 0.1) {
			e.peak = math.NaN()
		}
	}
	// Gauss–Seidel: the centre's share outweighs the others.
	for range 25 {
		for pixel := range equations {
			if e := &equations[pixel]; !math.IsNaN(e.peak) {
				rest := e.peak
				for cell, neighbour := range e.neighbours {
					if neighbour >= 0 && cell != centre {
						rest -= e.shares[cell] * factors[neighbour]
					}
				}
				factors[pixel] = min(max(rest/e.shares[centre], 0.5), 2)
			}
		}
	}
	for pixel := range factors {
		if e := &equations[pixel]; math.IsNaN(e.peak) && (!first || math.IsNaN(e.shares[centre])) {
			factors[pixel] = math.NaN()
		}
		m.gains[pixel] *= factors[pixel]
	}
	return robust.Spread(factors), nil
}
