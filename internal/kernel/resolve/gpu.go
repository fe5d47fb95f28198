package resolve

import (
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

//go:embed resolve.ptx
var ptx []byte

// The launch shapes of resolve.cu, and the sizes of what only its kernels read.
const (
	warp                                                        = 32
	sowThreads, roundThreads, harvestThreads, finishThreads     = 256, 128, 256, 512
	photonBytes, proposalBytes, taskBytes, tallies, lengthWords = 64, 16, 48, 32, 7
	// pixelsPerHarvester gives a thread about two photons at a usual flux.
	pixelsPerHarvester = 128
)

// gpuArguments mirrors Arguments in resolve.cuh.
type gpuArguments struct {
	values, peaks, scales, ranks, windows        cuda.Pointer
	photons, tallies, occupied, first            cuda.Pointer
	awake, proposals, tasks, lengths             cuda.Pointer
	totals, canvas                               cuda.Pointer
	made, records, inRows, spans                 cuda.Pointer
	rows, cols, frames, valueStride, words, room int32
	mostPhotons, windowCount, zoom               int32
	lone, seed                                   uint32
	noise, typical, heap                         float32
	model                                        photonfit.Model
}

// gpu keeps a Run's canvas on the card. One workspace serves all batches, since they take turns on one stream.
type gpu struct {
	*Run
	engine    *offload.Engine
	canvas    *Canvas
	arguments gpuArguments // a launch copies them
	launch    cuda.Arguments

	sow, rounds, harvest, finish cuda.Kernel
	roundBlocks                  int
	downloads                    []download // by slot, with a Sink
}

type download struct {
	records, mapped cuda.Pointer
	spans           [][2]uint32 // pinned
	host            []byte      // pinned
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), uintptr(len(values))*unsafe.Sizeof(*new(T)))
}

func viewOf[T any](memory []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), uintptr(len(memory))/unsafe.Sizeof(*new(T)))
}

const recordBytes = int(unsafe.Sizeof(Record{}))

// OnGPU implements finder.Tap.
func (r *Run) OnGPU(s *offload.Setup) (func(*pipeline.Slot, finder.FramesOnGPU) error, offload.Part) {
	g := &gpu{Run: r, engine: s.Engine, canvas: cmp.Or(r.Canvas, new(Canvas))}
	g.sow, g.rounds = s.Kernel(ptx, "resolve_sow", sowThreads), s.Kernel(ptx, "resolve_rounds", roundThreads)
	g.harvest, g.finish = s.Kernel(ptx, "resolve_harvest", harvestThreads), s.Kernel(ptx, "resolve_finish", finishThreads)
	g.roundBlocks, g.launch = s.ResidentBlocks(g.rounds), cuda.ArgumentsAt(&g.arguments)
	if n, _ := strconv.Atoi(os.Getenv("T_rb")); n > 0 {
		g.roundBlocks = n
	}
	s.Do(func() error {
		if most := math.MaxInt32 / r.Rule.room(); s.Batch > most {
			return fmt.Errorf("a batch of %d frames is too large to resolve on a GPU; give %w or less", s.Batch, option.With("batch", most))
		}
		return nil
	})
	g.allocate(s)
	r.gpu, r.slots = g, make([]resolved, s.Depth)
	return g.queue, g.download
}

func (g *gpu) allocate(s *offload.Setup) {
	rule, c, shape := g.Rule, g.canvas, g.Rule.Shape
	photons, lines, words := s.Batch*rule.room(), s.Batch*(shape.Rows+2*margin), ceilDiv(shape.Cols+2*margin, warp)+1
	g.arguments = gpuArguments{
		ranks: s.Copy(bytesOf(rule.Ranks[:])), windows: s.Copy(bytesOf(append(slices.Clip(c.Windows), [2]float32{}))),
		photons: s.Memory(photons * photonBytes), tallies: s.Memory(4 * tallies * s.Batch), occupied: s.Memory(4 * lines * words), first: s.Memory(4 * lines * (shape.Cols + 2*margin)),
		awake: s.Memory(4 * photons), proposals: s.Memory(photons * proposalBytes), tasks: s.Memory(s.Batch * rule.mostTasksAtOnce() * taskBytes), lengths: s.Memory(4 * lengthWords),
		totals: s.Memory(int(unsafe.Sizeof(Totals{}))), canvas: s.Memory(4 * max(len(c.Counts), 1)),
		rows: int32(shape.Rows), cols: int32(shape.Cols), words: int32(words), room: int32(rule.room()), mostPhotons: int32(rule.mostPhotons()),
		windowCount: int32(len(c.Windows)), zoom: int32(c.Zoom), lone: uint32(oneIf(c.Lone)), seed: rule.Seed,
		noise: rule.Noise, typical: rule.Typical, heap: rule.heap(), model: rule.Model,
	}
	a := &g.arguments
	if rule.Scale != nil {
		a.scales = s.Copy(bytesOf(rule.Scale))
	}
	if g.Sink == nil {
		return
	}
	a.made, a.inRows = s.Memory(photons*recordBytes), s.Memory(4*s.Batch*shape.Rows)
	for range s.Depth {
		spans := s.Pinned(8 * s.Batch)
		g.downloads = append(g.downloads, download{s.Memory(photons * recordBytes), s.Mapped(spans), viewOf[[2]uint32](spans),
			s.Pinned((s.Batch*shape.Pixels()/48 + 1) * recordBytes)}) // enough for the standard run, so that pinning seldom stalls it
	}
}

