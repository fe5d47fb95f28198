package finder

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/internal/cuda"
	"github.com/sluice-xray/sluice/internal/pipeline"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
)

// gpuDepth gives a slot each to reading, the three engines and writing, and one spare.
const gpuDepth = 6

// GPU is the CUDA back end. Uploads, kernels and downloads each have a stream,
// and the host reads results where the download put them.
type GPU struct {
	rule   Rule
	batch  int
	fixed  bool
	device *cuda.Device
	clock  *cuda.Clock

	uploads, kernels, downloads cuda.Stream
	find, count, scan, gather   cuda.Kernel
	findBlocks                  int

	shared   gpuArguments // what every batch has in common
	outWords int          // in a slot's buffer on the GPU
	slots    []*gpuSlot
	done     int // frames submitted
}

type gpuSlot struct {
	arguments                gpuArguments
	launch                   cuda.Arguments
	upload, kernel, download [2]cuda.Event // start and end
	counts                   []Counts      // pinned; the scan kernel writes them
	host                     []byte        // pinned
	result                   Result
}

// gpuLimits makes a large card behave as a small one, for tests.
type gpuLimits struct{ blocks, outWords int }

// NewGPU returns the CUDA back end for a run of so many frames, in batches.
func NewGPU(rule Rule, start State, frames, batch int) (*GPU, error) {
	return newGPU(rule, start, frames, batch, gpuLimits{})
}

func newGPU(rule Rule, start State, frames, batch int, limits gpuLimits) (*GPU, error) {
	device, err := cuda.Open()
	if err != nil {
		return nil, err
	}
	g := &GPU{rule: rule, batch: batch, fixed: start.Gate != nil, device: device}
	// A word for each pixel holds the standard run at 9×9. More goes out in several passes.
	g.outWords = cmp.Or(limits.outWords, batch*(rule.Shape.Pixels()+HeaderBytes/4))
	g.slots = make([]*gpuSlot, max(1, min(gpuDepth, ceilDiv(frames, batch))))
	err = device.Do(func() error {
		if err := g.loadKernels(limits.blocks); err != nil {
			return err
		}
		return g.allocate(start)
	})
	if errors.Is(err, compute.ErrGPUMemory) {
		err = fmt.Errorf("%w; batches of %d frames of %v need about %d MB, so free the GPU or give a smaller --batch",
			err, batch, rule.Shape, (20+10*batch*len(g.slots))*rule.Shape.Pixels()>>20+1)
	}
	if err != nil {
		_ = device.Close()
		return nil, err
	}
	return g, nil
}

// collect returns a function that passes a value through, and keeps the first error in err.
func collect[T any](err *error) func(T, error) T {
	return func(value T, failure error) T {
		*err = cmp.Or(*err, failure)
		return value
	}
}

func (g *GPU) loadKernels(mostBlocks int) (err error) {
	d, stream, kernel := g.device, collect[cuda.Stream](&err), collect[cuda.Kernel](&err)
	g.uploads, g.kernels, g.downloads = stream(d.NewStream()), stream(d.NewStream()), stream(d.NewStream())
	g.find = kernel(d.Kernel(ptx, fmt.Sprint("find", g.rule.Size), findThreads))
	g.gather = kernel(d.Kernel(ptx, fmt.Sprint("gather", g.rule.Size), rowThreads))
	g.count, g.scan = kernel(d.Kernel(ptx, "count_rows", rowThreads)), kernel(d.Kernel(ptx, "scan", scanThreads))
	if err != nil {
		return err
	}
	resident, err := g.find.ResidentBlocks()
	g.findBlocks = min(cmp.Or(mostBlocks, resident), resident, g.rowWords()*ceilDiv(g.rule.Shape.Rows, tileRows))
	return err
}

func (g *GPU) rowWords() int { return ceilDiv(g.rule.Shape.Cols, warp) }

