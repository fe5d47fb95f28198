// Package python is the Go side of the Python package.
//
// Python starts a named operation with JSON arguments, and then asks for its
// messages: progress, any number of items, and a result or an error. The
// operation runs on a goroutine, so Python's thread stays free for Ctrl-C.
// Arrays cross as addresses. The operation "job" runs any job of the
// table; the others open, read and save what Python holds.
package python

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

var operations = map[string]func(*Call, []byte) (any, error){}

// Register makes a function an operation. Python drops the underscores from
// the names of its arguments, so they match the fields of Args without tags.
func Register[Args any](name string, operation func(*Call, Args) (any, error)) {
	operations[name] = func(c *Call, text []byte) (any, error) {
		var args Args
		if err := decodeStrictly(text, &args); err != nil {
			return nil, err
		}
		return operation(c, args)
	}
}

func decodeStrictly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// Object is a JSON object in a message.
type Object = map[string]any

// Call is a running operation, its context, and the Env of its job.
type Call struct {
	context.Context
	cancel   context.CancelFunc
	items    chan any
	ended    chan struct{}
	outcome  message
	warnings []error
	blocks   []*Block // of the result
	progress atomic.Pointer[progress]

	// The last message and its text, which Python reads in place.
	sent message
	text []byte
}

type message struct {
	Progress *progress `json:"progress,omitempty"`
	Item     any       `json:"item,omitempty"`
	Ended    bool      `json:"ended,omitempty"`
	Result   any       `json:"result,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
	Error    *failure  `json:"error,omitempty"`
}

type progress struct {
	Activity string `json:"activity"`
	Done     int    `json:"done"`
	Total    int    `json:"total"`
}

// Start starts an operation under a negative handle of the caller's choice.
// Arrays among its arguments are in use until that handle is released.
func Start(job Handle, operation string, arguments []byte) {
	c := &Call{items: make(chan any), ended: make(chan struct{})}
	c.Context, c.cancel = context.WithCancel(context.Background())
	kept.Store(job, c)
	go func() {
		defer close(c.ended)
		defer returnMemory()
		var result any
		err := parallel.Guard(func() (err error) {
			result, err = operations[operation](c, arguments)
			return err
		})
		if err != nil {
			result = nil
			for _, b := range c.blocks {
				_ = b.Close()
			}
		}
		c.outcome = message{Ended: true, Result: result, Warnings: Keywords.Texts(c.warnings), Error: failureOf(err)}
	}()
}

// Next waits for a job's next message, which after the timeout is its progress
// alone. It returns the address of a C string that, with the arrays that it
// names, is valid until the next call for this job.
func Next(job Handle, timeout time.Duration) uintptr {
	value, _ := kept.Load(job)
	c := value.(*Call)
	c.sent = message{}
	select {
	case c.sent.Item = <-c.items:
	case <-c.ended:
		c.sent = c.outcome
	case <-time.After(timeout):
	}
	c.sent.Progress = c.progress.Load()
	err := parallel.Guard(func() (err error) {
		c.text, err = json.Marshal(c.sent)
		return err
	})
	if err != nil {
		c.text, _ = json.Marshal(message{Ended: true, Error: failureOf(fmt.Errorf("the result cannot be passed on: %w", err))})
	}
	c.text = append(c.text, 0)
	return uintptr(unsafe.Pointer(&c.text[0]))
}

// Close stops the operation, and waits until it has let go of Python's arrays.
func (c *Call) Close() error {
	c.cancel()
	<-c.ended
	return nil
}

// yield waits for Python to take an item. Python may read the item's arrays
// later, so they must not change.
func (c *Call) yield(item any) error {
	select {
	case c.items <- item:
		return nil
	case <-c.Done():
		return c.Err()
	}
}

// Warn has Python warn when the operation ends.
func (c *Call) Warn(warnings ...error) { c.warnings = append(c.warnings, warnings...) }

// Spelling implements job.Env.
func (c *Call) Spelling() option.Spelling { return Keywords }

// Progress implements job.Env.
func (c *Call) Progress(activity string, total int) func(done int) {
	advance := func(done int) { c.progress.Store(&progress{activity, done, total}) }
	advance(0)
	return advance
}

// returnMemory hands a large operation's garbage back to the system. Python's
// own allocations never set off Go's collector.
func returnMemory() {
	const large = 256 << 20
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	if heap[0].Value.Uint64() > large {
		go debug.FreeOSMemory()
	}
}
