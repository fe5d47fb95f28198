package cuda

import (
	"errors"
	"unsafe"
)

// Graph is a recorded series of copies and kernels, which one call queues.
type Graph uintptr

var (
	cuStreamBeginCapture = declare("cuStreamBeginCapture_v2")
	cuStreamEndCapture   = declare("cuStreamEndCapture")
	cuGraphInstantiate   = declare("cuGraphInstantiateWithFlags")
	cuGraphDestroy       = declare("cuGraphDestroy")
	cuGraphExecDestroy   = declare("cuGraphExecDestroy")
	cuGraphLaunch        = declare("cuGraphLaunch")
)

// captureThreadLocal leaves other threads free to allocate and wait meanwhile.
const captureThreadLocal = 1

// Capture records what queue puts on the stream, and runs none of it. Kernels'
// arguments, addresses and sizes are fixed as they are then. Queue must neither
// wait nor allocate, events that it records carry no time, and no other
// goroutine may use the stream meanwhile.
func (d *Device) Capture(s Stream, queue func() error) (Graph, error) {
	if err := cuStreamBeginCapture.call(uintptr(s), captureThreadLocal); err != nil {
		return 0, err
	}
	var recorded uintptr
	// The capture ends after a failure too, or the stream would stay unusable.
	err := errors.Join(queue(), cuStreamEndCapture.call(uintptr(s), uintptr(unsafe.Pointer(&recorded))))
	if recorded != 0 {
		defer func() { _ = cuGraphDestroy.call(recorded) }()
	}
	if err != nil {
		return 0, err
	}
	handle, err := d.own(cuGraphExecDestroy, func(handle *uintptr) error {
		return cuGraphInstantiate.call(uintptr(unsafe.Pointer(handle)), recorded, 0)
	})
	return Graph(handle), err
}

// Replay queues a graph.
func (s Stream) Replay(g Graph) error { return cuGraphLaunch.callHot(uintptr(g), uintptr(s)) }
