package main

import (
	"slices"
)

type opcode int

const (
	// These have no operands. The number is the bits, or the word in the struct.
	constant opcode = iota
	fromTask
	fromModel

	add
	subtract
	multiply
	divide
	minimum
	maximum
	squareRoot
	addProduct      // of the first two operands to the third, rounded once
	subtractProduct // from the third
	choose          // the second operand if the first holds, and else the third

	// These give truth values.
	less
	lessOrEqual
	equal
	unequal
	sameBits
	and
	or

	// The number is that of a variable, which carries a value from one turn of a loop to the next.
	get

	// These have an effect.
	set
	toTask
	beginLoop // the number is that of its turns
	endLoop
)

func (o opcode) isTruth() bool { return o >= less && o <= or }

// operation stands for its result too.
type operation struct {
	code     opcode
	operands [3]*operation
	number   int
}

// program is a kernel as a list of operations.
type program struct {
	taskWords  int
	operations []*operation
	known      map[operation]*operation
	variables  int
}

// do appends an operation, unless its result is there already.
func (p *program) do(code opcode, number int, operands ...*operation) *operation {
	o := operation{code: code, number: number}
	copy(o.operands[:], operands)
	if known := p.known[o]; known != nil {
		return known
	}
	if code < get {
		p.known[o] = &o
	}
	if code == multiply || code == add {
		p.known[operation{code: code, operands: [3]*operation{operands[1], operands[0]}}] = &o
	}
	p.operations = append(p.operations, &o)
	return &o
}

// undo forgets all but the first so many operations.
func (p *program) undo(length int) {
	for _, o := range p.operations[length:] {
		delete(p.known, *o)
		if o.code == multiply || o.code == add {
			delete(p.known, operation{code: o.code, operands: [3]*operation{o.operands[1], o.operands[0]}})
		}
	}
	p.operations = p.operations[:length]
}

// prune drops what no result needs.
func (p *program) prune() {
	needed, read := map[*operation]bool{}, map[int]bool{}
	for before := -1; len(needed) != before; {
		before = len(needed)
		for _, o := range slices.Backward(p.operations) {
			if !needed[o] && o.code < toTask && (o.code != set || !read[o.number]) {
				continue
			}
			if needed[o] = true; o.code == get {
				read[o.number] = true
			}
			for _, operand := range o.operands {
				needed[operand] = true
			}
		}
	}
	p.operations = slices.DeleteFunc(p.operations, func(o *operation) bool { return !needed[o] })
}

// doubled returns a program for two tasks that lie in one struct, whose operations take turns. A processor then has
// work while each waits for a result. A program with loops is long enough as it is, and stays single.
func (p *program) doubled() *program {
	if p.variables > 0 {
		return p
	}
	both, twins := &program{taskWords: 2 * p.taskWords}, map[*operation]*operation{}
	for _, o := range p.operations {
		both.operations, twins[o] = append(both.operations, o), o
		if o.code == constant || o.code == fromModel {
			continue
		}
		twin := &operation{o.code, [3]*operation{twins[o.operands[0]], twins[o.operands[1]], twins[o.operands[2]]}, o.number + p.taskWords}
		if o.code != fromTask && o.code != toTask && twin.operands == o.operands {
			continue
		}
		both.operations, twins[o] = append(both.operations, twin), twin
	}
	return both
}
