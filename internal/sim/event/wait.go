package event

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Name is a fmt.Stringer for a waiter whose name is fixed. A waiter's String is
// called only for a deadlock.
type Name string

func (n Name) String() string { return string(n) }

type waiter struct {
	who    fmt.Stringer
	count  int
	action Action
	arg    int
}

// waitList describes those who wait for something.
type waitList interface{ waiting() []string }

// Semaphore hands out a number of slots, buffers or credits, first come, first served.
type Semaphore struct {
	sim   *Sim
	name  string
	free  int
	queue Queue[waiter]
}

// NewSemaphore returns a semaphore with so many free units. The name completes
// "X waits for", as in "a slot of the ring".
func (s *Sim) NewSemaphore(name string, free int) *Semaphore {
	m := &Semaphore{sim: s, name: name, free: free}
	s.waits = append(s.waits, m)
	return m
}

// Free returns the number of free units.
func (m *Semaphore) Free() int { return m.free }

// TryAcquire takes a unit if one is free.
func (m *Semaphore) TryAcquire() bool {
	if m.free == 0 {
		return false
	}
	m.free--
	return true
}

// Acquire takes a unit as soon as there is one, and then schedules action(arg).
func (m *Semaphore) Acquire(who fmt.Stringer, action Action, arg int) {
	if m.TryAcquire() {
		m.sim.After(0, action, arg)
		return
	}
	m.queue.Push(waiter{who: who, action: action, arg: arg})
}

// Release gives a unit to the first waiter, or frees it.
func (m *Semaphore) Release() {
	if m.queue.Len() == 0 {
		m.free++
		return
	}
	w := m.queue.Pop()
	m.sim.After(0, w.action, w.arg)
}

func (m *Semaphore) waiting() (all []string) {
	for i := range m.queue.Len() {
		all = append(all, m.queue.At(i).who.String()+" waits for "+m.name)
	}
	return all
}

// Counter counts things that have happened, such as finished uploads.
type Counter struct {
	sim     *Sim
	name    string
	value   int
	waiters []waiter
}

// NewCounter returns a counter at 0. The name is what it counts, as in "uploads".
func (s *Sim) NewCounter(name string) *Counter {
	c := &Counter{sim: s, name: name}
	s.waits = append(s.waits, c)
	return c
}

// Value returns the count.
func (c *Counter) Value() int { return c.value }

// Await schedules action(arg) as soon as the counter is at least count.
func (c *Counter) Await(count int, who fmt.Stringer, action Action, arg int) {
	if c.value >= count {
		c.sim.After(0, action, arg)
		return
	}
	c.waiters = append(c.waiters, waiter{who, count, action, arg})
}

// Add raises the count. It takes time in proportion to the number of waiters.
func (c *Counter) Add(n int) {
	c.value += n
	c.waiters = slices.DeleteFunc(c.waiters, func(w waiter) bool {
		if w.count <= c.value {
			c.sim.After(0, w.action, w.arg)
		}
		return w.count <= c.value
	})
}

func (c *Counter) waiting() (all []string) {
	for _, w := range c.waiters {
		all = append(all, fmt.Sprintf("%v waits for %d %s, and there are %d", w.who, w.count, c.name, c.value))
	}
	return all
}

// Deadlock is the error of a run that has waiters and no event left.
type Deadlock struct {
	At      Time
	Waiters []string // who waits for what
}

func (d *Deadlock) Error() string {
	return "deadlock at " + strconv.FormatFloat(d.At.Nanoseconds(), 'f', -1, 64) + " ns:\n  " + strings.Join(d.Waiters, "\n  ")
}

func (s *Sim) deadlock() error {
	var waiters []string
	for _, list := range s.waits {
		waiters = append(waiters, list.waiting()...)
	}
	if waiters == nil {
		return nil
	}
	return &Deadlock{s.now, waiters}
}

// Queue is first in, first out. Its zero value is empty, and it allocates only
// when it grows longer than it has been.
type Queue[T any] struct {
	items      []T // a ring, whose length is a power of two
	head, size int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.size }

// At returns the item so many places from the front.
func (q *Queue[T]) At(i int) *T { return &q.items[(q.head+i)&(len(q.items)-1)] }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) {
	if q.size == len(q.items) {
		grown := make([]T, max(2, 2*q.size))
		copy(grown[copy(grown, q.items[q.head:]):], q.items[:q.head])
		q.items, q.head = grown, 0
	}
	*q.At(q.size) = item
	q.size++
}

// Pop removes the item at the front, which must exist.
func (q *Queue[T]) Pop() (item T) {
	front := q.At(0)
	item, *front = *front, item
	q.head, q.size = (q.head+1)&(len(q.items)-1), q.size-1
	return item
}
