package fit

import (
	"math"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/robust"
)

// A threshold scan that runs into the noise has two edges, and that of the noise
// is far taller. An S-curve describes only one, so it gets the photons' alone.

// scurveMu is the place of mu among the parameters of an S-curve.
const scurveMu = 2

// scan is a curve in the order in which its counts fall, in blocks of points.
type scan struct {
	counts, smooth []float64
	drop           []float64 // of smooth, across 2·side blocks
	block, side    int
	scratch        []float64
}

func (s *scan) load(points []float64, direction float64) {
	s.scratch, s.block = append(s.scratch[:0], points...), max(len(points)/100, 1)
	if direction == rising {
		slices.Reverse(s.scratch)
	}
	s.counts, s.smooth, s.drop = s.counts[:0], s.smooth[:0], s.drop[:0]
	for block := range slices.Chunk(s.scratch, s.block) {
		// Measured scans have points that lost counts, and a few that gained some.
		slices.Sort(block)
		s.counts = append(s.counts, block[len(block)*2/3])
	}
	y := s.counts
	s.side = max(len(y)/64, 1)
	at := func(values []float64, i int) float64 { return values[min(max(i, 0), len(y)-1)] }
	sum := 0.0
	for i := -s.side; i < s.side; i++ {
		sum += at(s.counts, i)
	}
	for i := range y {
		sum += at(s.counts, i+s.side)
		s.smooth = append(s.smooth, sum/float64(2*s.side+1))
		sum -= at(s.counts, i-s.side)
	}
	for i := range y {
		s.drop = append(s.drop, at(s.smooth, i-s.side)-at(s.smooth, i+s.side))
	}
}

// chance returns the σ of the drop at a point, from the scatter of the counts around it, from the first on.
func (s *scan) chance(first, point int) float64 {
	var bends []float64
	reach := max(3*s.side, 8)
	for i := max(point-reach, first, 1); i <= min(point+reach, len(s.counts)-2); i++ {
		bends = append(bends, math.Abs(s.counts[i-1]-2*s.counts[i]+s.counts[i+1]))
	}
	return 1.4826 * robust.Median(bends) / math.Sqrt(3*float64(2*s.side+1))
}

// below returns the first point after one at which the drop is at most a level, or the last.
func (s *scan) below(point int, level float64) int {
	for point < len(s.drop)-1 && s.drop[point] > level {
		point++
	}
	return point
}

// photonEdge returns the points around an edge beyond that of the noise, if there are both.
func (s *scan) photonEdge() (first, end int, found bool) {
	_, noise := extremes(s.drop)
	edge, valley, prominence := 0, 0, 0.0
	for i, lowest := noise, noise; i < len(s.drop)-1; i++ {
		if s.drop[i] < s.drop[lowest] {
			lowest = i
		}
		rise := s.drop[i] - max(s.drop[lowest], 0)
		if rise > max(prominence, s.drop[i]/4) && s.drop[i] >= s.drop[i+1] && s.isNoise(noise, lowest) && rise > 6*s.chance(lowest, i) {
			edge, valley, prominence = i, lowest, rise
		}
	}
	if edge == 0 {
		return 0, 0, false
	}
	sigma := float64(s.below(edge, s.drop[edge]/2)-edge) / halfWidth
	quiet := s.below(noise, max(s.drop[valley], 0)+prominence/4) - s.side // smoothing spreads the noise
	// The plateau is straight only near the edge.
	return s.block * max(quiet, edge-int(4*sigma)), min(s.block*(edge+int(6*sigma)+1), len(s.scratch)), true
}

// isNoise tells the noise from photons whose edge is followed by a weaker one, as of
// Kβ or pile-up: noise has no plateau to rise to, or else dwarfs what follows.
func (s *scan) isNoise(edge, valley int) bool {
	const taller, dwarfing = 3, 200
	top, after := slices.Max(s.smooth[:edge+1]), s.smooth[valley]
	width := s.below(edge, s.drop[edge]/2) - edge
	plateau := edge > 2*width && s.smooth[0] > 0.8*top
	return after > 0 && (top > dwarfing*after || top > taller*after && !plateau)
}

// photonRange returns the x around the photons' edge, if the loaded points also
// hold that of the noise, and neither a start value nor the bounds put mu elsewhere.
func (f *Fitter) photonRange(own []float64) (r Range, found bool) {
	const fewest = 10
	w := &f.work
	if f.direction == 0 || w.points < 2*fewest {
		return r, false
	}
	f.scan.load(w.y[:w.points], f.direction)
	first, end, found := f.scan.photonEdge()
	if !found || end-first < fewest {
		return r, false
	}
	if f.direction == rising {
		first, end = w.points-end, w.points-first
	}
	r = Range{w.x[first], math.Nextafter(w.x[end-1], math.Inf(1))}
	start := f.start[scurveMu]
	if own != nil && finite(own[scurveMu]) {
		start = own[scurveMu]
	}
	elsewhere := start < r.Lo || start > r.Hi || f.hi[scurveMu] < r.Lo || f.lo[scurveMu] > r.Hi
	return r, !elsewhere
}
