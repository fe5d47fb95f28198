package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-xray/sluice/compute"
)

// Values of CUdevice_attribute.
const (
	attributeMultiprocessors = 16
	attributeResidentThreads = 39
	attributeMajor           = 75
	attributeMinor           = 76
	attributeCooperative     = 95
)

const (
	leastCapability = 75    // 7.5, the target of our PTX
	leastDriver     = 12000 // CUDA 12.0, the version of our PTX
)

// Card describes the first GPU that CUDA_VISIBLE_DEVICES allows.
type Card struct {
	Name            string `json:"name"`
	Capability      string `json:"compute_capability"`
	Multiprocessors int    `json:"multiprocessors"`
	CUDA            string `json:"cuda_version"` // the newest that the driver supports
}

// shared is the card's primary context. It lives as long as the process,
// because starting it takes far longer than a short run.
var shared struct {
	sync.Mutex
	card    Card
	context uintptr
	modules map[*byte]uintptr // by their PTX
	pinned  map[*byte][]byte
	kernels map[string]Kernel // that were asked for
	threads int               // that a multiprocessor can hold
}

// Device is one user's share of the GPU. It owns what is made through it.
type Device struct {
	Card
	mutex sync.Mutex
	owned map[uintptr]*function // each handle, and what frees it
	hosts [][]byte
}

// Open starts the GPU. Its error is compute.ErrNoGPU or compute.ErrGPUMemory.
func Open() (*Device, error) {
	shared.Lock()
	defer shared.Unlock()
	if shared.context == 0 {
		if err := start(); errors.Is(err, compute.ErrGPUMemory) {
			return nil, fmt.Errorf("%w: other programs leave no room to start CUDA (%w)", compute.ErrGPUMemory, err)
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", compute.ErrNoGPU, err)
		}
	}
	return &Device{Card: shared.card, owned: map[uintptr]*function{}}, nil
}

func start() error {
	if err := loadDriver(); err != nil {
		return err
	}
	var device, version int32
	if err := cuDeviceGet.call(uintptr(unsafe.Pointer(&device)), 0); err != nil {
		return err
	}
	name := make([]byte, 256)
	err := errors.Join(cuDriverGetVersion.call(uintptr(unsafe.Pointer(&version))),
		cuDeviceGetName.call(uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)), uintptr(device)))
	attribute := func(which uintptr) int {
		var value int32
		err = errors.Join(err, cuDeviceGetAttribute.call(uintptr(unsafe.Pointer(&value)), which, uintptr(device)))
		return int(value)
	}
	major, minor, cooperative := attribute(attributeMajor), attribute(attributeMinor), attribute(attributeCooperative)
	threads := attribute(attributeResidentThreads)
	card := Card{unix.ByteSliceToString(name), fmt.Sprintf("%d.%d", major, minor),
		attribute(attributeMultiprocessors), fmt.Sprintf("%d.%d", version/1000, version%1000/10)}
	switch {
	case err != nil:
		return err
	case 10*major+minor < leastCapability:
		return fmt.Errorf("the %s has compute capability %s, and 7.5 is needed", card.Name, card.Capability)
	case version < leastDriver:
		return fmt.Errorf("the NVIDIA driver supports CUDA %s, and 12.0 (driver 525) is needed", card.CUDA)
	case cooperative == 0:
		return fmt.Errorf("the %s does not allow cooperative launches", card.Name)
	}
	var context uintptr
	if err := cuDevicePrimaryCtxRetain.call(uintptr(unsafe.Pointer(&context)), uintptr(device)); err != nil {
		return err
	}
	shared.card, shared.context, shared.modules, shared.pinned = card, context, map[*byte]uintptr{}, map[*byte][]byte{}
	shared.kernels, shared.threads = map[string]Kernel{}, threads
	return nil
}

// Started says whether the process has already paid for starting the GPU.
func Started() bool {
	shared.Lock()
	defer shared.Unlock()
	return shared.context != 0
}

// Do runs work with the GPU's context on the calling thread.
func (d *Device) Do(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cuCtxSetCurrent.callHot(shared.context); err != nil {
		return err
	}
	return work()
}

// own returns a handle that create stores, and frees it on Close.
func (d *Device) own(free *function, create func(handle *uintptr) error) (uintptr, error) {
	var handle uintptr
	if err := create(&handle); err != nil {
		return 0, err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.owned[handle] = free
	return handle, nil
}

// Wait returns when all that the process has queued on the GPU is done.
func (d *Device) Wait() error { return cuCtxSynchronize.call() }

// Close waits for the GPU, and frees all that was made through d.
func (d *Device) Close() error {
	return d.Do(func() error {
		err := d.Wait()
		for handle, free := range d.owned {
			err = errors.Join(err, free.call(handle))
		}
		clear(d.owned)
		for len(d.hosts) > 0 {
			err = errors.Join(err, d.FreePinned(d.hosts[0]))
		}
		return err
	})
}
