package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	lanes       = 8
	vectorBytes = 4 * lanes
	registers   = 16
	// The stack's slots lie around DX, so that the first few have a short address.
	slotBias = 4
)

var instructions = map[opcode]string{
	add: "VADDPS", subtract: "VSUBPS", multiply: "VMULPS", divide: "VDIVPS", minimum: "VMINPS", maximum: "VMAXPS", and: "VANDPS", or: "VORPS",
	less: "VCMPPS $17,", lessOrEqual: "VCMPPS $18,", equal: "VCMPPS $0,", unequal: "VCMPPS $4,", sameBits: "VPCMPEQD",
	addProduct: "VFMADD", subtractProduct: "VFNMADD",
}

// assembler gives each lane a task. When registers run out, it spills the result that is needed last.
type assembler struct {
	*program
	name       string
	text, data strings.Builder
	at         int                   // among the operations
	uses       map[*operation][]int  // that are still to come
	homes      map[*operation]string // in memory
	held       [registers]*operation
	lasting    map[*operation]bool // used beyond the next start or end of a loop
	slots      int
	spare      []string // slots
	freed      []string // which the present instruction may still read
}

// avx2 returns a function of a pointer to eight of its structs, and one to the model.
func (p *program) avx2(name string) string {
	a := &assembler{program: p, name: name, uses: map[*operation][]int{}, homes: map[*operation]string{}, lasting: map[*operation]bool{}, slots: p.taskWords + p.variables}
	blocks, block := map[*operation]int{}, 0
	for i, o := range p.operations {
		if o.code == beginLoop || o.code == endLoop {
			block++
		}
		blocks[o] = block
		for _, operand := range o.operands {
			a.uses[operand], a.lasting[operand] = append(a.uses[operand], i), a.lasting[operand] || blocks[operand] != block
		}
	}
	a.transposeAll(fromTask)
	var loops []int
	for i, o := range p.operations {
		switch a.at = i; o.code {
		case beginLoop:
			a.flush()
			a.emit("MOVL $%d, R%d\nloop%d:", o.number, 8+len(loops), i)
			loops = append(loops, i)
		case endLoop:
			a.flush()
			a.emit("DECL R%d\n\tJNZ loop%d", 7+len(loops), loops[len(loops)-1])
			loops = loops[:len(loops)-1]
		default:
			a.translate(o)
			a.spare, a.freed = append(a.spare, a.freed...), nil
		}
	}
	a.transposeAll(toTask)
	return fmt.Sprintf("\n%s\nTEXT ·%s(SB), $%d-16\n\tMOVQ tasks+0(FP), AX\n\tMOVQ model+8(FP), BX\n\tLEAQ %d(SP), DX\n\tANDQ $-%d, DX\n%s\tVZEROUPPER\n\tRET\n",
		&a.data, name, (a.slots+1)*vectorBytes, (slotBias+1)*vectorBytes, vectorBytes, &a.text)
}

func (a *assembler) emit(format string, args ...any) { fmt.Fprintf(&a.text, "\t"+format+"\n", args...) }

func slot(i int) string { return fmt.Sprintf("%d(DX)", (i-slotBias)*vectorBytes) }

func (a *assembler) newSlot() (s string) {
	if last := len(a.spare) - 1; last >= 0 {
		s, a.spare = a.spare[last], a.spare[:last]
		return s
	}
	a.slots++
	return slot(a.slots - 1)
}

func (a *assembler) translate(o *operation) {
	x, y, z := o.operands[0], o.operands[1], o.operands[2]
	switch o.code {
	case constant:
		name := fmt.Sprintf("%s%08x<>", a.name, o.number)
		for word := range lanes / 2 {
			fmt.Fprintf(&a.data, "DATA %s+%d(SB)/8, $0x%08[3]x%08[3]x\n", name, 8*word, o.number)
		}
		fmt.Fprintf(&a.data, "GLOBL %s(SB), RODATA|NOPTR, $%d\n", name, vectorBytes)
		a.homes[o] = name + "(SB)"
	case fromTask:
		a.homes[o] = slot(o.number)
	case fromModel:
	case get:
		a.emit("VMOVAPS %s, %s", slot(a.taskWords+o.number), a.result(o))
	case set:
		a.emit("VMOVAPS %s, %s", a.register(x), slot(a.taskWords+o.number))
		a.retire(o)
	case toTask:
		a.emit("VMOVAPS %s, %s", a.register(x), slot(o.number))
		a.retire(o)
	case squareRoot:
		a.emit("VSQRTPS %s, %s", a.operand(x), a.result(o))
	case addProduct, subtractProduct:
		a.fuse(o, x, y, z)
	case choose:
		if z.code == constant && z.number == 0 {
			a.emit("VANDPS %[2]s, %[1]s, %[3]s", a.register(x), a.operand(y), a.result(o))
		} else {
			a.emit("VBLENDVPS %s, %[3]s, %[2]s, %[4]s", a.register(x), a.register(z), a.operand(y), a.result(o))
		}
	default:
		if commutes := o.code == add || o.code == multiply || o.code == and; commutes && !slices.Contains(a.held[:], x) {
			x, y = y, x
		}
		a.emit("%s %[3]s, %[2]s, %[4]s", instructions[o.code], a.register(x), a.operand(y), a.result(o))
	}
}

