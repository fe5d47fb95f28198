package accel

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"

	"github.com/sluice-xray/sluice/internal/base/option"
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
	stepsPerItem    = 4  // of a list or a range
)

// A script's memory follows its limit of steps, so that one setting raises both.
const (
	bytesPerStep  = 20
	leastMemory   = 100e6
	checkInterval = 5 * time.Millisecond
)

// runningScripts share the heap, and so add up their limits.
var runningScripts atomic.Int64

// limiter stops a script that takes too many steps or too much memory.
type limiter struct {
	ctx             context.Context
	steps, maxSteps int64
	startHeap       float64
	timer           *time.Timer // sets checkDue, since reading the heap's size is too slow for every step
	checkDue        atomic.Bool
	stopped         error // Starlark keeps only the text of it
}

func newLimiter(ctx context.Context, maxSteps int64) *limiter {
	runningScripts.Add(1)
	l := &limiter{ctx: ctx, maxSteps: maxSteps, startHeap: heapBytes()}
	l.timer = time.AfterFunc(checkInterval, func() { l.checkDue.Store(true) })
	return l
}

func (l *limiter) close() {
	l.timer.Stop()
	runningScripts.Add(-1)
}

func heapBytes() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

func (l *limiter) charge(steps int64) error {
	l.steps += steps
	if l.steps > l.maxSteps {
		return fmt.Errorf("the script is past its limit of %d steps; if it is meant to run that long, raise %w", l.maxSteps, option.Named("max-steps"))
	}
	if !l.checkDue.Load() {
		return nil
	}
	l.checkDue.Store(false)
	defer l.timer.Reset(checkInterval)
	limit := max(leastMemory, bytesPerStep*float64(l.maxSteps))
	past := func() bool { return heapBytes()-l.startHeap > limit*float64(runningScripts.Load()) }
	if past() {
		runtime.GC() // garbage does not count
		if past() {
			return fmt.Errorf("the script is past its limit of %.0f MB of memory; if it is meant to hold that much, raise %w", limit/1e6, option.Named("max-steps"))
		}
	}
	return context.Cause(l.ctx)
}

// thread returns one that is charged at each call and each turn of a loop: a
// list that doubles would fill the memory within a batch of them.
func (s *script) thread() *starlark.Thread {
	thread := &starlark.Thread{Print: s.print, OnMaxSteps: func(thread *starlark.Thread) {
		if err := s.charge(int64(thread.Steps)); err != nil {
			s.stopped = err
			thread.Cancel("")
		}
		thread.Steps = 0
	}}
	thread.SetMaxExecutionSteps(1)
	return thread
}

// globals returns tl, and the built-in functions that walk a sequence. Nothing can
// interrupt list(range(1 << 40)), so those are charged for the items beforehand.
func (s *script) globals() starlark.StringDict {
	globals := starlark.StringDict{"tl": s.module()}
	for name := range strings.FieldsSeq("all any dict enumerate list max min reversed set sorted tuple zip") {
		globals[name] = starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			for _, arg := range args {
				if err := s.charge(stepsPerItem * min(max(0, int64(starlark.Len(arg))), 1<<59)); err != nil {
					return nil, err
				}
			}
			return starlark.Universe[name].(*starlark.Builtin).CallInternal(thread, args, kwargs)
		})
	}
	return globals
}
