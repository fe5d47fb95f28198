package main

import (
	"go/types"
	"math"
)

// A value is an int, a bool, an *operation, a *cell for a pointer, or a []*cell for a struct, an array or a slice.
type value any

// cell is the memory of a variable, or of a part of one.
type cell struct {
	value    value
	branches int  // on a float32, that were open when it was made
	owns     bool // its parts, as a slice does not
	born     int  // its place among all cells
}

func (t *tracer) number(f float32) *operation { return t.do(constant, int(math.Float32bits(f))) }

func (t *tracer) newCell(of types.Type) *cell {
	t.cells++
	c := &cell{branches: len(t.conditions), born: t.cells}
	var parts []*cell
	switch of := of.Underlying().(type) {
	case *types.Struct:
		for field := range of.Fields() {
			parts = append(parts, t.newCell(field.Type()))
		}
		c.value, c.owns = parts, true
	case *types.Array:
		for range of.Len() {
			parts = append(parts, t.newCell(of.Elem()))
		}
		c.value, c.owns = parts, true
	case *types.Basic:
		c.value = map[types.BasicKind]value{types.Float32: t.number(0), types.Int: 0, types.Bool: false}[of.Kind()]
	}
	return c
}

// holding returns a new cell with a copy of a value.
func (t *tracer) holding(of types.Type, v value) *cell {
	c := t.newCell(of)
	t.store(c, v)
	return c
}

// store copies a value into a cell, where the open branches' conditions hold.
func (t *tracer) store(c *cell, v value) {
	if c.owns {
		for i, part := range c.value.([]*cell) {
			t.store(part, v.([]*cell)[i].value)
		}
		return
	}
	if c.branches < len(t.conditions) && v != c.value {
		v = t.do(choose, 0, t.conditions[len(t.conditions)-1], v.(*operation), c.value.(*operation))
	}
	t.changes = append(t.changes, change{c, c.value})
	c.value = v
}

// change records a store, so that it can be taken back.
type change struct {
	*cell
	before value
}

// words returns the cells of a struct that hold its numbers.
func words(c *cell) (all []*cell) {
	if !c.owns {
		return []*cell{c}
	}
	for _, part := range c.value.([]*cell) {
		all = append(all, words(part)...)
	}
	return all
}

// parts returns those of a struct, an array, a slice, or what a pointer points to.
func parts(v value) []*cell {
	if pointer, ok := v.(*cell); ok {
		v = pointer.value
	}
	return v.([]*cell)
}
