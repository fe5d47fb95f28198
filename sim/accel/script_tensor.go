package accel

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

const maxElements = 1 << 26 // of a tensor

// tensor is a script's matrix. Its values are float32, and its size on the
// machine follows pe.element_bytes.
type tensor struct {
	script             *script
	rows, cols, stride int
	data               []float32
	owner              *unit // in whose TCM it is; nil in HBM
	home               *int  // a PE of the cube whose HBM holds it; nil for that of each user
	address            int64
	arriving           bool // loaded as a stream, and not used since
}

// newTensor returns zeros: in the running PE's TCM, or for the host in HBM.
func (s *script) newTensor(rows, cols int) (*tensor, error) {
	if rows < 1 || cols < 1 || rows > maxElements/cols {
		return nil, fmt.Errorf("a tensor has from 1 to %d elements, not %d×%d", maxElements, rows, cols)
	}
	t := &tensor{script: s, rows: rows, cols: cols, stride: cols, owner: s.running}
	if err := s.charge(stepsPerCall + t.elements()/elementsPerStep); err != nil {
		return nil, err
	}
	t.data = make([]float32, rows*cols)
	if t.owner == nil {
		t.address = s.allocate(t.bytes())
	}
	return t, nil
}

func (t *tensor) row(i int) []float32 { return t.data[i*t.stride:][:t.cols] }
func (t *tensor) elements() int64     { return int64(t.rows) * int64(t.cols) }
func (t *tensor) bytes() int64        { return t.script.PE.bytes(t.rows, t.cols) }

func (t *tensor) region(user *unit) region {
	if t.home == nil {
		return region{user.id, t.address}
	}
	return region{*t.home, t.address}
}

func (t *tensor) operand(user *unit) operand {
	switch {
	case t.owner == nil:
		return operand{t.region(user), inHBM}
	case t.arriving:
		return operand{t.region(user), arriving}
	}
	return operand{presence: inTCM}
}

func (t *tensor) outOfReach() error {
	if t.owner == nil {
		return fmt.Errorf("%v must be brought into TCM first, with tl.load", t)
	}
	return fmt.Errorf("%v must be passed on with tl.send", t)
}

func (t *tensor) checkOutput(rows, cols int) error {
	if t.owner != nil || t.rows != rows || t.cols != cols {
		return fmt.Errorf("the result needs a %d×%d tensor in HBM, not %v", rows, cols, t)
	}
	return nil
}

func (t *tensor) copyFrom(source *tensor) {
	for i := range t.rows {
		copy(t.row(i), source.row(i))
	}
}

// product adds a × b, in the order of k. The conversions keep it from being fused on some processors.
func (t *tensor) product(a, b *tensor) {
	for i := range t.rows {
		out, xs, k := t.row(i), a.row(i), 0
		for ; k+4 <= len(xs); k += 4 {
			x0, x1, x2, x3 := xs[k], xs[k+1], xs[k+2], xs[k+3]
			y0, y1, y2, y3 := b.row(k)[:len(out)], b.row(k + 1)[:len(out)], b.row(k + 2)[:len(out)], b.row(k + 3)[:len(out)]
			for j, sum := range out {
				out[j] = sum + float32(x0*y0[j]) + float32(x1*y1[j]) + float32(x2*y2[j]) + float32(x3*y3[j])
			}
		}
		for ; k < len(xs); k++ {
			for j, y := range b.row(k) {
				out[j] += float32(xs[k] * y)
			}
		}
	}
}

func (t *tensor) String() string {
	memory := "HBM"
	if t.owner != nil {
		memory = "the TCM of " + t.owner.label
	}
	return fmt.Sprintf("a %d×%d tensor in %s", t.rows, t.cols, memory)
}

func (t *tensor) Type() string          { return "tensor" }
func (t *tensor) Freeze()               {}
func (t *tensor) Truth() starlark.Bool  { return true }
func (t *tensor) Hash() (uint32, error) { return 0, errors.New("a tensor cannot be a key") }
func (t *tensor) AttrNames() []string   { return []string{"cols", "rows", "shape", "tolist"} }

func (t *tensor) Attr(name string) (starlark.Value, error) {
	switch name {
	case "shape":
		return starlark.Tuple{starlark.MakeInt(t.rows), starlark.MakeInt(t.cols)}, nil
	case "rows", "cols":
		return t.script.builtin(name, t.view), nil
	case "tolist":
		return t.script.builtin(name, t.toList), nil
	}
	return nil, nil
}

// view is t.rows(first, end) or t.cols(first, end). It shares t's data.
func (t *tensor) view(c call) (starlark.Value, error) {
	var first, end int
	if err := c.unpack("first", &first, "end", &end); err != nil {
		return nil, err
	}
	if t.arriving {
		if err := t.script.requireInTCM(t); err != nil {
			return nil, err
		}
	}
	part := *t
	length, step := &part.cols, 1
	if c.name == "rows" {
		length, step = &part.rows, t.stride
	}
	if first < 0 || end <= first || end > *length {
		return nil, fmt.Errorf("%d to %d is not a part of %v", first, end, t)
	}
	*length, part.data, part.address = end-first, t.data[first*step:], t.address+t.script.PE.bytes(first, step)
	return &part, nil
}

func (t *tensor) toList(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	if err := t.script.requireInTCM(t); err != nil {
		return nil, err
	}
	if err := t.script.charge(2 * t.elements()); err != nil {
		return nil, err
	}
	rows := make([]starlark.Value, t.rows)
	for i := range rows {
		values := make([]starlark.Value, t.cols)
		for j, value := range t.row(i) {
			values[j] = starlark.Float(value)
		}
		rows[i] = starlark.NewList(values)
	}
	return starlark.NewList(rows), nil
}

var operators = map[syntax.Token]func(x, y float32) float32{
	syntax.PLUS:  plus,
	syntax.MINUS: func(x, y float32) float32 { return x - y },
	syntax.STAR:  func(x, y float32) float32 { return x * y },
	syntax.SLASH: func(x, y float32) float32 { return x / y },
}

func (t *tensor) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	switch f := operators[op]; {
	case f == nil:
		return nil, nil
	case side == starlark.Left:
		return t.script.combine(t, other, f)
	default:
		return t.script.combine(other, t, f)
	}
}

func (t *tensor) Unary(op syntax.Token) (starlark.Value, error) {
	if op != syntax.MINUS {
		return nil, nil
	}
	return t.Binary(syntax.STAR, starlark.Float(-1), starlark.Left)
}
