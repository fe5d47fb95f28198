package pileup

import (
	"math"

	"github.com/sluice-xray/sluice/internal/base/copula"
	"github.com/sluice-xray/sluice/internal/kernel/resolve"
	"github.com/sluice-xray/sluice/photon"
)

const steps = 1 << resolve.StepBits

// Places counts where in their pixels the fits put the photons of even light, by class.
type Places [resolve.Classes]ClassPlaces

// ClassPlaces is those of one class.
type ClassPlaces struct {
	Along [2][steps]int64 `json:"along"`
	// Joint counts the ranks along both axes together, with that of x along a row.
	Joint [copula.Steps * copula.Steps]int64 `json:"joint"`
}

// Count takes records of a rule with resolve.EvenRanks, from light that was even along some axes.
func Count(records []resolve.Record, axes [2]bool) *Places {
	const within = resolve.PositionBits - resolve.StepBits
	p := new(Places)
	for _, r := range records {
		for axis, position := range [2]int32{r.X, r.Y} {
			p[r.Class].Along[axis][uint8(position>>within)] += int64(oneIf(axes[axis]))
		}
	}
	if axes != [2]bool{true, true} {
		return p
	}
	var ranks [resolve.Classes]resolve.Ranks
	for class := range p {
		if p[class].photons() > 0 {
			ranks[class].Along = [2][steps + 1]uint16{cumulative(&p[class].Along[0]), cumulative(&p[class].Along[1])}
		}
	}
	for _, r := range records {
		// With those ranks, the place within a step is chance.
		cell := func(axis int, position int32) uint32 {
			return ranks[r.Class].Marginal(axis, uint8(position>>within), uint32(position)%(1<<within)<<(12-within)+1<<(11-within)) * copula.Steps >> resolve.PositionBits
		}
		p[r.Class].Joint[cell(1, r.Y)*copula.Steps+cell(0, r.X)]++
	}
	return p
}

func (c *ClassPlaces) photons() int64 { return max(total(c.Along[0][:]), total(c.Along[1][:])) }

// Photons returns how many were counted.
func (p *Places) Photons() int64 { return sum(p[:]).photons() }

// WithSharedOf returns the places of lone photons as they are, and those of the others as in a second count, if its lone photons lie
// in their pixels as these do. Its light was then even too. Where the fits put photons that overlap depends on the flux.
func (p *Places) WithSharedOf(second *Places) *Places {
	const tolerated = 0.012 // of a pixel, since lone photons too differ a little with the flux
	own, other := sum(p[:resolve.FirstShared]), sum(second[:resolve.FirstShared])
	for axis := range own.Along {
		a, b := float64(total(own.Along[axis][:])), float64(total(other.Along[axis][:]))
		if min(a, b) == 0 || distance(cumulative(&own.Along[axis]), cumulative(&other.Along[axis])) > tolerated+significant*math.Sqrt(1/a+1/b) {
			return p
		}
	}
	both := *p
	copy(both[resolve.FirstShared:], second[resolve.FirstShared:])
	return &both
}

// significant is the distance times √n that chance gives three times in a thousand.
const significant = 1.8

// distance is Kolmogorov's.
func distance(a, b [steps + 1]uint16) (largest float64) {
	for step := range a {
		largest = max(largest, math.Abs(float64(a[step])-float64(b[step]))/(1<<resolve.PositionBits))
	}
	return largest
}

func sum(classes []ClassPlaces) *ClassPlaces {
	all := new(ClassPlaces)
	for i := range classes {
		for step := range steps {
			all.Along[0][step], all.Along[1][step] = all.Along[0][step]+classes[i].Along[0][step], all.Along[1][step]+classes[i].Along[1][step]
		}
		for cell, count := range &classes[i].Joint {
			all.Joint[cell] += count
		}
	}
	return all
}

func total(counts []int64) (sum int64) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// Ranks returns those for a light, from places that were counted under another. Unless that was
// even from pixel to pixel, it may have leant to one side of them, and only what is symmetric counts along each axis.
func (p *Places) Ranks(light, taught photon.Light, even bool) (ranks *[resolve.Classes]resolve.Ranks) {
	const enough = 1000 // photons, whose noise moves positions by under 0.01 pixel
	ranks, made := new([resolve.Classes]resolve.Ranks), map[[2]int]*resolve.Ranks{}
	for class := range ranks {
		own, first, end := class, 0, resolve.FirstShared
		switch {
		case class >= resolve.FirstShared:
			first, end = resolve.FirstShared, resolve.Classes
		case !HasLines(taught):
			own = -1
		case class < len(light.Lines):
			own = nearest(taught.Lines, light.Lines[class].Energy)
		}
		if own >= 0 && p[own].photons() >= enough {
			first, end = own, own+1
		} else if sum(p[first:end]).photons() < enough {
			first, end = 0, resolve.Classes
		}
		if same := made[[2]int{first, end}]; same != nil {
			ranks[class] = *same
		} else if ranks[class] = resolve.EvenRanks(); p.Photons() >= enough/10 {
			sum(p[first:end]).rank(&ranks[class], even)
		}
		made[[2]int{first, end}] = &ranks[class]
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

// rank pools both axes and their mirror images, which halves the noise, unless an axis plainly differs from that.
func (c *ClassPlaces) rank(ranks *resolve.Ranks, even bool) {
	var pooled [steps]int64
	for step := range pooled {
		pooled[step] = c.Along[0][step] + c.Along[1][step] + c.Along[0][steps-1-step] + c.Along[1][steps-1-step]
	}
	for axis := range ranks.Along {
		ranks.Along[axis] = cumulative(&pooled)
		photons := total(c.Along[axis][:])
		if !even || photons == 0 {
			continue
		}
		if own := cumulative(&c.Along[axis]); distance(own, ranks.Along[axis])*math.Sqrt(float64(photons)) > significant {
			ranks.Along[axis] = own
		}
	}
	if total(c.Joint[:]) == 0 || !even && c.leans() {
		return
	}
	const each = copula.Steps >> resolve.BandBits
	below := copula.AppendConditional(nil, copula.Transposed(copula.Density(c.Joint[:])))
	for band := range ranks.Across {
		for step := range ranks.Across[band] {
			ranks.Across[band][step] = uint16(math.Round(float64(below[(band*each+each/2)*(copula.Steps+1)+step*each]) * (1 << resolve.PositionBits)))
		}
	}
}

// leans reports whether the joint ranks plainly differ from their mirror image. No sensor does that, but a narrow
// line at a slope such as 1 or 1/2 does, since it crosses every pixel in the same way.
func (c *ClassPlaces) leans() bool {
	const side, sigmas, harmless = 8, 5, 0.1
	var cells [side][side]float64
	for cell, count := range &c.Joint {
		cells[cell/copula.Steps*side/copula.Steps][cell%copula.Steps*side/copula.Steps] += float64(count)
	}
	chiSquare, pairs := 0.0, float64(side*side/2)
	for _, row := range cells {
		for x, count := range row[:side/2] {
			chiSquare += (count - row[side-1-x]) * (count - row[side-1-x]) / max(count+row[side-1-x], 1)
		}
	}
	return chiSquare-pairs > max(sigmas*math.Sqrt(2*pairs), harmless*harmless*float64(total(c.Joint[:])))
}

func cumulative(counts *[steps]int64) (ranks [steps + 1]uint16) {
	all, below := total(counts[:]), int64(0)
	for step, count := range counts {
		below += count
		ranks[step+1] = uint16((below<<resolve.PositionBits + all/2) / all)
	}
	return ranks
}
