package python

import (
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/sluice-xray/sluice/internal/base/parallel"
)

// Handle names a Go value that Python holds.
type Handle int64

var (
	kept       sync.Map // by Handle
	lastHandle atomic.Int64
)

// Release forgets a handle, and closes its value if that is an io.Closer.
func Release(h Handle) {
	value, _ := kept.LoadAndDelete(h)
	if closer, ok := value.(io.Closer); ok {
		_ = parallel.Catch(func() { _ = closer.Close() }) // a finalizer has nobody to tell
	}
}

// Held is a value that Python sees as a Handle object. It is released when the
// last reference to that goes, so never during a call that was given it.
type Held[T any] struct{ Value T }

// Hold gives Python a value.
func Hold[T any](value T) Held[T] { return Held[T]{value} }

// MarshalJSON keeps the value under a new handle.
func (h Held[T]) MarshalJSON() ([]byte, error) {
	handle := Handle(lastHandle.Add(1))
	kept.Store(handle, h.Value)
	return json.Marshal(Object{"$handle": handle})
}

// UnmarshalJSON looks a handle up.
func (h *Held[T]) UnmarshalJSON(text []byte) error {
	var handle Handle
	err := json.Unmarshal(text, &handle)
	value, _ := kept.Load(handle)
	var ok bool
	if h.Value, ok = value.(T); err == nil && handle != 0 && !ok {
		return fmt.Errorf("handle %d holds %T", handle, value)
	}
	return err
}
