package streams

import (
	"fmt"

	"github.com/sluice-xray/sluice/internal/sim/event"
)

func microseconds(us float64) event.Time { return event.Nanoseconds(1000 * us) }

// stage is one thing done to every batch, in order, as a Step of the real pipeline is.
type stage struct {
	name   string
	engine string // which it occupies; stages of one engine take turns
	cost   cost
	needs  []need
	resume float64             // lost when it had to wait for a need
	extra  func(n int) float64 // added to the fixed cost; may be nil
	ready  func(n int) float64 // the earliest start; may be nil
	ended  func(n int)         // may be nil
	rivals []*stage            // whose copies slow this one's

	done   *event.Counter
	moving *worker // which is past its fixed cost; only of a stage with one worker
}

// need holds batch n back until another stage has done count(n) batches.
type need struct {
	stage *stage
	count func(n int) int
}

// after makes batch n wait for batch n-lag of another stage.
func (s *stage) after(other *stage, lag int) {
	s.needs = append(s.needs, need{other, func(n int) int { return n + 1 - lag }})
}

// worker takes every stride-th batch through a stage.
type worker struct {
	*stage
	m         *model
	turn      *event.Semaphore
	n, stride int

	waited       bool
	start, since event.Time
	left, pace   float64 // the frames still to move at since, and the time for each
	version      int     // of the end that is scheduled; earlier ones are void

	onNeed, onResume, onTurn, onFixed, onMoved, onOrder event.Action
}

func (m *model) startWorker(s *stage, turn *event.Semaphore, first, stride int) {
	w := &worker{stage: s, m: m, turn: turn, n: first, stride: stride}
	w.onNeed, w.onResume, w.onTurn, w.onFixed, w.onMoved, w.onOrder = w.await, w.queue, w.begin, w.move, w.end, w.pass
	w.await(0)
}

func (w *worker) String() string { return fmt.Sprintf("%s of batch %d", w.name, w.n) }

func (w *worker) await(int) {
	if w.n >= w.m.batches() {
		return
	}
	for _, need := range w.needs {
		if count := min(need.count(w.n), w.m.batches()); need.stage.done.Value() < count {
			w.waited = true
			need.stage.done.Await(count, w, w.onNeed, 0)
			return
		}
	}
	at := w.m.sim.Now()
	if w.waited {
		at += microseconds(w.resume)
	}
	if w.ready != nil {
		at = max(at, microseconds(w.ready(w.n)))
	}
	w.waited = false
	w.m.sim.At(at, w.onResume, 0)
}

func (w *worker) queue(int) { w.turn.Acquire(w, w.onTurn, 0) }

func (w *worker) begin(int) {
	fixed := w.cost.fixed
	if w.extra != nil {
		fixed += w.extra(w.n)
	}
	w.start = w.m.sim.Now()
	w.m.sim.After(microseconds(fixed), w.onFixed, 0)
}

func (w *worker) move(int) {
	w.moving, w.left, w.pace = w, float64(w.m.framesIn(w.n)), -1
	w.retime()
	w.m.retimeCopies()
}

// retime schedules the end anew if a rival has started or stopped.
func (w *worker) retime() {
	pace, now := w.cost.perFrame, w.m.sim.Now()
	for _, rival := range w.rivals {
		if rival.moving != nil && rival.cost.perFrame > 0 {
			pace = max(pace, w.cost.contended)
		}
	}
	if pace == w.pace {
		return
	}
	if w.pace > 0 {
		w.left = max(0, w.left-(now-w.since).Microseconds()/w.pace)
	}
	w.pace, w.since = pace, now
	w.version++
	w.m.sim.After(microseconds(w.left*pace), w.onMoved, w.version)
}

func (w *worker) end(version int) {
	if version != w.version {
		return
	}
	w.moving = nil
	w.m.retimeCopies()
	w.turn.Release()
	if now := w.m.sim.Now(); now > w.start {
		w.m.sim.Log.Engine(w.engine).Add(w.n, w.start.Nanoseconds(), now.Nanoseconds())
	}
	w.done.Await(w.n, w, w.onOrder, 0) // a short last batch must not overtake
}

func (w *worker) pass(int) {
	if w.ended != nil {
		w.ended(w.n)
	}
	w.done.Add(1)
	w.m.last = w.m.sim.Now()
	w.n += w.stride
	w.await(0)
}
