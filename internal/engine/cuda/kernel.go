package cuda

import (
	"fmt"
	"runtime"
	"unsafe"
)

// Kernel is a function on the GPU that takes one struct.
type Kernel struct {
	handle          uintptr
	threads         int
	multiprocessors int
}

// Kernel returns a function of the PTX, to run in blocks of so many threads.
// Each PTX text is compiled once in a process.
func (d *Device) Kernel(ptx []byte, name string, threads int) (Kernel, error) {
	shared.Lock()
	defer shared.Unlock()
	module, loaded := shared.modules[&ptx[0]]
	if !loaded {
		text := []byte(string(ptx) + "\x00")
		if err := cuModuleLoadData.call(uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&text[0]))); err != nil {
			return Kernel{}, fmt.Errorf("compiling the kernels for the %s: %w", d.Name, err)
		}
		shared.modules[&ptx[0]] = module
	}
	k, text := Kernel{threads: threads, multiprocessors: d.Multiprocessors}, []byte(name+"\x00")
	err := cuModuleGetFunction.call(uintptr(unsafe.Pointer(&k.handle)), module, uintptr(unsafe.Pointer(&text[0])))
	if err == nil {
		shared.kernels[name] = k
	}
	return k, err
}

// ResidentBlocks returns how many blocks the GPU can run at once, which is the
// most that a cooperative launch may have.
func (k Kernel) ResidentBlocks() (int, error) {
	var blocks int32
	err := cuOccupancy.call(uintptr(unsafe.Pointer(&blocks)), k.handle, uintptr(k.threads), 0)
	return int(blocks) * k.multiprocessors, err
}

// Arguments points the driver at a kernel's struct, which each launch copies.
type Arguments struct{ list *[1]unsafe.Pointer }

// ArgumentsAt returns the Arguments for a struct that mirrors the kernel's.
// It is not inlined, so both end up on the heap, where nothing moves.
//
//go:noinline
func ArgumentsAt[T any](value *T) Arguments {
	return Arguments{&[1]unsafe.Pointer{unsafe.Pointer(value)}}
}

// Launch queues a kernel.
func (s Stream) Launch(k Kernel, blocks int, args Arguments) error {
	return s.launch(cuLaunchKernel, k, blocks, args)
}

// LaunchCooperative queues a kernel whose blocks wait for each other.
func (s Stream) LaunchCooperative(k Kernel, blocks int, args Arguments) error {
	return s.launch(cuLaunchCooperativeKernel, k, blocks, args)
}

func (s Stream) launch(how *function, k Kernel, blocks int, args Arguments) error {
	// The last argument is cuLaunchKernel's "extra"; the other call ignores it.
	err := how.callHot(k.handle, uintptr(blocks), 1, 1, uintptr(k.threads), 1, 1, 0, uintptr(s), uintptr(unsafe.Pointer(args.list)), 0)
	runtime.KeepAlive(args.list)
	return err
}
