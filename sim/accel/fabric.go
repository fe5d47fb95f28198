package accel

import "github.com/sluice-xray/sluice/internal/sim/event"

// link is anything that bytes pass at a rate: a wire, a channel or a bank.
type link struct {
	*event.Resource
	rate    float64
	latency event.Time
	arbiter *arbiter // of a half-duplex channel with priorities, or nil
	urgent  bool     // the arbiter prefers this direction

	bytes int64 // of the latest transfer, since the next is mostly alike
	time  event.Time
}

func (l *link) drain(bytes int64) event.Time {
	if bytes != l.bytes {
		l.bytes, l.time = bytes, event.Drain(bytes, l.rate)
	}
	return l.time
}

type route []*link

// cost returns what a transfer takes on an idle route.
func (r route) cost(bytes int64) (latency, drain event.Time) {
	for _, l := range r {
		latency, drain = latency+l.latency, max(drain, l.drain(bytes))
	}
	return latency, drain
}

func (r route) idleTime(bytes int64) event.Time {
	latency, drain := r.cost(bytes)
	return latency + drain
}

// transfer is bytes under way. Its head queues for each link in turn and goes
// on as soon as it has it; it ends when its tail has left the last one.
type transfer struct {
	route    route // what is left of it
	bytes    int64
	tail     event.Time
	injected event.Action // or nil; called when the first link is done
	arrived  event.Action
	arg      int
	credit   bool // occupies links, but is not counted as their work
}

// fabric moves transfers.
type fabric struct {
	sim       *event.Sim
	transfers pool[transfer]
	resume    event.Action
}

func newFabric(sim *event.Sim) *fabric {
	f := &fabric{sim: sim}
	f.resume = func(id int) {
		t := f.transfers.take(id)
		f.start(&t)
	}
	return f
}

// start takes a transfer as far as it gets at this instant. Only one that must
// wait costs a copy and an event.
func (f *fabric) start(t *transfer) {
	for {
		if l := t.route[0]; l.arbiter != nil {
			l.arbiter.request(f.transfers.add(*t), l.urgent)
			return
		}
		if !f.cross(t) {
			return
		}
	}
}

// cross takes the next link, and reports whether the head is already at the one after.
func (f *fabric) cross(t *transfer) bool {
	l := t.route[0]
	drain := l.drain(t.bytes)
	var start event.Time
	if t.credit {
		start = l.Hold(drain)
	} else {
		start = l.Reserve(drain, t.arg)
	}
	t.tail = max(t.tail, start+drain)
	if t.injected != nil {
		f.sim.At(t.tail, t.injected, t.arg)
		t.injected = nil
	}
	t.route, t.tail = t.route[1:], t.tail+l.latency
	switch head := start + l.latency; {
	case len(t.route) == 0:
		f.sim.At(t.tail, t.arrived, t.arg)
	case head > f.sim.Now():
		f.sim.At(head, f.resume, f.transfers.add(*t))
	default:
		return true
	}
	return false
}

// arbiter gives a channel to one of two directions first.
type arbiter struct {
	fabric         *fabric
	urgent, others event.Queue[int]
	busy           bool
	free, choose   event.Action
}

func newArbiter(f *fabric) *arbiter {
	a := &arbiter{fabric: f}
	// One more event lets the requests of the same instant compete.
	a.free, a.choose = func(int) { f.sim.After(0, a.choose, 0) }, a.grant
	return a
}

func (a *arbiter) request(id int, urgent bool) {
	if urgent {
		a.urgent.Push(id)
	} else {
		a.others.Push(id)
	}
	if !a.busy {
		a.busy = true
		a.free(0)
	}
}

func (a *arbiter) grant(int) {
	waiting := &a.urgent
	if waiting.Len() == 0 {
		waiting = &a.others
	}
	a.busy = waiting.Len() > 0
	if !a.busy {
		return
	}
	f := a.fabric
	t := f.transfers.take(waiting.Pop())
	f.sim.After(t.route[0].drain(t.bytes), a.free, 0)
	if f.cross(&t) {
		f.start(&t)
	}
}

// pool numbers things under way, so that an event can name one.
type pool[T any] struct {
	items []T
	spare []int
}

func (p *pool[T]) add(item T) (id int) {
	if n := len(p.spare) - 1; n >= 0 {
		id, p.spare = p.spare[n], p.spare[:n]
		p.items[id] = item
		return id
	}
	p.items = append(p.items, item)
	return len(p.items) - 1
}

func (p *pool[T]) take(id int) (item T) {
	item, p.items[id] = p.items[id], item
	p.spare = append(p.spare, id)
	return item
}
