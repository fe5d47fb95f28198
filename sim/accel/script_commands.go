package accel

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"
)

// The commands of a PE. The host may use all but send and recv, at no cost.

// requireInTCM makes sure that tensors are in the running PE's TCM, all at once.
func (s *script) requireInTCM(tensors ...*tensor) error {
	u := s.running
	if u == nil {
		return nil
	}
	var bytes int64
	for _, t := range tensors {
		if t.owner != u {
			return t.outOfReach()
		}
		if t.arriving {
			u.move(u.reader, t.region(u), t.bytes())
			t.arriving = false
		}
		bytes += t.bytes()
	}
	s.needTCM(bytes)
	return nil
}

func (s *script) loadTensor(c call) (starlark.Value, error) {
	var from *tensor
	if err := c.unpack("tensor", &from); err != nil {
		return nil, err
	}
	if from.owner != nil {
		return nil, fmt.Errorf("%v is not in HBM", from)
	}
	t, err := s.newTensor(from.rows, from.cols)
	if err != nil {
		return nil, err
	}
	t.copyFrom(from)
	if u := s.running; u != nil {
		t.home, t.address = from.home, from.address
		t.arriving = u.load(t.region(u), t.bytes()) == arriving
		s.needTCM(t.bytes())
	}
	return t, nil
}

func (s *script) storeTensor(c call) (starlark.Value, error) {
	var to, value *tensor
	if err := c.unpack("tensor", &to, "value", &value); err != nil {
		return nil, err
	}
	if err := to.checkOutput(value.rows, value.cols); err != nil {
		return nil, err
	}
	if err := s.requireInTCM(value); err != nil {
		return nil, err
	}
	if u := s.running; u != nil {
		u.move(u.writer, to.region(u), to.bytes())
	} else {
		// The two may be views that overlap.
		apart, err := s.newTensor(value.rows, value.cols)
		if err != nil {
			return nil, err
		}
		apart.copyFrom(value)
		value = apart
	}
	to.copyFrom(value)
	return starlark.None, s.charge(to.elements() / elementsPerStep)
}

// multiply is tl.composite(a, b, out=None).
func (s *script) multiply(c call) (starlark.Value, error) {
	var a, b, out *tensor
	if err := c.unpack("a", &a, "b", &b, "out??", &out); err != nil {
		return nil, err
	}
	if a.cols != b.rows {
		return nil, fmt.Errorf("cannot multiply %v by %v", a, b)
	}
	rows, depth, cols := s.PE.tileCounts(a.rows, a.cols, b.cols)
	if err := s.charge(a.elements()*int64(b.cols)/macsPerStep + int64(rows*depth*cols)*stepsPerTile); err != nil {
		return nil, err
	}
	result, err := s.newTensor(a.rows, b.cols)
	if out == nil {
		out = result
	} else if err == nil {
		err = out.checkOutput(a.rows, b.cols)
	}
	if err != nil {
		return nil, err
	}
	result.product(a, b)
	if u := s.running; u != nil {
		for _, t := range []*tensor{a, b} {
			if t.owner != nil && t.owner != u {
				return nil, t.outOfReach()
			}
		}
		u.composite(product{a.rows, a.cols, b.cols, a.operand(u), b.operand(u), out.operand(u)})
		a.arriving, b.arriving = false, false
	}
	out.copyFrom(result)
	return out, nil
}

func (s *script) peer(rank int) (pe int, err error) {
	switch {
	case s.running == nil:
		return 0, errHost
	case rank < 0 || rank >= len(s.group):
		return 0, fmt.Errorf("there is no program %d: this launch has 0 to %d", rank, len(s.group)-1)
	case s.group[rank] == s.running.id:
		return 0, errors.New("a PE has no queue to itself")
	}
	return s.group[rank], nil
}

func (s *script) sendTensor(c call) (starlark.Value, error) {
	var rank int
	var t *tensor
	if err := c.unpack("to", &rank, "value", &t); err != nil {
		return nil, err
	}
	to, err := s.peer(rank)
	if err != nil {
		return nil, err
	}
	if err := s.requireInTCM(t); err != nil {
		return nil, err
	}
	s.running.send(to, t.bytes(), t)
	return starlark.None, s.charge(stepsPerCall + stepsPerHop*int64(len(s.peToPE(s.running.id, to))))
}

