package accel

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// defaultMaxSteps stops a runaway script within seconds.
const defaultMaxSteps = 100_000_000

// What the work behind a call costs in steps, so that the limit bounds time and memory.
const (
	stepsPerCall    = 50
	stepsPerProgram = 500
	elementsPerStep = 2
	macsPerStep     = 32
	stepsPerTile    = 16
	stepsPerHop     = 10 // of a message
	stepsPerItem    = 4  // of a list
	bytesPerStep    = 4  // of a string
	stepBatch       = 1024
)

// thread returns one that counts its steps, a batch at a time.
func (s *script) thread() *starlark.Thread {
	thread := &starlark.Thread{Print: s.print, OnMaxSteps: func(thread *starlark.Thread) {
		if err := s.charge(stepBatch); err != nil {
			thread.Cancel(err.Error())
		}
		thread.SetMaxExecutionSteps(thread.Steps + stepBatch)
	}}
	thread.SetMaxExecutionSteps(stepBatch)
	return thread
}

func (s *script) charge(steps int64) error {
	if s.result.Steps += steps; s.result.Steps > s.MaxSteps {
		return fmt.Errorf("the script is past its limit of %d steps; if it is meant to run that long, raise --max-steps", s.MaxSteps)
	}
	return context.Cause(s.ctx)
}

// To Starlark, l + l is one step however long l is, so a loop that grows a value
// would use up memory or days long before its steps. Hence meter passes such
// operands through these functions, whose names no script can spell.
const (
	meterWhole   = "(whole)"   // all of the value is about to be read
	meterRight   = "(right)"   // of + or *
	meterInPlace = "(inplace)" // of += or *=
)

var readsWholeArguments = strings.Fields("all any dict enumerate extend join list max min print repr reversed set sorted str tuple zip")

func meter(node syntax.Node) {
	wrap := func(x *syntax.Expr, function string) {
		at, _ := (*x).Span()
		*x = &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: function}, Lparen: at, Args: []syntax.Expr{*x}, Rparen: at}
	}
	switch node := node.(type) {
	case *syntax.BinaryExpr:
		switch node.Op {
		case syntax.PLUS, syntax.STAR:
			wrap(&node.Y, meterRight)
		case syntax.IN, syntax.NOT_IN:
			wrap(&node.Y, meterWhole)
		default:
		}
	case *syntax.AssignStmt:
		if node.Op == syntax.PLUS_EQ || node.Op == syntax.STAR_EQ {
			wrap(&node.RHS, meterInPlace)
		}
	case *syntax.CallExpr:
		name, _ := node.Fn.(*syntax.Ident)
		if method, ok := node.Fn.(*syntax.DotExpr); ok {
			name = method.Name
		}
		if name == nil || !slices.Contains(readsWholeArguments, name.Name) {
			return
		}
		for i, arg := range node.Args {
			_, starred := arg.(*syntax.UnaryExpr)
			if binary, ok := arg.(*syntax.BinaryExpr); !starred && (!ok || binary.Op != syntax.EQ) {
				wrap(&node.Args[i], meterWhole)
			}
		}
	}
}

func (s *script) meters() starlark.StringDict {
	functions := starlark.StringDict{}
	for _, name := range []string{meterWhole, meterRight, meterInPlace} {
		functions[name] = starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
			if name == meterWhole {
				return args[0], s.chargeWeight(weight(args[0]))
			}
			return rightOperand{args[0], s, name == meterInPlace}, nil
		})
	}
	return functions
}

// weight is what it costs in steps to copy a value, or to multiply by it.
func weight(value starlark.Value) float64 {
	switch value := value.(type) {
	case starlark.String, starlark.Bytes:
		return float64(starlark.Len(value)) / bytesPerStep
	case starlark.Indexable:
		return float64(value.Len()) * stepsPerItem
	case starlark.Int:
		if _, small := value.Int64(); !small {
			words := float64(value.BigInt().BitLen() / 64)
			return words * words
		}
	}
	return 0
}

func (s *script) chargeWeight(steps float64) error { return s.charge(int64(min(steps, 1e18))) }

// rightOperand is of no type that Starlark knows, and so gets to do the operation.
type rightOperand struct {
	starlark.Value
	script  *script
	inPlace bool
}

func (r rightOperand) Binary(op syntax.Token, x starlark.Value, _ starlark.Side) (starlark.Value, error) {
	y := r.Value
	list, isList := x.(*starlark.List)
	if _, iterable := y.(starlark.Iterable); isList && iterable && r.inPlace && op == syntax.PLUS {
		if err := r.script.chargeWeight(weight(y)); err != nil {
			return nil, err
		}
		extend, _ := list.Attr("extend")
		_, err := starlark.Call(new(starlark.Thread), extend, starlark.Tuple{y}, nil)
		return list, err
	}
	steps := weight(x) + weight(y)
	for _, pair := range [][2]starlark.Value{{x, y}, {y, x}} {
		if times, ok := pair[1].(starlark.Int); ok && op == syntax.STAR && starlark.Len(pair[0]) > 0 {
			steps *= max(1, float64(times.Float()))
		}
	}
	if err := r.script.chargeWeight(steps); err != nil {
		return nil, err
	}
	return starlark.Binary(op, x, y)
}
