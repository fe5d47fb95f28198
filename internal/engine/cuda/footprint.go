package cuda

import (
	"errors"
	"maps"
	"slices"
	"unsafe"
)

// Values of CUfunction_attribute.
const (
	attributeSharedBytes = 1
	attributeRegisters   = 4
)

// Footprint is what a kernel takes of a multiprocessor, as the driver compiled it.
type Footprint struct {
	Kernel      string `json:"kernel"`
	Threads     int    `json:"threads"`      // in a block
	Registers   int    `json:"registers"`    // of a thread
	SharedBytes int    `json:"shared_bytes"` // of a block
	// Occupancy is the share of a multiprocessor's threads that the kernel can fill.
	Occupancy float64 `json:"occupancy"`
}

// Footprints describes each kernel that the process has used, by name.
func (d *Device) Footprints() (all []Footprint, err error) {
	shared.Lock()
	defer shared.Unlock()
	for _, name := range slices.Sorted(maps.Keys(shared.kernels)) {
		k := shared.kernels[name]
		attribute := func(which uintptr) int {
			var value int32
			err = errors.Join(err, cuFuncGetAttribute.call(uintptr(unsafe.Pointer(&value)), which, k.handle))
			return int(value)
		}
		blocks, failure := k.ResidentBlocks()
		err = errors.Join(err, failure)
		all = append(all, Footprint{name, k.threads, attribute(attributeRegisters), attribute(attributeSharedBytes),
			float64(blocks*k.threads) / float64(d.Multiprocessors*shared.threads)})
	}
	return all, err
}