func (s *script) recvTensor(c call) (starlark.Value, error) {
	var rank int
	if err := c.unpack("source", &rank); err != nil {
		return nil, err
	}
	from, err := s.peer(rank)
	if err != nil {
		return nil, err
	}
	// A tensor in TCM never changes, so the two PEs can share its data.
	t := *s.running.recv(from).(*tensor)
	t.owner = s.running
	return &t, s.charge(stepsPerCall)
}

// mathCommand makes the result of a command that works through so many elements.
func (s *script) mathCommand(rows, cols int, elements int64, operands ...*tensor) (*tensor, error) {
	result, err := s.newTensor(rows, cols)
	if err == nil {
		err = s.requireInTCM(append(operands, result)...)
	}
	if err != nil {
		return nil, err
	}
	if s.running != nil {
		s.running.compute(elements)
	}
	return result, s.charge(elements / elementsPerStep)
}

func plus(x, y float32) float32    { return x + y }
func larger(x, y float32) float32  { return max(x, y) }
func smaller(x, y float32) float32 { return min(x, y) }

func (s *script) unary(f func(float32) float32) function {
	return func(c call) (starlark.Value, error) {
		var x *tensor
		if err := c.unpack("x", &x); err != nil {
			return nil, err
		}
		return s.combine(x, starlark.Float(0), func(x, _ float32) float32 { return f(x) })
	}
}

func (s *script) binary(f func(x, y float32) float32) function {
	return func(c call) (starlark.Value, error) {
		var x, y starlark.Value
		if err := c.unpack("x", &x, "y", &y); err != nil {
			return nil, err
		}
		return s.combine(x, y, f)
	}
}

// combine works element by element. A number, a single row or a single column is repeated.
func (s *script) combine(left, right starlark.Value, f func(x, y float32) float32) (starlark.Value, error) {
	var sides [2]*tensor
	var operands []*tensor
	for i, value := range []starlark.Value{left, right} {
		if t, ok := value.(*tensor); ok {
			sides[i], operands = t, append(operands, t)
		} else if x, ok := starlark.AsFloat(value); ok {
			sides[i] = &tensor{rows: 1, cols: 1, data: []float32{float32(x)}}
		} else {
			return nil, fmt.Errorf("got %s, want a tensor or a number", value.Type())
		}
	}
	x, y := sides[0], sides[1]
	fits := func(a, b int) bool { return a == b || a == 1 || b == 1 }
	if !fits(x.rows, y.rows) || !fits(x.cols, y.cols) {
		return nil, fmt.Errorf("cannot combine %v with %v", x, y)
	}
	rows, cols := max(x.rows, y.rows), max(x.cols, y.cols)
	result, err := s.mathCommand(rows, cols, int64(rows)*int64(cols), operands...)
	if err != nil {
		return nil, err
	}
	for i := range rows {
		xs, ys, out := x.row(min(i, x.rows-1)), y.row(min(i, y.rows-1)), result.row(i)
		for j := range out {
			out[j] = f(xs[min(j, x.cols-1)], ys[min(j, y.cols-1)])
		}
	}
	return result, nil
}

// reduce folds each column (axis 0), each row (axis 1) or all, and keeps two dimensions.
func (s *script) reduce(f func(x, y float32) float32) function {
	return func(c call) (starlark.Value, error) {
		var x *tensor
		var axis starlark.Value = starlark.None
		if err := c.unpack("x", &x, "axis?", &axis); err != nil {
			return nil, err
		}
		shape, known := map[string][2]int{"None": {1, 1}, "0": {1, x.cols}, "1": {x.rows, 1}}[axis.String()]
		if !known {
			return nil, fmt.Errorf("the axis is %v, and must be 0, 1 or None", axis)
		}
		result, err := s.mathCommand(shape[0], shape[1], x.elements(), x)
		if err != nil {
			return nil, err
		}
		for i := range x.rows {
			for j, value := range x.row(i) {
				out := &result.row(min(i, result.rows-1))[min(j, result.cols-1)]
				if i >= result.rows || j >= result.cols {
					value = f(*out, value)
				}
				*out = value
			}
		}
		return result, nil
	}
}
