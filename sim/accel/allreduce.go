package accel

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/internal/sim/event"
)

// maxReduceBytes limits the data that an all-reduce adds, and so holds.
const maxReduceBytes = 1 << 31

// AllReduceConfig is a sum over the first PE of every cube.
type AllReduceConfig struct {
	Bytes int  `json:"bytes"` // that each contributes
	Trace bool `json:"-"`     // keep the timeline's intervals
}

// AllReduceResult ends when every participant has the sum.
type AllReduceResult struct {
	Topology string `json:"topology"`
	Memory   string `json:"memory"` // of the slots
	AllReduceConfig
	Participants int `json:"participants"`
	// Formula is the longest chain of Steps messages, and its additions, on an
	// otherwise idle machine.
	Steps   int     `json:"steps"`
	Formula float64 `json:"formula_ns"`
	// Verified counts the participants whose sum is right. Anything less than
	// all is an error.
	Verified int `json:"verified"`
	Outcome
}

// AllReduce simulates the hierarchical LRAB algorithm. Each package sums its
// rows towards the centre column, and that towards the root; the roots exchange
// as the topology allows; the sum goes back the same way. The messages carry
// data, and every participant's sum is checked.
func AllReduce(ctx context.Context, m Machine, c AllReduceConfig) (*AllReduceResult, error) {
	s, err := newSystem(m, c.Trace)
	if err != nil {
		return nil, err
	}
	pes := make([]int, m.Packages.count()*m.Cubes.count())
	switch err := checkBytes(c.Bytes); {
	case err != nil:
		return nil, err
	case len(pes) == 1:
		return nil, invalid("", "an all-reduce needs two cubes, and the machine has one")
	case len(pes)*c.Bytes > maxReduceBytes:
		return nil, invalid("", "%d cubes with %d bytes each are past the limit of %d bytes", len(pes), c.Bytes, maxReduceBytes)
	}
	for i := range pes {
		pes[i] = i * m.size(cubeLevel)
	}
	r := &AllReduceResult{Topology: m.Topology, Memory: m.Queue.Memory, AllReduceConfig: c, Participants: len(pes)}
	want, sums := make([]uint64, ceilDiv(c.Bytes, 8)), make([][]uint64, len(pes))
	var longest chain
	err = s.launch(ctx, pes, func(u *unit, rank int) error {
		p := participant{unit: u, bytes: c.Bytes, partial: partial{sum: contribution(rank, want)}}
		p.run()
		sums[rank], longest = p.sum, longest.longer(p.chain)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for rank, sum := range sums {
		if !slices.Equal(sum, want) {
			return nil, fmt.Errorf("%s ended with a wrong sum", m.peName(pes[rank]))
		}
		r.Verified++
	}
	r.Outcome = s.outcome("all-reduce", 1)
	r.Steps, r.Formula = longest.steps, longest.time.Nanoseconds()
	return r, nil
}

// contribution returns a participant's data, and adds it to total. Sums of such
// scrambled words, modulo 2⁶⁴, are exact in any order, and show any that is
// missing or counted twice.
func contribution(rank int, total []uint64) []uint64 {
	words := make([]uint64, len(total))
	for i := range words {
		x := (uint64(rank+1)<<32 + uint64(i)) * 0x9e3779b97f4a7c15
		words[i] = (x ^ x>>29) * 0xbf58476d1ce4e5b9
		total[i] += words[i]
	}
	return words
}

// line is a row or a column of a grid, seen from one of its PEs.
type line struct{ pe, place, length, stride int }

func (l line) at(place int) int { return l.pe + (place-l.place)*l.stride }

// lines returns a PE's row and column.
func (m *Machine) lines(level, pe int) [2]line {
	g, index, size := m.grid(level), m.index(level, pe), m.size(level)
	return [2]line{{pe, index % g.Cols, g.Cols, size}, {pe, index / g.Cols, g.Rows, size * g.Cols}}
}

// children returns the places that pass their sums to this one on the way to
// root, the one with the longer chain behind it first.
func (l line) children(root int) (places []int) {
	if l.place <= root && l.place > 0 {
		places = append(places, l.place-1)
	}
	if l.place >= root && l.place < l.length-1 {
		places = append(places, l.place+1)
	}
	return places
}

func (l line) parent(root int) int {
	if l.place < root {
		return l.at(l.place + 1)
	}
	return l.at(l.place - 1)
}

// chain is messages and additions that depend on each other, with their time by
// the closed form. It owes nothing to the simulated clock.
type chain struct {
	steps int
	time  event.Time
}

// longer returns the longer of two chains.
func (c chain) longer(other chain) chain {
	if cmp.Or(cmp.Compare(other.time, c.time), cmp.Compare(other.steps, c.steps)) > 0 {
		return other
	}
	return c
}

// partial is a sum of some contributions, and the longest chain that led to it.
type partial struct {
	sum []uint64
	chain
}

type participant struct {
	*unit
	partial
	bytes  int
	shared bool // a message refers to sum, so it must not change
}

func (p *participant) pass(to int, sum []uint64) {
	bytes := int64(p.bytes)
	p.send(to, bytes, partial{sum, chain{p.steps + 1, p.time + p.queue(p.id, to).idleTime(bytes)}})
}

func (p *participant) take(from int) partial { return p.recv(from).(partial) }

func (p *participant) run() {
	cubes := p.lines(cubeLevel, p.id)
	row, col := cubes[0], cubes[1]
	p.through(row, row.length/2, func() {
		p.through(col, col.length/2, func() {
			for _, l := range p.lines(packageLevel, p.id) {
				if p.Topology == "mesh" {
					p.through(l, l.length-1, func() {})
				} else {
					p.ring(l)
				}
			}
		})
	})
}

// through sums a line towards root, where atRoot runs, and hands the result back.
func (p *participant) through(l line, root int, atRoot func()) {
	children := l.children(root)
	for _, child := range slices.Backward(children) {
		p.add(p.take(l.at(child)))
	}
	if l.place == root {
		atRoot()
	} else {
		p.pass(l.parent(root), p.sum)
		p.partial = p.take(l.parent(root))
	}
	p.shared = true
	for _, child := range children {
		p.pass(l.at(child), p.sum)
	}
}

func (p *participant) ring(l line) {
	passing := p.sum
	p.shared = true
	for range l.length - 1 {
		p.pass(l.at((l.place+1)%l.length), passing)
		arrived := p.take(l.at((l.place + l.length - 1) % l.length))
		p.add(arrived)
		passing = arrived.sum
	}
}

func (p *participant) add(other partial) {
	elements, words := int64(ceilDiv(p.bytes, p.PE.ElementBytes)), other.sum
	p.compute(elements)
	other.time += event.Nanoseconds(p.PE.Setup) + event.Drain(elements, p.PE.MathRate)
	p.chain = p.longer(other.chain)
	if p.shared {
		p.sum, p.shared = slices.Clone(p.sum), false
	}
	sum := p.sum[:len(words)]
	for i, word := range words {
		sum[i] += word
	}
}