// fuse overwrites an operand that is done with, or else a copy of the addend.
func (a *assembler) fuse(o, x, y, z *operation) {
	isHeld := func(v *operation) bool { return slices.Contains(a.held[:], v) }
	isSpent := func(v *operation) bool { return isHeld(v) && slices.Max(a.uses[v]) == a.at }
	if !isHeld(x) || isSpent(y) {
		x, y = y, x
	}
	form, target, first, second := "231", z, x, y
	if !isSpent(z) && isSpent(x) {
		form, target, first, second = "213", x, y, z
	}
	inRegister, anywhere := a.register(first), a.operand(second)
	r := slices.Index(a.held[:], target)
	if !isSpent(target) {
		from := a.operand(target)
		a.emit("VMOVUPS %s, %s", from, a.take(o))
		r = slices.Index(a.held[:], o)
	}
	a.emit("%s%sPS %s, %s, Y%d", instructions[o.code], form, anywhere, inRegister, r)
	a.retire(o)
	a.held[r] = o
}

// operand returns a register or a place in memory.
func (a *assembler) operand(o *operation) string {
	if slices.Contains(a.held[:], o) || a.homes[o] == "" {
		return a.register(o)
	}
	return a.homes[o]
}

func (a *assembler) register(o *operation) string {
	if r := slices.Index(a.held[:], o); r >= 0 {
		return fmt.Sprint("Y", r)
	}
	r := a.take(o)
	if o.code == fromModel {
		a.emit("VBROADCASTSS %d(BX), %s", 4*o.number, r)
	} else {
		a.emit("VMOVUPS %s, %s", a.homes[o], r)
	}
	return r
}

// result returns the register for an operation whose operands have theirs.
func (a *assembler) result(o *operation) string {
	a.retire(o)
	return a.take(o)
}

// retire frees what an operation was the last to use.
func (a *assembler) retire(o *operation) {
	for _, operand := range o.operands {
		if operand == nil {
			continue
		}
		if a.uses[operand] = a.uses[operand][1:]; len(a.uses[operand]) > 0 {
			continue
		}
		if r := slices.Index(a.held[:], operand); r >= 0 {
			a.held[r] = nil
		}
		// A loop's next turn needs again what came from before it.
		if a.homes[operand] != "" && operand.code > fromModel && !a.lasting[operand] {
			a.freed = append(a.freed, a.homes[operand])
		}
	}
}

func (a *assembler) take(o *operation) string {
	nextUse := func(held *operation) int {
		if held == nil {
			return math.MaxInt
		}
		return a.uses[held][0]
	}
	r := slices.Index(a.held[:], slices.MaxFunc(a.held[:], func(x, y *operation) int { return nextUse(x) - nextUse(y) }))
	a.spill(r)
	a.held[r] = o
	return fmt.Sprint("Y", r)
}

func (a *assembler) spill(r int) {
	if o := a.held[r]; o != nil && o.code != fromModel && a.homes[o] == "" {
		a.homes[o] = a.newSlot()
		a.emit("VMOVAPS Y%d, %s", r, a.homes[o])
	}
	a.held[r] = nil
}

func (a *assembler) flush() {
	for r := range registers {
		a.spill(r)
	}
}

// transposeAll moves words between the tasks and their slots, in squares of eight tasks by four words.
// A square that is written is read first, so that its other words stay.
func (a *assembler) transposeAll(direction opcode) {
	for first := 0; first < a.taskWords; first += 4 {
		if !slices.ContainsFunc(a.operations, func(o *operation) bool {
			return (o.code == direction || o.code == toTask) && o.number/4 == first/4
		}) {
			continue
		}
		inTask := func(task int) string { return fmt.Sprintf("%d(AX)", 4*(task*a.taskWords+first)) }
		for r := range 4 {
			if direction == fromTask {
				a.emit("VMOVUPS %s, X%d\n\tVINSERTF128 $1, %s, Y%[2]d, Y%[2]d", inTask(r), r, inTask(r+4))
			} else {
				a.emit("VMOVAPS %s, Y%d", slot(first+r), r)
			}
		}
		a.emit("VUNPCKLPS Y1, Y0, Y4\n\tVUNPCKHPS Y1, Y0, Y5\n\tVUNPCKLPS Y3, Y2, Y6\n\tVUNPCKHPS Y3, Y2, Y7")
		a.emit("VUNPCKLPD Y6, Y4, Y0\n\tVUNPCKHPD Y6, Y4, Y1\n\tVUNPCKLPD Y7, Y5, Y2\n\tVUNPCKHPD Y7, Y5, Y3")
		for r := range 4 {
			if direction == fromTask {
				a.emit("VMOVAPS Y%d, %s", r, slot(first+r))
			} else {
				a.emit("VMOVUPS X%d, %s\n\tVEXTRACTF128 $1, Y%[1]d, %[3]s", r, inTask(r), inTask(r+4))
			}
		}
	}
}
