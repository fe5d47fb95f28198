package accel

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/sluice-xray/sluice/internal/sim/event"
)

// system is a machine at work.
type system struct {
	Machine
	sim     *event.Sim
	fabric  *fabric
	special map[string]Link
	links   map[string]*link
	hops    map[[3]int]*link // by level and ends
	ways    map[[2]int]route // from PE to PE
	units   map[int]*unit
	queues  map[[2]int]*queue
	opened  []*queue // in order, so that errors repeat
	running *unit    // whose program has control, or nil

	finished         path // of the program that ended last
	sent             int64
	read, written    int64
	tcmPeak, address int64
}

func newSystem(m Machine, trace bool) (*system, error) {
	if err := m.Check(); err != nil {
		return nil, err
	}
	s := &system{Machine: m, sim: event.New(trace), links: map[string]*link{}, hops: map[[3]int]*link{},
		ways: map[[2]int]route{}, units: map[int]*unit{}, queues: map[[2]int]*queue{}}
	s.fabric = newFabric(s.sim)
	s.special, _ = m.specialLinks()
	return s, nil
}

// allocate returns the address of so many bytes of HBM.
func (s *system) allocate(bytes int64) int64 {
	s.address += bytes
	return s.address - bytes
}

func (s *system) needTCM(bytes int64) { s.tcmPeak = max(s.tcmPeak, bytes) }

// unit is a PE at work. Its CPU is a coroutine, which each command suspends.
type unit struct {
	*system
	id     int
	label  string
	path   path
	where  func() string // the script's place, or nil
	yield  func(struct{}) bool
	wake   event.Action
	reader *dma
	writer *dma
	tiles  *pipeline

	slotWrite, slotRead []route

	scheduler, math, sender *event.Resource
}

func (s *system) unit(pe int) *unit {
	u := s.units[pe]
	if u == nil {
		u = &unit{system: s, id: pe, label: s.peName(pe)}
		u.scheduler, u.math, u.sender = u.engine("scheduler"), u.engine("math"), u.engine("queue setup")
		u.reader, u.writer = newDMA(u, "read"), newDMA(u, "write")
		s.units[pe] = u
	}
	return u
}

func (u *unit) engine(name string) *event.Resource { return u.sim.NewResource(u.label + " " + name) }

func (u *unit) String() string {
	if u.where == nil {
		return u.label
	}
	return u.where() + ": " + u.label
}

// abandoned unwinds a program whose run has failed.
type abandoned struct{}

// suspend returns when u.wake is called.
func (u *unit) suspend() {
	if !u.yield(struct{}{}) {
		panic(abandoned{})
	}
}

// occupy keeps one of the PE's own engines busy, and waits for it.
func (u *unit) occupy(engine *event.Resource, ns float64, p part) {
	if ns > 0 {
		engine.Use(event.Nanoseconds(ns), u.wake, 0)
		u.suspend()
		u.path.spend(p, u.sim.Now())
	}
}

func (u *unit) schedule() { u.occupy(u.scheduler, u.PE.Setup, setupPart) }

// compute runs a math command over so many elements.
func (u *unit) compute(elements int64) {
	u.schedule()
	u.occupy(u.math, float64(elements)/u.PE.MathRate, mathPart)
}

// launch runs a program on each of the PEs, until all have ended.
func (s *system) launch(ctx context.Context, pes []int, program func(u *unit, rank int) error) error {
	if len(pes) > maxPrograms {
		return invalid("", "%d PEs at work are past the limit of %d", len(pes), maxPrograms)
	}
	start := s.finished
	start.spend(creditPart, s.sim.Now())
	for rank, pe := range pes {
		u := s.unit(pe)
		next, stop := iter.Pull(func(yield func(struct{}) bool) {
			defer func() {
				if cause := recover(); cause != nil && cause != (abandoned{}) {
					panic(cause)
				}
			}()
			u.yield, u.path = yield, start
			if err := program(u, rank); err != nil {
				s.sim.Fail(err)
			}
			s.finished = u.path
		})
		defer stop()
		u.wake = func(int) {
			s.running = u
			next()
			s.running = nil
		}
		s.sim.After(0, u.wake, 0)
	}
	err := s.sim.Run(ctx)
	var lost []string
	for _, q := range s.opened {
		if q.arrived.Len() > 0 {
			lost = append(lost, fmt.Sprintf("%v never received %d of the messages from %v, the first sent at %s", q.to.label, q.arrived.Len(), q.from.label, q.arrived.At(0).origin))
		}
	}
	if deadlock, ok := errors.AsType[*event.Deadlock](err); ok {
		deadlock.Waiters = append(deadlock.Waiters, lost...)
	} else if err == nil && lost != nil {
		return errors.New(strings.Join(lost, "\n  "))
	}
	return err
}
