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

// held is a value that Python sees as a Handle object. It is released when the
// last reference to that goes, so never during a call that was given it.
type held[T any] struct{ value T }

func hold[T any](value T) held[T] { return held[T]{value} }

func (h held[T]) MarshalJSON() ([]byte, error) {
	handle := Handle(lastHandle.Add(1))
	kept.Store(handle, h.value)
	return json.Marshal(object{"$handle": handle})
}

func (h *held[T]) UnmarshalJSON(text []byte) error {
	var handle Handle
	err := json.Unmarshal(text, &handle)
	value, _ := kept.Load(handle)
	var ok bool
	if h.value, ok = value.(T); err == nil && handle != 0 && !ok {
		return fmt.Errorf("handle %d holds %T", handle, value)
	}
	return err
}
