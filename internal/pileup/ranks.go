package pileup

import (
	"math"

	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/photon"
)

const steps = 1 << resolve.RankBits

// Places counts where in their pixels the fits put the photons of even light, by class and axis.
type Places [resolve.Classes][2][steps]int64

// Add takes a record of a rule with resolve.EvenRanks. An axis that was not lit evenly takes the other's place.
func (p *Places) Add(r *resolve.Record, even [2]bool) {
	for axis, position := range [2]int32{r.X, r.Y} {
		if even[axis] {
			p[r.Class][axis][position>>(resolve.PositionBits-resolve.RankBits)%steps]++
		}
	}
}

// Photons returns how many taught some classes.
func (p *Places) Photons(first, end int) int64 {
	sums := p.sum(first, end)
	return max(total(&sums[0]), total(&sums[1]))
}

func (p *Places) sum(first, end int) (sums [2][steps]int64) {
	for _, class := range p[first:end] {
		for step := range steps {
			sums[0][step], sums[1][step] = sums[0][step]+class[0][step], sums[1][step]+class[1][step]
		}
	}
	return sums
}

func total(counts *[steps]int64) (sum int64) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// Ranks returns those for a light, from places that were counted under another. Unless that was
// even from pixel to pixel, it may have leant to one side of them, and only what is symmetric counts.
func (p *Places) Ranks(light, taught photon.Light, even bool) *resolve.Ranks {
	const enough = 1000 // photons, whose noise moves positions by under 0.01 pixel
	ranks := resolve.EvenRanks()
	for class := range ranks {
		own, first, end := class, 0, resolve.FirstShared
		if class >= resolve.FirstShared {
			first, end = resolve.FirstShared, resolve.Classes
		} else if class < len(light.Lines) {
			own = nearest(taught.Lines, light.Lines[class].Energy)
		}
		// Under lines, the photons off them are mostly noise and pile-up, which are not even.
		if class != resolve.OffLine && own >= 0 && p.Photons(own, own+1) >= enough {
			first, end = own, own+1
		} else if p.Photons(first, end) < enough {
			first, end = 0, resolve.Classes
		}
		if p.Photons(first, end) >= enough/10 {
			ranks[class] = ranksOf(p.sum(first, end), even)
		}
	}
	return ranks
}

// nearest returns the line nearest to an energy, or -1.
func nearest(lines []photon.Line, energy float64) int {
	best := -1
	for i, line := range lines {
		if best < 0 || math.Abs(line.Energy-energy) < math.Abs(lines[best].Energy-energy) {
			best = i
		}
	}
	return best
}

// ranksOf pools both axes and their mirror images, which halves the noise, unless an axis plainly differs from that.
func ranksOf(counts [2][steps]int64, even bool) (ranks [2][steps + 1]uint16) {
	const significant = 1.8 // for Kolmogorov's distance times √n, at 0.3%
	var pooled [steps]int64
	for step := range pooled {
		pooled[step] = counts[0][step] + counts[1][step] + counts[0][steps-1-step] + counts[1][steps-1-step]
	}
	for axis := range ranks {
		ranks[axis] = cumulative(&pooled)
		photons := total(&counts[axis])
		if !even || photons == 0 {
			continue
		}
		own, distance := cumulative(&counts[axis]), 0.0
		for step, rank := range own {
			distance = max(distance, math.Abs(float64(rank)-float64(ranks[axis][step]))/(1<<resolve.PositionBits))
		}
		if distance*math.Sqrt(float64(photons)) > significant {
			ranks[axis] = own
		}
	}
	return ranks
}

func cumulative(counts *[steps]int64) (ranks [steps + 1]uint16) {
	all, below := total(counts), int64(0)
	for step, count := range counts {
		below += count
		ranks[step+1] = uint16((below<<resolve.PositionBits + all/2) / all)
	}
	return ranks
}
