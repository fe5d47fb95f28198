package sum

import (
	"cmp"
	_ "embed"
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

//go:embed add.ptx
var ptx []byte

const blockThreads, launchFrames = 256, 256 // THREADS and MOST_FRAMES in add.cu

// gpuArguments mirrors Arguments in add.cu.
type gpuArguments struct {
	values, marked cuda.Pointer
	rounder        float64
	pixels, frames uint32
	planes         [launchFrames]cuda.Pointer
}

// Card is Planes in a GPU's memory, for frames that lie there. The caller looks for their marks with Inspect.
type Card struct {
	Config
	engine     *offload.Engine
	values     func(*pipeline.Slot) cuda.Pointer
	add, mark  launcher
	planes     []cuda.Pointer
	slab       cuda.Pointer
	left, made int   // planes in the slab, and in use
	stock      stock // for their way back

	totals  *totals // or nil
	masked  []uint32
	marked  []cuda.Pointer // by slot, a bit for each value
	arrived [][]byte       // likewise, pinned
}

// launcher serves one goroutine.
type launcher struct {
	kernel    cuda.Kernel
	arguments gpuArguments // a launch copies them
	at        cuda.Arguments
}

// NewCard adds the planes to a stage that is being set up, or has that fail if the expected ones do not fit.
func NewCard(s *offload.Setup, c Config, values func(*pipeline.Slot) cuda.Pointer) *Card {
	g := &Card{Config: c, engine: s.Engine, values: values, stock: stock{Config: c}, masked: c.bitsOf(c.Masked)}
	load := func(l *launcher, name string) {
		l.kernel, l.arguments = s.Kernel(ptx, name+string(c.Type), blockThreads), gpuArguments{rounder: c.rounder(), pixels: uint32(c.Pixels)}
		l.at = cuda.ArgumentsAt(&l.arguments)
	}
	if c.Marks {
		load(&g.add, "sift_")
		load(&g.mark, "mark_")
		for range s.Depth {
			g.marked, g.arrived = append(g.marked, s.Memory(4*s.Batch*c.bitWords())), append(g.arrived, s.Pinned(4*s.Batch*c.bitWords()))
		}
	} else {
		load(&g.add, "add_")
	}
	s.Do(func() error {
		free, err := s.Device.FreeBytes()
		if err == nil && c.Expected > free/(8*c.Words()) {
			return offload.Explained{Cause: g.refusal(c.Expected, compute.ErrGPUMemory)}
		}
		return err
	})
	return g
}

func (g *Card) refusal(groups int, cause error) error {
	return fmt.Errorf("%w; the sums of %s need %s of it, so give %w", cause, words.Count(groups, "group"), hostmem.Size(8*g.Words()*groups), option.With("device", "cpu"))
}

func blocksOf(threads int) int { return (threads + blockThreads - 1) / blockThreads }

// Inspect queues the search of a batch for marks, and the download of what it finds. It is called inside Device.Do.
func (g *Card) Inspect(on cuda.Stream, batch *pipeline.Slot) error {
	a := &g.mark.arguments
	a.values, a.marked, a.frames = g.values(batch), g.marked[batch.Index], uint32(batch.Frames.Len())
	if err := on.Launch(g.mark.kernel, blocksOf(g.Pixels), g.mark.at); err != nil {
		return err
	}
	if g.totals != nil {
		if err := g.totals.queue(on, batch, a.values); err != nil {
			return err
		}
	}
	return on.Download(g.arrived[batch.Index][:4*batch.Frames.Len()*g.bitWords()], a.marked)
}

// EachMarked visits the unmasked pixels with marks in a frame of a batch, once the stream of Inspect has got there.
func (g *Card) EachMarked(batch *pipeline.Slot, i int, visit func(frame.Span)) {
	eachSpan(unsafeslice.As[uint32](g.arrived[batch.Index])[i*g.bitWords():][:g.bitWords()], g.masked, visit)
}

// Add implements Planes, but reports no marks. It queues on the stream of the stage's kernels, so those of a later batch come after it.
func (g *Card) Add(batch *pipeline.Slot, _ []byte, indices []int) ([]Lack, error) {
	return nil, g.engine.Device.Do(func() error { return g.queue(batch, indices) })
}

func (g *Card) queue(batch *pipeline.Slot, indices []int) (err error) {
	for a, first := &g.add.arguments, 0; first < len(indices); first += launchFrames {
		part := indices[first:min(first+launchFrames, len(indices))]
		a.values, a.frames = g.values(batch)+cuda.Pointer(first*g.Pixels*g.Type.Size()), uint32(len(part))
		for i, index := range part {
			if a.planes[i], err = g.plane(index); err != nil {
				return err
			}
		}
		if err := g.engine.Kernels.Launch(g.add.kernel, blocksOf(g.Pixels), g.add.at); err != nil {
			return err
		}
	}
	return nil
}

func (g *Card) plane(index int) (_ cuda.Pointer, err error) {
	if index < 0 {
		return 0, nil
	} else if index >= len(g.planes) {
		g.planes = append(g.planes, make([]cuda.Pointer, index+1-len(g.planes))...)
	}
	if bytes := 8 * g.Words(); g.planes[index] == 0 {
		if g.left == 0 {
			g.left = g.slabPlanes(g.made)
			if g.slab, err = g.engine.Device.Alloc(g.left * bytes); err != nil {
				return 0, g.refusal(g.made+g.left, err)
			}
			g.stock.order()
		}
		g.planes[index], g.slab, g.left, g.made = g.slab, g.slab+cuda.Pointer(bytes), g.left-1, g.made+1
	}
	return g.planes[index], nil
}

// Read implements Planes.
func (g *Card) Read(index int, copied bool) (plane []int64, _ error) {
	switch {
	case index >= len(g.planes) || g.planes[index] == 0:
		return nil, nil
	case copied:
		plane = hostmem.Large[int64](g.Words())
	default:
		plane = g.stock.take()
	}
	return plane, g.engine.Device.Do(func() error { return g.engine.Kernels.Get(unsafeslice.Bytes(plane), g.planes[index]) })
}

// gpu is the Stage on a GPU. It takes no Quantum.
type gpu struct {
	*offload.Engine
	*Card
	lacks []Lack
}

func newGPU(c Config, plan offload.Plan) (*gpu, error) {
	g := &gpu{}
	_, err := offload.Start(plan, func(s *offload.Setup) { g.Engine, g.Card = s.Engine, NewCard(s, c, s.Frames) })
	return g, err
}

func (g *gpu) Steps() []pipeline.Step { return g.Engine.Steps(g.Each, nil) }

// Add is called inside Device.Do.
func (g *gpu) Add(batch *pipeline.Slot, _ []byte, indices []int) ([]Lack, error) {
	if !g.Marks {
		return nil, g.queue(batch, indices)
	}
	if err := cmp.Or(g.Inspect(g.Kernels, batch), g.Kernels.Wait(), g.queue(batch, indices)); err != nil {
		return nil, err
	}
	g.lacks = g.lacks[:0]
	for i, index := range indices {
		if index >= 0 {
			g.EachMarked(batch, i, func(span frame.Span) { g.lacks = append(g.lacks, Lack{span, index, 1}) })
		}
	}
	return g.lacks, nil
}
