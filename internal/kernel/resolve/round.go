package resolve

import (
	"slices"

	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

type task struct {
	photons       [2]int32 // the second may be none
	column, row   int32    // of the window's middle
	answer        [2]photonfit.Photon
	others        [2]int32 // where the other photons that reach the window start and end, in the Resolver's near
	count         uint8
	doubtful      [2]bool
	touches       [2]bool // whether it is within fitReach of another photon
	won, disturbs bool
}

// toMiddle is the way from a window's first pixel to its middle one.
const toMiddle = photonfit.Side / 2

// propose sends all photons to sleep. The commit wakes again those whose tasks have to wait.
func (r *Resolver) propose() {
	r.tasks = r.tasks[:0]
	ending := r.round > leastRounds && len(r.awake)*fewAwake < len(r.photons)
	if r.round > leastRounds {
		r.work += len(r.awake)
	}
	for _, i := range r.awake {
		p := &r.photons[i]
		if p.awake = false; p.gone || p.tasks >= mostTasks {
			continue
		}
		if p.disturbed {
			p.settled, p.tried, p.stale, p.disturbed = 0, false, true, false
		}
		partner, column, row, priority, splits := int32(none), p.column, p.row, uint16(0), p.doubtful && !p.tried
		if ending && !splits {
			continue
		}
		// A peak's doubt may come from its neighbour's charge.
		if !splits || p.tasks == 0 {
			partner = r.partnerFor(i)
		}
		switch {
		case partner != none:
			q := &r.photons[partner]
			column, row = middle(p.column, p.x, q.column, q.x), middle(p.row, p.y, q.row, q.y)
		case splits:
			priority = splitPriority
		case !p.stale:
			continue
		}
		column, row = min(max(column, 0), int32(r.Shape.Cols-1)), min(max(row, 0), int32(r.Shape.Rows-1))
		p.priority, p.toMiddle = priority|r.lot(p), [2]int8{int8(column - p.column), int8(row - p.row)}
		r.tasks = append(r.tasks, task{})
		t := &r.tasks[len(r.tasks)-1]
		t.photons[0], t.photons[1], t.column, t.row = i, partner, column, row
	}
	r.awake = r.awake[:0]
}

// lot differs between any two photons whose tasks may meet, and favours other pixels in each round.
func (r *Resolver) lot(p *photon) uint16 {
	var behind uint16
	for next := p.next; p.stacked && next != none; next = r.photons[next].next {
		behind += uint16(oneIf(r.photons[next].column == p.column))
	}
	return (uint16(p.row&7<<3|p.column&7)*27+uint16(r.round)*37)&63<<8 | (behind + 1)
}

// Of tasks that meet, a split goes first, since the fits beside it are wrong until then.
const splitPriority = 1 << 14

// partnerFor returns the nearest photon that one is still to be fitted with, or none.
func (r *Resolver) partnerFor(i int32) int32 {
	p, partner, nearest := &r.photons[i], int32(none), float32(fitReach)
	if p.settled == mostPartners {
		return none
	}
	r.near = r.appendSet(r.near[:0], r.beside(p), p.column-Reach, p.row-Reach)
	for _, k := range r.near {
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

// outranks reports whether a photon has proposed a task that meets another, and goes first.
func (p *photon) outranks(t *task, priority uint16) bool {
	dx, dy := p.column+int32(p.toMiddle[0])-t.column, p.row+int32(p.toMiddle[1])-t.row
	return p.priority > priority && uint32(dx+2) <= 4 && uint32(dy+2) <= 4
}

// wins also lists the other photons that reach the task's window.
func (r *Resolver) wins(t *task) bool {
	const reach = toMiddle + 1
	p, left, top := &r.photons[t.photons[0]], t.column-reach, t.row-reach
	priority, set := p.priority, r.occupiedFrom(left, top)&0x7F7F7F7F7F7F7F&^p.own(left, top)
	if t.photons[1] != none {
		partner := &r.photons[t.photons[1]]
		if set &^= partner.own(left, top); partner.outranks(t, priority) {
			return false
		}
	}
	start := len(r.near)
	near := r.appendSet(r.near, set, left, top)
	r.near = near[:start]
	for _, k := range near[start:] {
		if r.photons[k].outranks(t, priority) {
			r.near = r.near[:start]
			return false
		}
		if k != t.photons[0] && k != t.photons[1] {
			r.near = append(r.near, k)
		}
	}
	t.others = [2]int32{int32(start), int32(len(r.near))}
	return true
}

func (r *Resolver) fit() {
	r.near = r.near[:0]
	for k := range r.tasks {
		t := &r.tasks[k]
		if t.won = r.wins(t); !t.won {
			continue
		}
		r.ask(t, &r.pairs[len(r.pending)])
		if r.pending = append(r.pending, int32(k)); len(r.pending) == len(r.pairs) {
			r.fitPending()
		}
	}
	r.fitPending()
	r.fitAgain()
}

func (r *Resolver) ask(t *task, question *photonfit.Pair) {
	left, top := t.column-toMiddle, t.row-toMiddle
	values := r.plainWindow(left, top, photonfit.Side, photonfit.Side)
	for y := range question.Energies {
		if values != nil {
			question.Energies[y] = [photonfit.Side]float32(values[y*r.frame.Stride:])
		} else {
			r.read(question.Energies[y][:], left, top+int32(y))
		}
	}
	if question.Others = [photonfit.Side][photonfit.Side]float32{}; t.others[0] < t.others[1] {
		var others charges
		for _, k := range r.near[t.others[0]:t.others[1]] {
			others.add(&r.Model.Cloud, left, top, &r.photons[k], r.photons[k].energy)
		}
		for y := range question.Others {
			question.Others[y] = [photonfit.Side]float32(others[y+2][2:])
		}
	}
	question.Had, question.Most = 0, 2
	for k, i := range t.photons {
		if i != none {
			x, y := r.photons[i].from(left, top)
			r.photons[i].round = r.round
			question.Photons[k], question.Had = photonfit.Photon{X: x, Y: y, Energy: r.photons[i].energy}, question.Had+1
		}
	}
	if len(r.photons) >= r.mostPhotons() {
		question.Most = question.Had
	}
}

func (r *Resolver) fitPending() {
	r.Pairs(r.pairs[:len(r.pending)])
	for k, i := range r.pending {
		if r.pairs[k].Again == 0 {
			r.answer(&r.tasks[i], &r.pairs[k])
			continue
		}
		r.refits[len(r.again)] = r.pairs[k]
		if r.again = append(r.again, i); len(r.again) == len(r.refits) {
			r.fitAgain()
		}
	}
	r.pending = r.pending[:0]
}

func (r *Resolver) fitAgain() {
	r.Refits(r.refits[:len(r.again)])
	for k, i := range r.again {
		r.answer(&r.tasks[i], &r.refits[k])
	}
	r.again = r.again[:0]
}

func (r *Resolver) answer(t *task, fitted *photonfit.Pair) {
	t.answer, t.count, t.doubtful = fitted.Photons, uint8(fitted.Count), [2]bool{fitted.Doubtful[0] != 0, fitted.Doubtful[1] != 0}
	r.disturb(t, fitted.Gain)
}

// disturb wakes the photons beside those that a task has changed much.
func (r *Resolver) disturb(t *task, gain float32) {
	left, top := t.column-toMiddle, t.row-toMiddle
	var was [2]photonfit.Photon
	var changed [2]bool
	for k, i := range t.photons {
		if changed[k] = (i != none) != (k < int(t.count)); i != none {
			was[k].X, was[k].Y = r.photons[i].from(left, top)
			changed[k] = changed[k] || gain > stillGain && farther(t.answer[k].X-was[k].X, t.answer[k].Y-was[k].Y) > stillDistance
		}
	}
	t.disturbs = changed[0] || changed[1]
	for _, i := range r.near[t.others[0]:t.others[1]] {
		x, y := r.photons[i].from(left, top)
		disturbed := 0
		for k := range t.answer {
			near, wasNear := oneIf(farther(x-t.answer[k].X, y-t.answer[k].Y) < fitReach), oneIf(farther(x-was[k].X, y-was[k].Y) < fitReach)
			t.touches[k] = oneIf(t.touches[k])|near != 0
			disturbed |= oneIf(changed[k]) & (near&oneIf(k < int(t.count)) | wasNear&oneIf(t.photons[k] != none))
		}
		if disturbed != 0 {
			r.photons[i].disturbed = true
			r.wake(i)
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
		p := &r.photons[t.photons[0]]
		if p.priority = 0; t.won {
			r.replace(t)
		} else if p.round != r.round { // or else another's task has taken it in
			r.wake(t.photons[0])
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
		if t.touches[k] || p.doubtful && !p.tried {
			r.wake(i)
		}
	}
}
