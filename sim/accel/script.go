package accel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Lines of a script's print that are kept: the first for its result, and the last for its error.
const (
	firstPrinted = 1000
	lastPrinted  = 20
)

// RunConfig is a Starlark script that launches kernels on PEs. The page
// docs/sim-kernels.md describes its module, tl.
type RunConfig struct {
	// Script is the file's path, or only its name for messages if Source is given.
	Script   string            `json:"script"`
	Source   string            `json:"source,omitempty"`
	Params   map[string]string `json:"params,omitempty"`    // for tl.param
	MaxSteps int64             `json:"max_steps,omitempty"` // of all PEs together; 0 means 100 million
	Trace    bool              `json:"-"`                   // keep the timeline's intervals
}

// RunResult ends when the last kernel does.
type RunResult struct {
	Script  string         `json:"script"`
	Params  map[string]any `json:"params"` // with their defaults
	PEs     int            `json:"pes"`
	Checks  int            `json:"checks"` // calls of tl.check; one that fails is an error
	Steps   int64          `json:"steps"`
	Printed []string       `json:"printed"`
	Outcome
}

// script is a script at work. Its top level is the host, whose work takes no
// simulated time; its kernels run on PEs.
type script struct {
	*system
	*limiter
	RunConfig
	result *RunResult
	group  []int // the PEs of the current launch, by rank
	rank   map[int]int
	latest []string // lines printed
}

// Run simulates a script. It stops one during which the process's heap grows by
// more than 20 bytes for each of MaxSteps, or by 100 MB if that is more.
func Run(ctx context.Context, m Machine, c RunConfig) (*RunResult, error) {
	system, err := newSystem(m, c.Trace)
	if err != nil {
		return nil, err
	}
	if c.MaxSteps < 0 {
		return nil, invalid("", "the step limit is %d, and must be positive", c.MaxSteps)
	}
	if c.Source == "" {
		if c.Source, err = readText(c.Script); err != nil {
			return nil, err
		}
	}
	r := &RunResult{Script: c.Script, Params: map[string]any{}, Printed: []string{}}
	s := &script{system: system, limiter: newLimiter(ctx, cmp.Or(c.MaxSteps, defaultMaxSteps)), RunConfig: c, result: r}
	defer s.close()
	globals := s.globals()
	program, err := compile(c.Script, c.Source, globals.Has)
	if err != nil {
		return nil, err
	}
	if _, err := program.Init(s.thread(), globals); err != nil {
		return nil, s.withPrinted(s.located(err))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Params)) {
		if r.Params[name] == nil {
			return nil, invalid("", "%s has no parameter %.40q; it has %q", c.Script, name, slices.Sorted(maps.Keys(r.Params)))
		}
	}
	if s.finished.at == 0 {
		return nil, s.withPrinted(fmt.Errorf("%s gave no PE any work; call tl.launch with a kernel that uses tl", c.Script))
	}
	r.PEs, r.Steps, r.Outcome = len(s.units), s.steps, s.outcome("run", 1)
	return r, nil
}

var dotLoad = regexp.MustCompile(`(\.\s*)load\b`)

// compile parses a script. load is a keyword of Starlark, so tl.load is spelled
// otherwise while the parser looks.
func compile(name, source string, predeclared func(string) bool) (*starlark.Program, error) {
	const disguised = "ŀoad"
	options := syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true}
	file, err := options.Parse(name, dotLoad.ReplaceAllString(source, "${1}"+disguised), 0)
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Ident:
			node.Name = strings.ReplaceAll(node.Name, disguised, "load")
		case *syntax.Literal:
			if text, ok := node.Value.(string); ok {
				node.Value = strings.ReplaceAll(text, disguised, "load")
			}
		}
		return true
	})
	return starlark.FileProgram(file, predeclared)
}

