package accel

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

// call is the arguments of one of tl's functions.
type call struct {
	name   string
	args   starlark.Tuple
	kwargs []starlark.Tuple
}

func (c call) unpack(pairs ...any) error {
	return starlark.UnpackArgs(c.name, c.args, c.kwargs, pairs...)
}

type function func(call) (starlark.Value, error)

func (s *script) builtin(name string, f function) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		if err := s.charge(stepsPerCall); err != nil {
			return nil, err
		}
		value, err := f(call{name, args, kwargs})
		if err != nil && !strings.HasPrefix(err.Error(), name) {
			err = fmt.Errorf("%s: %w", name, err)
		}
		return value, err
	})
}

func (s *script) module() starlark.Value {
	float := func(f func(float64) float64) function {
		return s.unary(func(x float32) float32 { return float32(f(float64(x))) })
	}
	members := starlark.StringDict{
		"packages": starlark.MakeInt(s.Packages.count()), "cubes": starlark.MakeInt(s.Cubes.count()), "pes": starlark.MakeInt(s.Routers.count()),
	}
	for name, f := range map[string]function{
		"param": s.param, "pe": s.peOf, "launch": s.launchKernel, "check": s.check,
		"zeros": s.zeros, "random": s.random, "tensor": s.literal, "place": s.place,
		"load": s.loadTensor, "store": s.storeTensor, "composite": s.multiply, "send": s.sendTensor, "recv": s.recvTensor,
		"exp": float(math.Exp), "log": float(math.Log), "sqrt": float(math.Sqrt), "tanh": float(math.Tanh), "abs": float(math.Abs),
		"relu": s.unary(func(x float32) float32 { return max(x, 0) }), "maximum": s.binary(larger), "minimum": s.binary(smaller),
		"sum": s.reduce(plus), "max": s.reduce(larger),
		"program_id":   s.inKernel(func() starlark.Value { return starlark.MakeInt(s.rank[s.running.id]) }),
		"num_programs": s.inKernel(func() starlark.Value { return starlark.MakeInt(len(s.group)) }),
		"now":          s.inKernel(func() starlark.Value { return starlark.Float(s.sim.Now().Nanoseconds()) }),
	} {
		members[name] = s.builtin("tl."+name, f)
	}
	return &starlarkstruct.Module{Name: "tl", Members: members}
}

var errHost = errors.New("only a kernel can call this; start one with tl.launch")

func (s *script) inKernel(value func() starlark.Value) function {
	return func(c call) (starlark.Value, error) {
		if s.running == nil {
			return nil, errHost
		}
		return value(), c.unpack()
	}
}

func (s *script) param(c call) (starlark.Value, error) {
	var name string
	var value starlark.Value
	if err := c.unpack("name", &name, "default", &value); err != nil {
		return nil, err
	}
	text, given := s.Params[name]
	if plain, isString := starlark.AsString(value); isString && !given {
		text = plain
	} else if !given {
		text = value.String()
	}
	switch value.(type) {
	case starlark.String:
		s.result.Params[name] = text
		return starlark.String(text), nil
	case starlark.Int:
		if number, err := strconv.Atoi(text); err == nil {
			s.result.Params[name] = number
			return starlark.MakeInt(number), nil
		}
	case starlark.Float:
		if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(0*number) {
			s.result.Params[name] = number
			return starlark.Float(number), nil
		}
	default:
		return nil, fmt.Errorf("the default of %s must be an int, a float or a string", name)
	}
	return nil, fmt.Errorf("%s is %.40q, and must be of type %s like its default", name, text, value.Type())
}

func (s *script) peOf(c call) (starlark.Value, error) {
	var pack, cube, index int
	if err := c.unpack("package?", &pack, "cube?", &cube, "index?", &index); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("p%d.c%d.pe%d", pack, cube, index)
	_, _, err := s.locate(name)
	return starlark.String(name), err
}

func (s *script) zeros(c call) (starlark.Value, error) {
	var rows, cols int
	if err := c.unpack("rows", &rows, "cols", &cols); err != nil {
		return nil, err
	}
	return s.newTensor(rows, cols)
}

func (s *script) random(c call) (starlark.Value, error) {
	var rows, cols int
	var seed uint64
	if err := c.unpack("rows", &rows, "cols", &cols, "seed", &seed); err != nil {
		return nil, err
	}
	t, err := s.newTensor(rows, cols)
	if err != nil {
		return nil, err
	}
	source := rand.NewPCG(seed, 0)
	for i := range t.data {
		t.data[i] = float32(int32(source.Uint64()>>40)-1<<23) / (1 << 23)
	}
	return t, nil
}

func (s *script) literal(c call) (starlark.Value, error) {
	var rows *starlark.List
	if err := c.unpack("rows", &rows); err != nil {
		return nil, err
	}
	var t *tensor
	for i := range max(rows.Len(), 1) {
		var row *starlark.List
		if i < rows.Len() {
			row, _ = rows.Index(i).(*starlark.List)
		}
		if row == nil || t != nil && row.Len() != t.cols {
			return nil, errors.New("give a list of rows, each a list of as many numbers")
		}
		if t == nil {
			var err error
			if t, err = s.newTensor(rows.Len(), row.Len()); err != nil {
				return nil, err
			}
		}
		for j := range t.cols {
			number, ok := starlark.AsFloat(row.Index(j))
			t.row(i)[j] = float32(number)
			if !ok {
				return nil, fmt.Errorf("row %d holds a %s, not a number", i, row.Index(j).Type())
			}
		}
	}
	return t, nil
}

func (s *script) place(c call) (starlark.Value, error) {
	var t *tensor
	var cube string
	if err := c.unpack("tensor", &t, "cube", &cube); err != nil {
		return nil, err
	}
	if s.running != nil || t.owner != nil {
		return nil, errors.New("only the host can place a tensor, and only one in HBM")
	}
	home, _, err := s.locate(cube)
	placed := *t
	placed.home = &home
	return &placed, err
}

func (s *script) check(c call) (starlark.Value, error) {
	var got, want *tensor
	tolerance := number(1e-4)
	if err := c.unpack("got", &got, "want", &want, "tolerance?", &tolerance); err != nil {
		return nil, err
	}
	if got.rows != want.rows || got.cols != want.cols {
		return nil, fmt.Errorf("got %v, and want %v", got, want)
	}
	var scale float32
	for i := range want.rows {
		for _, w := range want.row(i) {
			scale = max(scale, w, -w)
		}
	}
	for i := range want.rows {
		for j, w := range want.row(i) {
			if g := got.row(i)[j]; g != w && !(max(g-w, w-g) <= float32(tolerance)*scale && scale <= math.MaxFloat32) {
				return nil, fmt.Errorf("row %d, column %d is %g, and should be %g", i, j, g, w)
			}
		}
	}
	s.result.Checks++
	return starlark.None, s.charge(want.elements() / elementsPerStep)
}

// number unpacks an int or a float.
type number float32

func (n *number) Unpack(value starlark.Value) error {
	x, ok := starlark.AsFloat(value)
	*n = number(x)
	if !ok {
		return fmt.Errorf("got %s, want a number", value.Type())
	}
	return nil
}
