package accel

import "github.com/sluice-xray/sluice/internal/sim/event"

type message struct {
	bytes   int64
	payload any
	path    path
	origin  string // the script's place
	leg     int
}

// queue carries messages from one PE into slots of another, and credits back.
type queue struct {
	from, to     *unit
	inward       []route // over the fabric, then into a slot
	outward      []route // from the slot into the PE
	back         route
	credits      *event.Semaphore
	full         *event.Semaphore
	travelling   pool[message]
	arrived      event.Queue[message]
	legDone      event.Action
	creditLanded event.Action
}

func (s *system) queue(from, to int) *queue {
	q := s.queues[[2]int{from, to}]
	if q == nil {
		q = &queue{from: s.unit(from), to: s.unit(to), back: s.peToPE(to, from)}
		if q.to.slotWrite == nil {
			q.to.slotWrite, q.to.slotRead = s.slotLegs(to)
		}
		q.inward, q.outward = append([]route{s.peToPE(from, to)}, q.to.slotWrite...), q.to.slotRead
		q.credits = s.sim.NewSemaphore("a free slot at "+q.to.label, s.Queue.Slots)
		q.full = s.sim.NewSemaphore("a message from "+q.from.label, 0)
		q.legDone, q.creditLanded = q.nextLeg, func(int) { q.credits.Release() }
		s.queues[[2]int{from, to}], s.opened = q, append(s.opened, q)
	}
	return q
}

// idleTime is the closed form of one message, from send to the end of recv.
func (q *queue) idleTime(bytes int64) event.Time {
	total := event.Nanoseconds(q.from.Queue.Setup) + q.from.pushTime(q.inward[0], bytes)
	for i, leg := range q.outward {
		total += q.inward[i+1].idleTime(bytes) + leg.idleTime(bytes)
	}
	return total
}

// pushTime is what it takes to send bytes from TCM over an idle route.
func (u *unit) pushTime(r route, bytes int64) event.Time {
	latency, drain := r.cost(bytes)
	return latency + max(drain, u.writer.tcm.drain(bytes))
}

// push sends bytes from TCM, and returns when they have left the PE.
func (u *unit) push(r route, bytes int64, arrived event.Action, arg int) {
	d := u.writer
	u.sent += bytes
	u.fabric.start(&transfer{route: r, bytes: bytes, tail: u.sim.Now() + d.tcm.drain(bytes), injected: u.wake, arrived: arrived, arg: arg})
	u.suspend()
	d.idle = max(r[0].drain(bytes), d.tcm.drain(bytes))
	d.record(arg)
	u.path.spend(drainPart, u.path.at+d.idle)
	u.path.spend(contentionPart, u.sim.Now())
}

// cross adds a push that has just arrived to its path.
func (u *unit) cross(p *path, r route, bytes int64) {
	latency, _ := r.cost(bytes)
	p.spend(latencyPart, p.at+latency)
	p.spend(drainPart, p.at+u.pushTime(r, bytes)-latency)
	p.spend(contentionPart, u.sim.Now())
}

// send waits for a credit, and returns when the message has left the PE.
func (u *unit) send(to int, bytes int64, payload any) {
	q := u.queue(u.id, to)
	if !q.credits.TryAcquire() {
		q.credits.Acquire(u, u.wake, 0)
		u.suspend()
		u.path.spend(creditPart, u.sim.Now())
	}
	u.occupy(u.sender, u.Queue.Setup, setupPart)
	m := message{bytes: bytes, payload: payload, path: u.path}
	if u.where != nil {
		m.origin = u.where()
	}
	u.push(q.inward[0], bytes, q.legDone, q.travelling.add(m))
}

func (q *queue) nextLeg(id int) {
	m := &q.travelling.items[id]
	if m.leg == 0 {
		q.from.cross(&m.path, q.inward[0], m.bytes)
	} else {
		m.path.spend(slotPart, m.path.at+q.inward[m.leg].idleTime(m.bytes))
		m.path.spend(contentionPart, q.to.sim.Now())
	}
	m.leg++
	if m.leg < len(q.inward) {
		q.to.fabric.start(&transfer{route: q.inward[m.leg], bytes: m.bytes, arrived: q.legDone, arg: id})
		return
	}
	q.arrived.Push(q.travelling.take(id))
	q.full.Release()
}

// recv waits for a message, reads its slot and returns the credit.
func (u *unit) recv(from int) (payload any) {
	q := u.queue(from, u.id)
	if !q.full.TryAcquire() {
		q.full.Acquire(u, u.wake, 0)
		u.suspend()
		u.path = q.arrived.At(0).path
	}
	m := q.arrived.Pop()
	for _, leg := range q.outward {
		u.fabric.start(&transfer{route: leg, bytes: m.bytes, arrived: u.wake})
		u.suspend()
		u.path.spend(slotPart, u.path.at+leg.idleTime(m.bytes))
		u.path.spend(contentionPart, u.sim.Now())
	}
	u.fabric.start(&transfer{route: q.back, bytes: int64(u.Queue.CreditBytes), arrived: q.creditLanded, credit: true})
	u.needTCM(m.bytes)
	if u.Queue.Memory == "tcm" {
		u.needTCM(m.bytes * int64(u.Queue.Slots+1))
	}
	return m.payload
}
