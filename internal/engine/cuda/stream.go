package cuda

import (
	"errors"
	"unsafe"
)

// Stream is a queue of work that runs in order, beside other streams.
type Stream uintptr

// DefaultStream belongs to no Device. Those from NewStream do not wait for it.
const DefaultStream Stream = 0

// Event marks a place in a stream, and the time at which it was reached.
type Event uintptr

const (
	streamNonBlocking = 1
	eventBlockingSync = 1
)

// NewStream returns a stream that does not wait for the default one.
func (d *Device) NewStream() (Stream, error) {
	handle, err := d.own(cuStreamDestroy, func(handle *uintptr) error {
		return cuStreamCreate.call(uintptr(unsafe.Pointer(handle)), streamNonBlocking)
	})
	return Stream(handle), err
}

// NewEvent returns an event whose Wait sleeps, leaving the core to the readers.
func (d *Device) NewEvent() (Event, error) {
	handle, err := d.own(cuEventDestroy, func(handle *uintptr) error {
		return cuEventCreate.call(uintptr(unsafe.Pointer(handle)), eventBlockingSync)
	})
	return Event(handle), err
}

// Upload queues a copy from pinned memory.
func (s Stream) Upload(to Pointer, pinned []byte) error {
	return cuMemcpyHtoDAsync.callHot(uintptr(to), addressOf(pinned), uintptr(len(pinned)), uintptr(s))
}

// Download queues a copy to pinned memory, which may be empty.
func (s Stream) Download(pinned []byte, from Pointer) error {
	if len(pinned) == 0 {
		return nil
	}
	return cuMemcpyDtoHAsync.callHot(addressOf(pinned), uintptr(from), uintptr(len(pinned)), uintptr(s))
}

// Put copies from ordinary memory, and waits.
func (s Stream) Put(to Pointer, from []byte) error {
	return errors.Join(cuMemcpyHtoDAsync.call(uintptr(to), uintptr(unsafe.Pointer(&from[0])), uintptr(len(from)), uintptr(s)), s.Wait())
}

// Get copies to ordinary memory, and waits.
func (s Stream) Get(to []byte, from Pointer) error {
	return errors.Join(cuMemcpyDtoHAsync.call(uintptr(unsafe.Pointer(&to[0])), uintptr(from), uintptr(len(to)), uintptr(s)), s.Wait())
}

// Record places the event after all work queued so far.
func (s Stream) Record(e Event) error { return cuEventRecord.callHot(uintptr(e), uintptr(s)) }

// After holds back later work until the event is reached.
func (s Stream) After(e Event) error { return cuStreamWaitEvent.callHot(uintptr(s), uintptr(e), 0) }

// Wait returns when the stream is empty.
func (s Stream) Wait() error { return cuStreamSynchronize.callHot(uintptr(s)) }

// Wait returns when the event is reached.
func (e Event) Wait() error { return cuEventSynchronize.callHot(uintptr(e)) }

// Pending says whether the event is still to be reached. Wait reports any error.
func (e Event) Pending() bool { return cuEventQuery.status(uintptr(e)) == statusNotReady }
