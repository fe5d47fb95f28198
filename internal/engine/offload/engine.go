package offload

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// Depth gives a slot each to reading, the three engines and writing, and one spare.
const Depth = 6

// Engine is a stage's share of the GPU: a pinned ring, and a stream each for
// uploads, kernels and downloads, so that the three overlap. It serves any number
// of runs, one at a time.
type Engine struct {
	Plan
	description
	Device                      *cuda.Device
	Uploads, Kernels, Downloads cuda.Stream
	// LastKernels is where a batch's kernels end, if its launch has gone on from Kernels to another stream.
	LastKernels cuda.Stream

	clock *cuda.Clock
	slots []slot
	ring  [][]byte
	unpacker
}

type slot struct {
	input, packed, output    cuda.Pointer
	arrived                  []byte        // pinned; the sink reads the output where it lands
	upload, kernel, download [2]cuda.Event // start and end
}

// Start opens the GPU, and has prepare load the stage's kernels and memory.
func Start(plan Plan, prepare func(*Setup)) (*Engine, error) {
	device, err := cuda.Open()
	if err != nil {
		return nil, err
	}
	e := &Engine{Plan: plan, Device: device, slots: make([]slot, plan.Depth)}
	e.backend = compute.Backend{Device: compute.GPU, Kernels: "cuda", GPU: device.Name, Batch: plan.Batch}
	s := &Setup{Engine: e}
	err = device.Do(func() error {
		stream := func() cuda.Stream { return attempt(s, device.NewStream) }
		events := func() [2]cuda.Event { return [2]cuda.Event{attempt(s, device.NewEvent), attempt(s, device.NewEvent)} }
		e.Uploads, e.Kernels, e.Downloads = stream(), stream(), stream()
		for i := range e.slots {
			e.slots[i] = slot{input: s.Memory(plan.Batch * plan.FrameBytes), upload: events(), kernel: events(), download: events()}
			if bytes := plan.Batch * plan.OutBytes; bytes > 0 {
				e.slots[i].output, e.slots[i].arrived = s.Memory(bytes), s.Pinned(bytes)
			}
		}
		prepare(s)
		if !plan.Resident && s.err == nil {
			e.pinRing(s)
		}
		e.clock = attempt(s, func() (*cuda.Clock, error) { return device.NewClock(e.Uploads) })
		return s.err
	})
	if explained, ok := errors.AsType[Explained](err); ok {
		err = explained.Cause
	} else if errors.Is(err, compute.ErrGPUMemory) {
		err = fmt.Errorf("%w; the job needs %s of it with batches of %s, so free the GPU, or give a smaller %w or %w",
			err, hostmem.Size(s.bytes), words.Count(plan.Batch, "frame"), option.Named("batch"), option.With("device", "cpu"))
	}
	if err != nil {
		_ = device.Close()
		return nil, err
	}
	return e, nil
}

// Input returns where the frames of a slot are uploaded to.
func (e *Engine) Input(slot int) cuda.Pointer { return e.slots[slot].input }

// Frames returns where the kernels find a batch: its Input, unless it is resident.
func (e *Engine) Frames(batch *pipeline.Slot) cuda.Pointer {
	return cmp.Or(cuda.Pointer(batch.Resident), e.Input(batch.Index))
}

// Target returns where the kernels of a FrameStage write the frames of a slot.
func (e *Engine) Target(slot int) cuda.Pointer { return e.slots[slot].output }

// Output implements FrameStage.
func (e *Engine) Output(batch *pipeline.Slot) []byte {
	return e.slots[batch.Index].arrived[:batch.Frames.Len()*e.OutBytes]
}

// DownloadOutput is the download of a FrameStage.
func (e *Engine) DownloadOutput(batch *pipeline.Slot) error {
	return e.Downloads.Download(e.Output(batch), e.Target(batch.Index))
}

// DownloadPart is DownloadOutput for the bytes [first, end) of one frame.
func (e *Engine) DownloadPart(batch *pipeline.Slot, i, first, end int) error {
	return e.Downloads.Download(e.Output(batch)[i*e.OutBytes:][first:end], e.Target(batch.Index)+cuda.Pointer(i*e.OutBytes+first))
}

// Restart ties the GPU's clock to the host's anew, since they drift between
// runs. It is called inside Device.Do.
func (e *Engine) Restart() (err error) {
	e.clock, err = e.Device.NewClock(e.Uploads)
	return err
}

// Close waits for the GPU, and frees all that the engine and its Setup made.
func (e *Engine) Close() error { return e.Device.Close() }
