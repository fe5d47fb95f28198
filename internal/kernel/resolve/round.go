package resolve

import (
	"slices"

	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

// task mirrors Task in resolve.cuh.
type task struct {
	photons     [2]int32 // the second may be none
	column, row int32    // of the window's middle
	priority    uint32   // 0 once it has lost a claim
	answer      [2]photonfit.Photon
	count       uint8
	doubtful    [2]bool
	disturbs    bool
}

// toMiddle is the way from a window's first pixel to its middle one.
const toMiddle = photonfit.Side / 2

func (r *Resolver) propose(round int) {
	r.tasks, r.woken = r.tasks[:0], r.woken[:0]
	for _, i := range r.awake {
		p := &r.photons[i]
		t, wanted := r.taskFor(i)
		if p.awake = wanted; !wanted {
			continue
		}
		t.priority |= r.lot(i, round)
		r.tasks, r.woken = append(r.tasks, t), append(r.woken, i)
		for y := t.row - 1; y <= t.row+1; y++ {
			claims := (*[3]uint32)(r.claims[r.at(t.column-1, y):])
			claims[0], claims[1], claims[2] = max(claims[0], t.priority), max(claims[1], t.priority), max(claims[2], t.priority)
		}
	}
	r.awake, r.woken = r.woken, r.awake
}

// lot differs between any two photons whose tasks may meet, and favours other pixels in each round.
func (r *Resolver) lot(i int32, round int) uint32 {
	p, behind := &r.photons[i], uint32(0)
	for next := p.next; next != none; next = r.photons[next].next {
		behind++
	}
	return (uint32(p.row&7<<3|p.column&7)*27+uint32(round)*37)&63<<8 | behind + 1
}

// Of tasks that meet, a split goes first, since the fits beside it are wrong until then.
const splitPriority = 1 << 16

// taskFor returns what a photon should do next, if anything.
func (r *Resolver) taskFor(i int32) (t task, wanted bool) {
	p := &r.photons[i]
	if p.gone || p.tasks >= mostTasks {
		return t, false
	}
	if p.disturbed {
		p.settled, p.tried, p.stale, p.disturbed = 0, false, true, false
	}
	t.photons, t.column, t.row = [2]int32{i, r.partnerFor(i)}, p.column, p.row
	// A peak's doubt may come from its neighbour's charge.
	if p.doubtful && !p.tried && (p.tasks > 0 || t.photons[1] == none) {
		t.photons[1], t.priority = none, splitPriority
	}
	if t.photons[1] != none {
		q := &r.photons[t.photons[1]]
		t.column, t.row = middle(p.column, p.x, q.column, q.x), middle(p.row, p.y, q.row, q.y)
	}
	t.column, t.row = min(max(t.column, 0), int32(r.Shape.Cols-1)), min(max(t.row, 0), int32(r.Shape.Rows-1))
	return t, t.photons[1] != none || t.priority == splitPriority || p.stale
}

// partnerFor returns the nearest photon that one is still to be fitted with, or none.
func (r *Resolver) partnerFor(i int32) int32 {
	p, partner, nearest := &r.photons[i], int32(none), float32(fitReach)
	if p.settled == mostPartners {
		return none
	}
	for _, k := range r.around(p.column, p.row, Reach) {
		if d := p.distance(&r.photons[k]); k != i && d < nearest && !slices.Contains(p.partners[:p.settled], k) {
			partner, nearest = k, d
		}
	}
	return partner
}

// middle returns the pixel between two places that are under two pixels apart.
func middle(a int32, inA float32, b int32, inB float32) int32 {
	if (a+b)&1 != 0 && inA+inB >= 1 {
		return (a + b + 1) >> 1
	}
	return (a + b) >> 1
}

func (r *Resolver) holdsClaims(t *task) bool {
	for y := t.row - 1; y <= t.row+1; y++ {
		if *(*[3]uint32)(r.claims[r.at(t.column-1, y):]) != [3]uint32{t.priority, t.priority, t.priority} {
			return false
		}
	}
	return true
}

func (r *Resolver) fit() {
	for k := range r.tasks {
		if t := &r.tasks[k]; !r.holdsClaims(t) {
			t.priority = 0
			continue
		}
		r.ask(&r.tasks[k], &r.pairs[len(r.pending)])
		if r.pending = append(r.pending, int32(k)); len(r.pending) == len(r.pairs) {
			r.fitPending()
		}
	}
	r.fitPending()
}

func (r *Resolver) ask(t *task, question *photonfit.Pair) {
	left, top, holds := t.column-toMiddle, t.row-toMiddle, 0
	for y := range question.Raw {
		holds |= r.read(question.Raw[y][:], left, top+int32(y))
	}
	question.Values = question.Raw
	for y := 0; holds != 0 && y < photonfit.Side; y++ {
		for x, value := range question.Raw[y] {
			if value == absent {
				question.Values[y][x] = 0
			}
		}
	}
	for _, k := range r.around(t.column, t.row, toMiddle+1) {
		if k != t.photons[0] && k != t.photons[1] {
			subtract(question.Values[:], left, top, &r.photons[k], &r.Model.Cloud)
		}
	}
	question.Count, question.Most = 0, 2
	for k, i := range t.photons {
		if i != none {
			x, y := r.photons[i].from(left, top)
			question.Photons[k], question.Count = photonfit.Photon{X: x, Y: y, Energy: r.photons[i].energy}, question.Count+1
		}
	}
	// What spills from a saturated pixel is no photon of its own.
	if holds&holdsSaturated != 0 || len(r.photons) >= r.mostPhotons() {
		question.Most = question.Count
	}
}

func (r *Resolver) fitPending() {
	r.Pairs(r.pairs[:len(r.pending)], &r.Model)
	for k, i := range r.pending {
		t, fitted := &r.tasks[i], &r.pairs[k]
		t.answer, t.count, t.doubtful = fitted.Photons, uint8(fitted.Count), [2]bool{fitted.Doubtful[0] != 0, fitted.Doubtful[1] != 0}
		r.disturb(t, fitted.Gain)
	}
	r.pending = r.pending[:0]
}

// disturb wakes the photons beside those that a task has changed much.
func (r *Resolver) disturb(t *task, gain float32) {
	left, top := t.column-toMiddle, t.row-toMiddle
	changed := make([][2]float32, 0, 4)
	for k, i := range t.photons {
		was, is := [2]float32{}, [2]float32{t.answer[k].X, t.answer[k].Y}
		if i != none {
			was[0], was[1] = r.photons[i].from(left, top)
		}
		before, after := i != none, k < int(t.count)
		if before && after && !(gain > stillGain && farther(is[0]-was[0], is[1]-was[1]) > stillDistance) {
			continue
		}
		if before {
			changed = append(changed, was)
		}
		if after {
			changed = append(changed, is)
		}
	}
	if t.disturbs = len(changed) > 0; !t.disturbs {
		return
	}
	for _, k := range r.around(t.column, t.row, toMiddle+1) {
		x, y := r.photons[k].from(left, top)
		for _, place := range changed {
			if k != t.photons[0] && k != t.photons[1] && farther(x-place[0], y-place[1]) < fitReach {
				r.photons[k].disturbed = true
				r.wake(k)
			}
		}
	}
}

func (r *Resolver) wake(i int32) {
	if p := &r.photons[i]; !p.awake {
		p.awake, r.awake = true, append(r.awake, i)
	}
}

func (r *Resolver) commit() {
	for k := range r.tasks {
		t := &r.tasks[k]
		for y := t.row - 1; y <= t.row+1; y++ {
			*(*[3]uint32)(r.claims[r.at(t.column-1, y):]) = [3]uint32{}
		}
		if t.priority != 0 {
			r.replace(t)
		}
	}
}

func (r *Resolver) replace(t *task) {
	wasAlone := t.photons[1] == none
	for k, i := range t.photons {
		if i != none {
			r.unlink(i)
			r.photons[i].gone = k >= int(t.count)
		}
	}
	if wasAlone && t.count == 2 {
		t.photons[1], r.photons = int32(len(r.photons)), append(r.photons, photon{})
	}
	for k, i := range t.photons[:t.count] {
		p, answer := &r.photons[i], t.answer[k]
		x, y := int32(answer.X), int32(answer.Y)
		p.column, p.row, p.x, p.y, p.energy = t.column-toMiddle+x, t.row-toMiddle+y, answer.X-float32(x), answer.Y-float32(y), answer.Energy
		if t.disturbs {
			p.settled, p.tried = 0, false
		}
		if t.count == 2 && p.settled < mostPartners {
			p.partners[p.settled] = t.photons[1-k]
			p.settled++
		}
		p.tasks, p.doubtful, p.tried = min(p.tasks+1, mostTasks), t.doubtful[k], p.tried || wasAlone && !t.disturbs
		p.stale = false
		r.link(i)
		r.wake(i)
	}
}
