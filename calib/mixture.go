package calib

import (
	"cmp"
	"context"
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
	hist.Description
	counts *byteCounts
	size   int
	// gains are relative to the typical pixel's, and NaN for a pixel that has failed.
	gains   []float64
	tallies []tally
	// missing has a bit for each middle cell that is outside the sensor or has failed.
	missing []uint16
	// whole holds some clusters that have all their middle cells.
	whole []middle
}

// tally is what the clusters centred on a pixel add up to.
type tally struct {
	clusters float64
	shares   [cells]float64 // of the charge; while they are counted, the charge itself
	// The negative values of this pixel, where it is a corner without charge, show its noise.
	squares, negatives float64
}

type middle struct {
	values [cells]float32
	sum    float32
}

func newMixture(shape frame.Shape, axis hist.Axis, size int) *mixture {
	pixels := shape.Pixels()
	m := &mixture{Description: hist.Description{Shape: shape, Axis: axis, Quantity: hist.Sums}, counts: newByteCounts(pixels, axis), size: size,
		gains: slices.Repeat([]float64{1}, pixels), tallies: make([]tally, pixels), missing: make([]uint16, pixels)}
	m.findMissing()
	return m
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

func (m *mixture) findMissing() {
	for pixel := range m.missing {
		column, row, bits := pixel%m.Cols, pixel/m.Cols, uint16(0)
		for cell := range cells {
			if x, y := column+cell%3-1, row+cell/3-1; x < 0 || x >= m.Cols || y < 0 || y >= m.Rows || math.IsNaN(m.gains[y*m.Cols+x]) {
				bits |= 1 << cell
			}
		}
		m.missing[pixel] = bits
	}
}

// fill histograms the corrected sums. Only those from lo to hi count for the shares.
func (m *mixture) fill(ctx context.Context, from cluster.Source, lo, hi float64) error {
	const enough = 1 << 18
	// A margin of zeros around the factors leaves out the cells beyond the sensor.
	margin := m.size / 2
	stride := m.Cols + 2*margin
	factors := make([]float64, stride*(m.Rows+2*margin))
	for pixel, gain := range m.gains {
		if !math.IsNaN(gain) {
			factors[(pixel/m.Cols+margin)*stride+pixel%m.Cols+margin] = 1 / gain
		}
	}
	m.counts.reset()
	clear(m.tallies)
	m.whole = slices.Grow(m.whole[:0], enough)
	var outside error
	frames, err := visit(ctx, from, func(x, y int, values []float64) bool {
		if outside = checkInside(m.Shape, x, y); outside != nil {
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
		m.counts.add(pixel, sum)
		m.tallies[pixel].clusters++
		kept, charge := middle{sum: float32(sum)}, &m.tallies[pixel].shares
		for row := range 3 {
			for column, v := range values[(margin-1+row)*m.size+margin-1:][:3] {
				kept.values[3*row+column] = float32(v)
				if sum >= lo && sum < hi {
					charge[3*row+column] += v
				}
			}
		}
		if m.missing[pixel] == 0 && len(m.whole) < enough {
			m.whole = append(m.whole, kept)
		}
		return true
	})
	m.Frames = frames
	for pixel := range m.tallies {
		shares, total := &m.tallies[pixel].shares, 0.0
		for _, charge := range shares {
			total += charge
		}
		for cell := range shares {
			shares[cell] /= total
		}
	}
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
		if bits := m.missing[pixel]; bits != 0 && f.peaks[pixel].found() && rows[bits] == 0 {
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
	s := &search{spectra: newSpectra(h, 1), plateau: f.plateau, within: func(int, []uint32) (lo, hi float64) { return 0.6 * f.position, 1.2 * f.position }}
	s.leaks = func(row int) bool { return row > 0 }
	peaks, err := s.runAll(ctx, f.sigma)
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
	// A pixel's peak is NaN if it has no equation.
	peaks, factors := make([]float64, len(m.gains)), make([]float64, len(m.gains))
	for pixel, missing := range m.missing {
		peaks[pixel], factors[pixel] = f.positions[pixel]/f.position/losses[missing], 1
		if missing&(1<<centre) != 0 || !(m.tallies[pixel].shares[centre] > 0.1) {
			peaks[pixel] = math.NaN()
		}
	}
	// Gauss–Seidel: the centre's share outweighs the others.
	for range 25 {
		for pixel, rest := range peaks {
			if !math.IsNaN(rest) {
				shares := &m.tallies[pixel].shares
				for cell := range shares {
					if m.missing[pixel]&(1<<cell) == 0 && cell != centre {
						rest -= shares[cell] * factors[pixel+(cell/3-1)*m.Cols+cell%3-1]
					}
				}
				factors[pixel] = min(max(rest/shares[centre], 0.5), 2)
			}
		}
	}
	for pixel := range factors {
		if math.IsNaN(peaks[pixel]) && (!first || math.IsNaN(m.tallies[pixel].shares[centre])) {
			factors[pixel] = math.NaN()
		}
		m.gains[pixel] *= factors[pixel]
	}
	m.findMissing()
	return robust.Spread(factors), nil
}
