package peaks

import (
	"cmp"
	"math"
	"slices"
)

const (
	// leastScore is by how many standard deviations a box must exceed both of its neighbours.
	leastScore = 3.3
	// sureScore is more than chance gives anywhere on top of a wider peak.
	sureScore = 5
	// sigmasPerBox is the width of the box in which a Gaussian stands highest above its flanks.
	sigmasPerBox = 2.5
	// mostCandidates bounds the time that one spectrum takes.
	mostCandidates = 256
)

// candidate is a box that stands out.
type candidate struct {
	gaussian
	width  float64 // of the box, whatever fits make of the Gaussian
	score  float64
	summit bool // it rises above both sides, and not only above a slope
}

func byCentre(a, b candidate) int { return cmp.Compare(a.centre, b.centre) }

// candidates tries boxes from narrow to wide, and follows each bump for as long as its score grows.
func (c cells) candidates() []candidate {
	var found []candidate
	scores := make([]float64, c.len())
	for size := 1; 2*size <= c.len(); size = max(size+1, size*7/5) {
		stride := max(1, size/4)
		scores = scores[:(c.len()-size)/stride+1]
		for i := range scores {
			scores[i] = c.score(i*stride, size)
		}
		for i, score := range scores {
			reach := size / stride
			if first := max(0, i-reach); score >= leastScore && first+slices.Index(scores[first:], slices.Max(scores[first:min(i+reach+1, len(scores))])) == i {
				rise, fall := c.flanks(i*stride, size)
				found = admit(found, candidate{c.bump(i*stride, size), c.width(i*stride, i*stride+size), score, min(rise, fall) >= leastScore})
			}
		}
		if len(found) > mostCandidates {
			slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
			found = found[:mostCandidates]
		}
	}
	slices.SortFunc(found, byCentre)
	return found
}

// score says how far a box stands out from those on both sides, either as it is or from the slope further out.
// The knee of a plateau does neither.
func (c cells) score(from, size int) float64 {
	rise, fall := c.flanks(from, size)
	if score := min(rise, fall); score >= leastScore || rise+fall < 2*leastScore || from < 2*size || from+3*size > c.len() {
		return score
	}
	var level, variance [5]float64 // of the logarithm
	for i := range level {
		first := from + (i-2)*size
		n := c.counts(first, first+size)
		if n < 25 {
			return 0
		}
		level[i], variance[i] = math.Log(n/c.width(first, first+size)), 1/n
	}
	before, after := level[1]-level[0], level[4]-level[3]
	up, down := level[2]-level[1]-max(before, after), min(before, after)-level[3]+level[2]
	if max(up, down) > 3*min(up, down) {
		return 0
	}
	return min(up, down) / math.Sqrt(6*slices.Max(variance[:]))
}

// flanks returns the excess of a box over the one before it and the one after, as far as those are in range.
func (c cells) flanks(from, size int) (rise, fall float64) {
	to := from + size
	if from == 0 || to == c.len() {
		return 0, 0
	}
	return c.excess(from, to, max(0, from-size), from), c.excess(from, to, to, min(c.len(), to+size))
}

// bump returns the Gaussian that a box suggests.
func (c cells) bump(from, size int) gaussian {
	to := from + size
	left, right := max(0, from-size), min(c.len(), to+size)
	width := c.width(from, to)
	beneath := width * (c.counts(left, from) + c.counts(to, right)) / (c.width(left, from) + c.width(to, right))
	return gaussian{area: max(1.3*(c.counts(from, to)-beneath), 1), centre: c.edges[from] + width/2, sigma: width / sigmasPerBox}
}

// admit adds a box to the narrower ones, unless it only sees those again.
func admit(found []candidate, box candidate) []candidate {
	covered := func(c candidate) bool { return math.Abs(c.centre-box.centre) < 1.5*box.sigma+c.sigma }
	found = slices.DeleteFunc(found, func(c candidate) bool { return covered(c) && c.score < min(sureScore, box.score) })
	inside, last, area, widest := 0, 0, 0.0, 0.0
	for i, c := range found {
		if covered(c) {
			inside, last, area, widest = inside+1, i, area+c.area, max(widest, c.sigma)
		}
	}
	if area < box.area/4 && box.sigma >= 3*widest {
		return append(found, box)
	}
	// A box grows out of the widest that it covers, if the others are mere spikes.
	// One that stands less high has only taken in a tail.
	for i, c := range found {
		if covered(c) && c.sigma == widest {
			last = i
		}
	}
	if old := found[last]; box.score > old.score && box.height() > 0.9*old.height() && math.Abs(box.centre-old.centre) < box.sigma && (inside == 1 || !slices.ContainsFunc(found, func(c candidate) bool { return c != old && covered(c) && 3*c.sigma > widest })) {
		found[last] = box
	}
	return found
}
