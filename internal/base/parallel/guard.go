package parallel

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Panic is a recovered panic, with the stack on which it happened.
type Panic struct {
	value any
	stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("%v\n\n%s", p.value, p.stack) }

// Catch calls f, and returns its panic if it has one. A fault in memory, as in
// a mapped file that has shrunk, is a panic too.
func Catch(f func()) (caught *Panic) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *Panic:
			caught = value
		default:
			caught = &Panic{value, debug.Stack()}
		}
	}()
	f()
	return nil
}

// Guard calls f, and returns its error or its panic.
func Guard(f func() error) (err error) {
	if caught := Catch(func() { err = f() }); caught != nil {
		return caught
	}
	return err
}

// Group is a sync.WaitGroup whose Wait panics if one of its goroutines did.
type Group struct {
	running sync.WaitGroup
	first   atomic.Pointer[Panic]
}

// Go calls f on a new goroutine.
func (g *Group) Go(f func()) {
	g.running.Go(func() {
		if caught := Catch(f); caught != nil {
			g.first.CompareAndSwap(nil, caught)
		}
	})
}

// Wait returns when all goroutines have ended.
func (g *Group) Wait() {
	g.running.Wait()
	if caught := g.first.Swap(nil); caught != nil {
		panic(caught)
	}
}
