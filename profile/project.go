package profile

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/photon"
)

// mostBins bounds a profile's size. It is enough for bins of a 100th of a pixel on 10,000 rows.
const mostBins = 1 << 20

// projector sorts photons into fine bins across a curve. So many of those make a bin of the result.
type projector struct {
	axes
	curve  *Curve
	cosine float64
	light  *light
	takes  []bool // for each pixel along the axis, whether its photons count
	fine   Bins
	merge  int
	areas  []float64 // of each fine bin, in pixels that count
}

func newProjector(c *Curve, l *light) *projector {
	length, _ := c.axes().sides(l.sensor)
	return &projector{axes: c.axes(), curve: c, cosine: c.cosine(), light: l, takes: slices.Repeat([]bool{true}, length)}
}

func (p *projector) position(u, v float64) float64 {
	return p.curve.Coefficients[0] + (v-p.curve.At(u))*p.cosine
}

// cut sets the bins, and splits each into fine ones of at most a width.
func (p *projector) cut(bins Bins, finest float64) error {
	p.merge = int(math.Ceil(bins.Width/finest - 1e-9))
	if float64(bins.Count)*float64(p.merge) > mostBins {
		return fmt.Errorf("the profile would need more than %d bins; a larger %w or a %w needs fewer", mostBins, option.Named("bin"), option.Named("region"))
	}
	p.fine = Bins{bins.First, bins.Width / float64(p.merge), bins.Count * p.merge}
	p.measureAreas()
	return nil
}

func (p *projector) bins() Bins {
	return Bins{p.fine.First, p.fine.Width * float64(p.merge), p.fine.Count / p.merge}
}

// eachRun visits the unbroken runs of used pixels across the axis, on several lines in each pixel that is taken.
func (p *projector) eachRun(visit func(lo, hi, width float64)) {
	const lines = 8
	_, breadth := p.sides(p.light.sensor)
	for u, taken := range p.takes {
		for v := 0; taken && v < breadth; v++ {
			first := v
			for v < breadth && p.light.uses[p.pixel(p.light.sensor, u, v)] == used {
				v++
			}
			for line := 0.5; v > first && line < lines; line++ {
				at := float64(u) + line/lines
				visit(p.position(at, float64(first)), p.position(at, float64(v)), 1.0/lines)
			}
		}
	}
}

func (p *projector) measureAreas() {
	changes := make([]float64, p.fine.Count+2)
	change := func(position, by float64) {
		bin, part := math.Modf(min(max((position-p.fine.First)/p.fine.Width, 0), float64(p.fine.Count)))
		changes[int(bin)] += by * (1 - part)
		changes[int(bin)+1] += by * part
	}
	p.eachRun(func(lo, hi, width float64) {
		change(lo, width)
		change(hi, -width)
	})
	p.areas = make([]float64, p.fine.Count)
	length := 0.0
	for i := range p.areas {
		if length += changes[i]; length > 1e-6 {
			p.areas[i] = length * p.fine.Width / p.cosine
		}
	}
}

// add counts a photon, and reports whether it is in a bin.
func (p *projector) add(counts []float64, x, y float64) (at projected, inside bool) {
	u, v := p.turn(x, y)
	at = projected{along: u, position: p.position(u, v)}
	bin := (at.position - p.fine.First) / p.fine.Width
	inside = p.takes[int(u)] && bin >= 0 && bin < float64(p.fine.Count)
	if inside {
		counts[int(bin)]++
	}
	return at, inside
}

func (p *projector) ofSample() []float64 {
	counts := make([]float64, p.fine.Count)
	for _, at := range p.light.sample {
		p.add(counts, float64(at.x), float64(at.y))
	}
	return counts
}

