// Package offload is what every stage on the GPU shares: the choice of device,
// a pinned ring, a stream each for uploads, kernels and downloads, and their
// times in the pipeline's timeline.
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

// Plan sizes an engine's ring.
type Plan struct {
	FrameBytes, Batch int
	Depth             int
	// Baseline, if set, is what the pixels of uint16 frames mostly read. They are then packed.
	Baseline []uint16
	// Resident says that the frames are on the GPU, so that no ring is worth pinning.
	Resident bool
	// Eager has the steps poll before they sleep, for batches that take about as long as waking up.
	Eager bool
}

// Slots returns the depth that a run of so many frames can use.
func Slots(frames, batch, depth int) int { return max(1, min(depth, (frames+batch-1)/batch)) }

// Engine is a stage's share of the GPU. It serves any number of runs, one at a time.
type Engine struct {
	Plan
	Device                      *cuda.Device
	Uploads, Kernels, Downloads cuda.Stream

	clock *cuda.Clock
	slots []slot
	ring  [][]byte
	unpacker
}

type slot struct {
	input, packed            cuda.Pointer
	upload, kernel, download [2]cuda.Event // start and end
}

// Start opens the GPU, and has prepare load the stage's kernels and memory.
func Start(plan Plan, prepare func(*Setup)) (*Engine, error) {
	device, err := cuda.Open()
	if err != nil {
		return nil, err
	}
	e := &Engine{Plan: plan, Device: device, slots: make([]slot, plan.Depth)}
	s := &Setup{Engine: e}
	err = device.Do(func() error {
		stream := func() cuda.Stream { return attempt(s, device.NewStream) }
		events := func() [2]cuda.Event { return [2]cuda.Event{attempt(s, device.NewEvent), attempt(s, device.NewEvent)} }
		e.Uploads, e.Kernels, e.Downloads = stream(), stream(), stream()
		for i := range e.slots {
			e.slots[i] = slot{s.Memory(plan.Batch * plan.FrameBytes), 0, events(), events(), events()}
		}
		prepare(s)
		if !plan.Resident && s.err == nil {
			e.pinRing(s)
		}
		e.clock = attempt(s, func() (*cuda.Clock, error) { return device.NewClock(e.Uploads) })
		return s.err
	})
	if errors.Is(err, compute.ErrGPUMemory) {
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

// Restart ties the GPU's clock to the host's anew, since they drift between
// runs. It is called inside Device.Do.
func (e *Engine) Restart() (err error) {
	e.clock, err = e.Device.NewClock(e.Uploads)
	return err
}

// Close waits for the GPU, and frees all that the engine and its Setup made.
func (e *Engine) Close() error { return e.Device.Close() }