func (s *script) print(_ *starlark.Thread, text string) {
	if s.running != nil {
		text = fmt.Sprintf("%s at %s ns: %s", s.running.label, decimal(s.sim.Now().Nanoseconds()), text)
	}
	text = fmt.Sprintf("%.4096s", text)
	s.latest = append(s.latest[max(0, len(s.latest)+1-lastPrinted):], text)
	switch printed := &s.result.Printed; {
	case len(*printed) < firstPrinted:
		*printed = append(*printed, text)
	case len(*printed) == firstPrinted:
		*printed = append(*printed, fmt.Sprintf("(lines after the first %d are left out)", firstPrinted))
	}
}

// withPrinted adds what the script printed last, which is how its author finds a fault.
func (s *script) withPrinted(err error) error {
	if s.latest == nil {
		return err
	}
	return fmt.Errorf("%w\nIt last printed:\n  %s", err, strings.Join(s.latest, "\n  "))
}

// place returns the file and line of each call in a stack, the innermost first.
func place(stack starlark.CallStack) string {
	var calls []string
	for _, call := range slices.Backward(stack) {
		if call.Pos.Line > 0 {
			calls = append(calls, fmt.Sprintf("%s:%d", call.Pos.Filename(), call.Pos.Line))
		}
	}
	return strings.Join(calls, ", from ")
}

// launchError already names its places.
type launchError struct{ error }

func (e launchError) Unwrap() error { return e.error }

// located adds the file, the line and the PE to an error of Starlark's.
func (s *script) located(err error) error {
	failure, ok := errors.AsType[*starlark.EvalError](err)
	if inner, launched := errors.AsType[launchError](err); launched || !ok {
		return cmp.Or(context.Cause(s.ctx), inner.error, err)
	}
	where := place(failure.CallStack)
	if s.running != nil {
		where += ": " + s.running.label
	}
	return cmp.Or(context.Cause(s.ctx), fmt.Errorf("%s: %w", where, cmp.Or(s.stopped, failure.Unwrap())))
}

// launchKernel is tl.launch(kernel, pes, *args). It returns what each kernel does.
func (s *script) launchKernel(c call) (starlark.Value, error) {
	var kernel *starlark.Function
	var chosen starlark.Value
	if err := starlark.UnpackPositionalArgs(c.name, c.args[:min(2, len(c.args))], nil, 2, &kernel, &chosen); err != nil {
		return nil, err
	}
	if s.running != nil {
		return nil, errors.New("a kernel cannot launch another")
	}
	if err := s.choosePEs(chosen); err != nil {
		return nil, err
	}
	results := make([]starlark.Value, len(s.group))
	err := s.launch(s.ctx, s.group, func(u *unit, rank int) (err error) {
		thread := s.thread()
		u.where = func() string { return place(thread.CallStack()) }
		if results[rank], err = starlark.Call(thread, kernel, c.args[2:], c.kwargs); err != nil {
			return s.located(err)
		}
		return nil
	})
	if err != nil {
		return nil, launchError{err}
	}
	return starlark.NewList(results), nil
}

// choosePEs takes a number of PEs from the first on, or a list of names.
func (s *script) choosePEs(chosen starlark.Value) error {
	s.group, s.rank = nil, map[int]int{}
	names, listed := chosen.(starlark.Indexable)
	count, _ := starlark.AsInt32(chosen)
	if _, single := chosen.(starlark.String); single {
		names = starlark.Tuple{chosen}
	}
	if listed {
		count = names.Len()
	}
	if most := min(s.pes(), maxPrograms); count < 1 || count > most {
		return fmt.Errorf("give from 1 to %d PEs, as a number or a list of names", most)
	}
	for rank := range count {
		pe := rank
		if listed {
			name, _ := starlark.AsString(names.Index(rank))
			var err error
			if pe, _, err = s.locate(cmp.Or(name, names.Index(rank).String())); err != nil {
				return err
			}
		}
		if _, twice := s.rank[pe]; twice {
			return fmt.Errorf("%s is listed twice", s.peName(pe))
		}
		s.group, s.rank[pe] = append(s.group, pe), rank
	}
	return s.charge(int64(count) * stepsPerProgram)
}
