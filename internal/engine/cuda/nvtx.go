package cuda

import (
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// CUDA 12.9 renamed the library.
var libraries = []string{"libnvtx3interop.so.1", "libnvToolsExt.so.1"}

// load finds the two functions. Unlike nvtxRangePush, they let a goroutine end a
// range on another thread than it began on.
var load = sync.OnceValues(func() (start, end uintptr) {
	for _, name := range libraries {
		if library, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL); err == nil {
			start, _ = purego.Dlsym(library, "nvtxRangeStartA")
			end, _ = purego.Dlsym(library, "nvtxRangeEnd")
			break
		}
	}
	return start, end
})

// Marked returns work with a named range around each call. Without the library,
// that is work itself. One goroutine at a time may call it.
func Marked[T any](name string, work func(T) error) func(T) error {
	start, end := load()
	if start == 0 || end == 0 {
		return work
	}
	// The arguments live on the heap, so a call allocates nothing.
	text, arguments := []byte(name+"\x00"), make([]uintptr, 2)
	return func(value T) error {
		arguments[0] = uintptr(unsafe.Pointer(&text[0]))
		arguments[1], _, _ = purego.SyscallN(start, arguments[:1]...)
		err := work(value)
		_, _, _ = purego.SyscallN(end, arguments[1:]...)
		return err
	}
}
