package offload

import (
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/wire"
)

// unpacker restores the batches that were packed into the ring.
type unpacker struct {
	packed    []*wire.Batch // by slot, in the ring's memory
	unpack    cuda.Kernel
	lowest    cuda.Pointer
	arguments *wire.Arguments
	launch    cuda.Arguments
}

func (e *Engine) pinRing(s *Setup) {
	if e.Baseline == nil {
		for range e.slots {
			e.ring = append(e.ring, s.Pinned(e.Batch*e.FrameBytes))
		}
		return
	}
	code := wire.NewCode(e.Baseline)
	e.unpack, e.lowest, e.arguments = s.Kernel(wire.PTX, "unpack", wire.UnpackThreads), s.Copy(code.Lowest()), new(wire.Arguments)
	e.launch = cuda.ArgumentsAt(e.arguments)
	for i := range e.slots {
		memory := s.Pinned(code.MostBytes(e.Batch))
		e.slots[i].packed, e.ring, e.packed = s.Memory(code.MostBytes(e.Batch)), append(e.ring, memory), append(e.packed, code.NewBatch(memory))
	}
}

// Ring returns the pinned ring.
func (e *Engine) Ring() pipeline.Ring {
	return pipeline.Ring{Batch: e.Batch, Depth: e.Depth, Readers: e.Readers, Memory: e.ring, InPlace: cuda.IsPinned, Packed: e.packed, Resident: e.Resident}
}

// upload queues the copy of a batch in whichever form it has.
func (e *Engine) upload(batch *pipeline.Slot) error {
	switch s := &e.slots[batch.Index]; {
	case batch.Resident != 0:
		return nil
	case batch.Packed != nil:
		return e.Uploads.Upload(s.packed, batch.Packed.Bytes())
	default:
		return e.Uploads.Upload(s.input, batch.Frames.Pixels)
	}
}

// restore queues the kernel that unpacks a batch, if it is packed.
func (e *Engine) restore(batch *pipeline.Slot) error {
	if batch.Packed == nil {
		return nil
	}
	var blocks int
	*e.arguments, blocks = batch.Packed.Arguments(e.slots[batch.Index].packed, e.lowest, e.Input(batch.Index))
	return e.Kernels.Launch(e.unpack, blocks, e.launch)
}
