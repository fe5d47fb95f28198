package parallel

import (
	"sync"
	"sync/atomic"
)

// Team is a number of members. The goroutine that calls Run is member 0.
type Team struct {
	work       func(member int)
	runs       int
	contention *contention
	started    *Counter
	finished   []*Counter
	arrived    []*Counter
	meetings   []int
	members    sync.WaitGroup
	counters   []*Counter // that work waits on
	broken     atomic.Pointer[Panic]
}

// NewTeam starts a team. Close it when done.
func NewTeam(size int) *Team {
	t := &Team{meetings: make([]int, size), contention: newContention(size)}
	t.started = newCounter(t.contention)
	t.started.idle = true
	for range size {
		t.finished, t.arrived = append(t.finished, newCounter(t.contention)), append(t.arrived, t.NewCounter())
	}
	for member := 1; member < size; member++ {
		t.members.Go(func() {
			for run := 1; ; run++ {
				t.started.Await(run)
				if t.work == nil {
					return
				}
				t.attempt(member)
				t.finished[member].Set(run)
			}
		})
	}
	return t
}

// Size returns the number of members.
func (t *Team) Size() int { return len(t.meetings) }

// Share returns a member's part of n things.
func (t *Team) Share(member, n int) (first, end int) {
	return member * n / t.Size(), (member + 1) * n / t.Size()
}

// NewCounter returns a counter at 0 for members to wait on.
func (t *Team) NewCounter() *Counter {
	c := newCounter(t.contention)
	t.counters = append(t.counters, c)
	return c
}

// Run has every member call work, and waits for them. If one panics, so does
// Run, and the team is then good only for Close.
func (t *Team) Run(work func(member int)) {
	t.work = work
	t.runs++
	t.started.Set(t.runs)
	t.attempt(0)
	for _, finished := range t.finished[1:] {
		finished.Await(t.runs)
	}
	if cause := t.broken.Load(); cause != nil {
		panic(cause)
	}
}

// attempt does a member's work. After a panic nobody may wait for that member.
func (t *Team) attempt(member int) {
	if cause := Catch(func() { t.work(member) }); cause != nil && t.broken.CompareAndSwap(nil, cause) {
		for _, c := range t.counters {
			c.abandon()
		}
	}
}

// Meet returns when every member has called it.
func (t *Team) Meet(member int) {
	t.meetings[member]++
	meeting := t.meetings[member]
	t.arrived[member].Set(meeting)
	for _, arrived := range t.arrived {
		arrived.Await(meeting)
	}
}

// Close ends the members.
func (t *Team) Close() {
	t.work = nil
	t.started.Set(t.runs + 1)
	t.members.Wait()
}