// project is the second pass. It has measure describe the fine counts of all photons, and then of each group.
func (p *Profile) project(ctx context.Context, in *input, pr *projector, measure func(t *tally, into *Projection)) error {
	p.Bins = pr.bins()
	if in.Groups != nil {
		const perBin, arrays, fixed = 5, 12, 1 << 15 // with their copies for the output
		if err := in.Groups.Reserve("the profiles", 8*(perBin*pr.fine.Count+arrays*p.Bins.Count)+fixed); err != nil {
			return err
		}
	}
	newTally := func() *tally {
		t := &tally{counts: make([]float64, pr.fine.Count)}
		if p.Of == Line {
			t.crowd = make([]crowdBin, pr.fine.Count)
		}
		return t
	}
	var tallies []*tally
	tallyOf := func(index int) *tally {
		tallies = append(tallies, make([]*tally, max(index+1-len(tallies), 0))...)
		if tallies[index] == nil {
			tallies[index] = newTally()
		}
		return tallies[index]
	}
	var inBins []projected
	err := in.pass(ctx, func(position int, number uint64, photons []photon.Photon) error {
		index, err := in.Groups.SortNumber(position, number)
		if err != nil || index == group.None {
			p.LeftOut.Ungrouped += int64(len(photons))
			return err
		}
		into := tallyOf(index)
		inBins = inBins[:0]
		for _, one := range photons {
			switch use := pr.light.uses[pr.light.pixelAt(one.X, one.Y)]; {
			case in.Keep != nil && !in.Keep(one):
				p.LeftOut.NotChosen++
			case use == outsideRegion:
				p.LeftOut.OutsideRegion++
			case use == hot:
				p.LeftOut.InHotSpots++
			case use == masked:
				p.LeftOut.Masked++
			default:
				at, inside := pr.add(into.counts, one.X, one.Y)
				if !inside {
					p.LeftOut.BeyondBins++
					continue
				}
				if at.overlapped = one.Shared > 1; at.overlapped {
					p.Overlapped++
				}
				inBins = append(inBins, at)
			}
		}
		if into.crowd != nil {
			pr.addCrowds(into.crowd, inBins)
		}
		return nil
	})
	if err != nil {
		return err
	}
	all := newTally()
	for _, one := range tallies {
		if one != nil {
			all.add(one)
		}
	}
	p.Projection = pr.merged(all.counts, p.Of)
	measure(all, &p.Projection)
	if in.Groups == nil {
		return nil
	}
	var order []int
	p.List, order = in.Groups.List()
	for i, index := range order {
		if ctx.Err() != nil {
			return fmt.Errorf("stopped measuring the groups: %w", context.Cause(ctx))
		}
		p.PerGroup = append(p.PerGroup, pr.merged(tallyOf(index).counts, p.Of))
		measure(tallies[index], &p.PerGroup[i])
		tallies[index] = nil
	}
	return nil
}

// mergedSums adds fine bins up to those of the result.
func (p *projector) mergedSums(fine []float64) []float64 {
	sums := make([]float64, len(fine)/p.merge)
	for i, value := range fine {
		sums[i/p.merge] += value
	}
	return sums
}

// fullArea is that of the result's largest bin.
func (p *projector) fullArea() float64 { return slices.Max(p.mergedSums(p.areas)) }

func (p *projector) merged(fine []float64, of Feature) Projection {
	raw, areas := p.mergedSums(fine), p.mergedSums(p.areas)
	full := slices.Max(areas)
	made := Projection{Raw: raw, Counts: make([]float64, len(raw)), Errors: make([]float64, len(raw))}
	for i, count := range raw {
		// An empty bin has the error of one photon.
		scale := full / max(areas[i], leastArea*full)
		if math.Abs(scale-1) < 1e-9 {
			scale = 1
		} else if of == Line && areas[i] < leastArea*full { // in a gap, or between two regions
			scale = math.NaN()
		}
		made.Counts[i], made.Errors[i] = count*scale, math.Sqrt(max(count, 1))*scale
		made.Photons += int64(count)
	}
	return made
}

// leastArea is the share of the largest bin below which the ends of a spectrum are left out. One photon there would pass for a peak.
const leastArea = 0.1

// roundedDown returns 1, 2 or 5 times a power of ten.
func roundedDown(width float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(width))))
	for _, first := range [...]float64{5, 2} {
		if first*power <= width {
			return first * power
		}
	}
	return power
}
