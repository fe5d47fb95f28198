package profile

import (
	"cmp"
	"math"
	"slices"
)

// tally is the photons of a group in the fine bins.
type tally struct {
	counts []float64
	crowd  []crowdBin // nil for an edge
}

// crowdBin is what tells the width of a line whose photons overlap. Those are placed too close together, but their centre is right.
// So what the variance across the line has lost is in the covariance of neighbours. A pair counts in the bin of its middle.
type crowdBin struct {
	lone       float64
	overlapped float64 // pairs of neighbours
	// These are of neighbours, less those of pairs further apart, which share only the beam's own movement.
	pairs, halfGapSquares float64
}

func (t *tally) add(other *tally) {
	for i, count := range other.counts {
		t.counts[i] += count
	}
	for i, o := range other.crowd {
		b := &t.crowd[i]
		*b = crowdBin{b.lone + o.lone, b.overlapped + o.overlapped, b.pairs + o.pairs, b.halfGapSquares + o.halfGapSquares}
	}
}

// projected is a photon in a bin.
type projected struct {
	along, position float64
	overlapped      bool
}

// Neighbours are within so many pixels along the curve. The other pairs are two to three times as far apart.
const neighbourly = 1.5

// pairReach bounds how far a pair's middle lies from a line, and each photon from that middle.
func (p *projector) pairReach() float64 { return min(max(3*p.curve.Sigma, 0.6), 1.5) }

// addCrowds takes the photons of a frame, and reorders them.
func (p *projector) addCrowds(into []crowdBin, photons []projected) {
	binAt := func(position float64) *crowdBin {
		return &into[min(max(int((position-p.fine.First)/p.fine.Width), 0), len(into)-1)]
	}
	overlapped := 0
	for _, one := range photons {
		if one.overlapped {
			overlapped++
		} else {
			binAt(one.position).lone++
		}
	}
	if overlapped == 0 {
		return
	}
	// Strips along the curve keep the work in proportion to the photons.
	gap, near := 2*p.pairReach(), neighbourly*p.cosine
	stripOf := func(one projected) float64 { return math.Floor(one.position / gap) }
	order := func(a, b projected) int {
		return cmp.Or(cmp.Compare(stripOf(a), stripOf(b)), cmp.Compare(a.along, b.along), cmp.Compare(a.position, b.position))
	}
	slices.SortFunc(photons, order)
	const mostPartners = 256 // far more than can be resolved
	pair := func(a projected, strip float64, others []projected) {
		for _, b := range others[:min(len(others), mostPartners)] {
			apart, halfGap := math.Abs(b.along-a.along), (b.position-a.position)/2
			if stripOf(b) != strip || b.along > a.along+3*near {
				return
			}
			if 2*math.Abs(halfGap) >= gap || apart >= near && apart < 2*near {
				continue
			}
			bin, sign := binAt(a.position+halfGap), math.Copysign(1, near-apart)
			bin.pairs, bin.halfGapSquares = bin.pairs+sign, bin.halfGapSquares+float64(sign*halfGap*halfGap)
			if sign > 0 && a.overlapped && b.overlapped {
				bin.overlapped++
			}
		}
	}
	above := 0
	for i, a := range photons {
		strip := stripOf(a)
		for above < len(photons) && cmp.Or(cmp.Compare(stripOf(photons[above]), strip+1), cmp.Compare(photons[above].along, a.along-3*near)) < 0 {
			above++
		}
		pair(a, strip, photons[i+1:])
		pair(a, strip+1, photons[above:])
	}
}

// uncrowded gives a narrow line whose photons overlap the width that it has without that.
func (p *projector) uncrowded(l *line, t *tally) {
	const (
		widest     = 1.5 // pixels of FWHM. The lone photons of a wider line favour its flanks.
		crowded    = 1.1 // neighbours for each photon
		enoughLone = 3000
	)
	reach, centre := p.pairReach(), l.Position
	var photons, variance, overlapped, lone, covariance, partners float64
	beside := p.around(Line, t.counts, centre, reach, 3*reach)
	ground := min(beside.levelIn(-3*reach, -2*reach), beside.levelIn(2*reach, 3*reach))
	first := max(int((centre-2*reach-p.fine.First)/p.fine.Width), 0)
	for i := first; i < p.fine.Count && p.fine.Centre(i) < centre+4*reach/3; i++ {
		offset, bin := p.fine.Centre(i)-centre, t.crowd[i]
		if math.Abs(offset) < 4*reach/3 {
			own := t.counts[i] - p.areas[i]*ground
			photons, variance, partners = photons+own, variance+own*offset*offset, partners+t.counts[i]
		}
		if math.Abs(offset) < reach {
			overlapped, lone, covariance = overlapped+bin.overlapped, lone+bin.lone, covariance+bin.pairs*offset*offset-bin.halfGapSquares
		}
	}
	neighbours := 2 * overlapped / partners
	// On a bright ground it is not the line that crowds its photons.
	if l.FWHM > widest || !(neighbours*photons/partners > crowded) {
		return
	}
	if lone >= enoughLone {
		counts := make([]float64, len(t.crowd))
		for i, bin := range t.crowd {
			counts[i] = bin.lone
		}
		if alone := p.lineAt(counts, centre, max(l.FWHM/sigmasInFWHM, reach/6), certain); alone != nil {
			l.FWHM, l.FWHMError, l.from = alone.FWHM, alone.FWHMError, FromLone
			return
		}
	}
	if variance = (variance + 2*covariance) / photons; variance > 0 {
		l.FWHM, l.from = sigmasInFWHM*math.Sqrt(variance), FromCrowds
		const method = 0.02 // its error on synthetic sensors
		l.FWHMError = l.FWHM * math.Sqrt((1+2*neighbours)/(2*photons)+method*method)
	}
}