// move copies the canvas to the card or back. The caller holds its mutex.
func (g *gpu) move(copy func(host []byte, card cuda.Pointer) error) error {
	if err := copy(bytesOf(unsafe.Slice(&g.canvas.totals, 1)), g.arguments.totals); err != nil || len(g.canvas.Counts) == 0 {
		return err
	}
	return copy(bytesOf(g.canvas.Counts), g.arguments.canvas)
}

// takeOver moves the canvas to the card, where it stays until the run ends.
func (g *gpu) takeOver() error {
	c, stream := g.canvas, g.engine.Kernels
	if c.settle(); c.totals != (Totals{}) {
		if err := g.move(func(host []byte, card cuda.Pointer) error { return stream.Put(card, host) }); err != nil {
			return err
		}
	}
	c.fetch = func() error { return g.engine.Device.Do(func() error { return g.move(stream.Get) }) }
	return nil
}

func (g *gpu) queue(batch *pipeline.Slot, f finder.FramesOnGPU) (err error) {
	// A look at the canvas sees whole batches.
	g.canvas.mutex.Lock()
	defer g.canvas.mutex.Unlock()
	if g.canvas.fetch == nil {
		err = g.takeOver()
	}
	a, frames, shape, stream := &g.arguments, batch.Frames.Len(), g.Rule.Shape, g.engine.Kernels
	a.values, a.peaks, a.valueStride, a.frames = f.Values, f.Peaks, int32(f.Stride), int32(frames)
	if g.Sink != nil {
		a.records, a.spans = g.downloads[batch.Index].records, g.downloads[batch.Index].mapped
	}
	run := func(how func(cuda.Kernel, int, cuda.Arguments) error, k cuda.Kernel, blocks int) {
		if err == nil {
			err = how(k, blocks, g.launch)
		}
	}
	run(stream.Launch, g.sow, frames*ceilDiv(shape.Rows*ceilDiv(shape.Cols, warp), sowThreads))
	run(stream.LaunchCooperative, g.rounds, min(g.roundBlocks, ceilDiv(frames*g.Rule.mostTasksAtOnce(), roundThreads)))
	run(stream.Launch, g.harvest, frames*ceilDiv(shape.Pixels(), pixelsPerHarvester*harvestThreads))
	run(stream.Launch, g.finish, frames)
	return err
}

// download queues the copy of exactly the batch's records, if anything takes them.
func (g *gpu) download(batch *pipeline.Slot) (err error) {
	if g.Sink == nil {
		return nil
	}
	d, size := &g.downloads[batch.Index], 0
	spans := d.spans[:batch.Frames.Len()]
	for _, span := range spans {
		size += int(span[1]) * recordBytes
	}
	if d.host, err = g.engine.Device.GrowPinned(d.host, size); err != nil {
		return err
	}
	frames := g.slots[batch.Index].records[:0]
	for _, span := range spans {
		frames = append(frames, viewOf[Record](d.host)[span[0]:][:span[1]])
	}
	g.slots[batch.Index].records = frames
	return g.engine.Downloads.Download(d.host[:size], d.records)
}

// Finish implements finder.Tap.
func (r *Run) Finish() (err error) {
	if r.gpu == nil {
		return nil
	}
	c := r.gpu.canvas
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.fetch != nil {
		err, c.fetch = c.fetch(), nil
	}
	return err
}
