package offload

import (
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
)

// resident is a dense stack of frames in the GPU's memory, and a frame.Resident.
type resident struct {
	info    frame.Info
	device  *cuda.Device
	address cuda.Pointer
}

// FromGPU returns a source of the frames at an address on the GPU. The finder and
// the histogram use them there, and whatever else reads them gets a copy. Their
// owner may still have work queued on them, so each run starts with AwaitOwner.
func FromGPU(info frame.Info, address cuda.Pointer) (frame.Source, error) {
	device, err := cuda.Open()
	if err == nil && info.Frames > 0 {
		err = device.Do(func() error { return device.CheckHolds(address) })
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", info.Name, err)
	}
	return resident{info, device, address}, nil
}

// Upload returns FromGPU of a copy of all the frames of src, which the device owns.
func Upload(device *cuda.Device, src frame.Source) (frame.Source, error) {
	info := src.Info()
	piece := frame.NewBatch(info, min(info.Frames, 1+(16<<20)/info.FrameBytes()))
	var address cuda.Pointer
	err := device.Do(func() (err error) {
		address, err = device.Alloc(info.Frames * info.FrameBytes())
		for first := 0; first < info.Frames && err == nil; first += piece.Len() {
			part := piece.Slice(0, min(piece.Len(), info.Frames-first))
			if err = src.Read(first, part); err == nil {
				err = cuda.DefaultStream.Put(address+cuda.Pointer(first*info.FrameBytes()), part.Pixels)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return FromGPU(info, address)
}

// AwaitOwner waits for all that the process has queued on the GPU, if src is from FromGPU.
func AwaitOwner(src frame.Source) error {
	if r, ok := src.(resident); ok {
		return r.device.Do(r.device.Wait)
	}
	return nil
}

func (r resident) Info() frame.Info { return r.info }
func (r resident) Close() error     { return nil }

func (r resident) ReadMeta(first int, into []frame.Meta) error {
	frame.Renumber(first, into)
	return nil
}

func (r resident) Resident(first int, meta []frame.Meta) uintptr {
	_ = r.ReadMeta(first, meta)
	return uintptr(r.address) + uintptr(first*r.info.FrameBytes())
}

func (r resident) Read(first int, into frame.Batch) error {
	if err := r.info.CheckRead(first, into); err != nil || into.Len() == 0 {
		return err
	}
	return r.device.Do(func() error { return cuda.DefaultStream.Get(into.Pixels, cuda.Pointer(r.Resident(first, into.Meta))) })
}