func (g *GPU) allocate(start State) (err error) {
	d, rule, pixels := g.device, g.rule, g.rule.Shape.Pixels()
	memory := func(bytes int) (address cuda.Pointer) {
		if err == nil {
			address, err = d.Alloc(bytes)
		}
		return address
	}
	pinned := func(bytes int) (host []byte) {
		if err == nil {
			host, err = d.AllocPinned(bytes)
		}
		return host
	}
	plane := func(values []float32) cuda.Pointer {
		address := memory(4 * pixels)
		if err == nil {
			err = g.uploads.Put(address, unsafeslice.Bytes(values))
		}
		return address
	}
	event := collect[cuda.Event](&err)
	events := func() [2]cuda.Event { return [2]cuda.Event{event(d.NewEvent()), event(d.NewEvent())} }

	bitPlane, countBytes := 4*rule.Shape.Rows*g.rowWords(), g.batch*int(unsafe.Sizeof(Counts{}))
	g.shared = gpuArguments{
		base: plane(start.Base), offset: plane(start.Offset), variance: plane(start.Variance),
		hitMap: memory(4 * pixels), seen: memory(bitPlane), updateBits: memory(g.batch * bitPlane), counts: memory(countBytes),
		rows: int32(rule.Shape.Rows), cols: int32(rule.Shape.Cols), groupRows: int32(rule.Group.Rows), groupCols: int32(rule.Group.Cols),
		recoverEvery: int32(rule.RecoverEvery), largest: uint32(rule.Largest), factors: rule.factors(),
	}
	if g.shared.gate = g.shared.variance; g.fixed {
		g.shared.gate = plane(start.Gate)
	}
	if rule.Float {
		g.shared.floatValues = 1
	}
	for i := range g.slots {
		s := &gpuSlot{arguments: g.shared, upload: events(), kernel: events(), download: events()}
		a := &s.arguments
		a.raw, a.values, a.out = memory(2*g.batch*pixels), memory(4*g.batch*pixels), memory(4*g.outWords)
		a.hitBits, a.rowStarts = memory(g.batch*bitPlane), memory(4*(g.batch*rule.Shape.Rows+1))
		// Enough for the standard run, so that pinning seldom stalls a run.
		s.host = pinned(g.batch * (HeaderBytes + pixels*rule.recordBytes()/(48+6*rule.Size)))
		counts := pinned(countBytes)
		if err != nil {
			return err
		}
		s.counts, s.launch = unsafe.Slice((*Counts)(unsafe.Pointer(&counts[0])), g.batch), cuda.ArgumentsAt(a)
		a.hostCounts, err = d.Mapped(counts)
		g.slots[i] = s
	}
	if err == nil {
		g.clock, err = d.NewClock(g.uploads)
	}
	return err
}

// Card describes the GPU.
func (g *GPU) Card() cuda.Card { return g.device.Card }

// Ring implements Stage.
func (g *GPU) Ring() pipeline.Ring {
	return pipeline.Ring{Batch: g.batch, Depth: len(g.slots), InPlace: cuda.IsPinned, Allocate: func(bytes int) (memory []byte, err error) {
		err = g.device.Do(func() error {
			memory, err = g.device.AllocPinned(bytes)
			return err
		})
		return memory, err
	}}
}

// Result implements Stage.
func (g *GPU) Result(slot *pipeline.Slot) Result { return g.slots[slot.Index].result }

// State implements Stage.
func (g *GPU) State() (State, error) {
	pixels := g.rule.Shape.Pixels()
	s := State{Hits: make([]uint32, pixels)}
	err := g.device.Do(func() error {
		err := g.kernels.Get(unsafeslice.Bytes(s.Hits), g.shared.hitMap)
		plane := func(from cuda.Pointer) []float32 {
			values := make([]float32, pixels)
			err = cmp.Or(err, g.kernels.Get(unsafeslice.Bytes(values), from))
			return values
		}
		s.Base, s.Offset, s.Variance = plane(g.shared.base), plane(g.shared.offset), plane(g.shared.variance)
		if g.fixed {
			s.Gate = plane(g.shared.gate)
		}
		return err
	})
	return s, err
}

// Close implements Stage.
func (g *GPU) Close() error { return g.device.Close() }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
