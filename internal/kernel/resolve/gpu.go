package resolve

import (
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"slices"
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
	photonBytes, proposalBytes, taskBytes, tallies, lengthWords = 64, 16, 48, 32, 8
)

// These share out the work. They are the best on an H200 at the standard flux, and little depends on them.
const (
	lanes, firstRounds                                = 2, 3
	pixelsPerHarvester, pixelsPerTask, awakePerThread = 128, 320, 8
)

// gpuArguments mirrors Arguments in resolve.cuh.
type gpuArguments struct {
	values, peaks, scales, ranks, windows        cuda.Pointer
	photons, tallies, occupied, first            cuda.Pointer
	awake, proposals, tasks, lengths             cuda.Pointer
	totals, canvas                               cuda.Pointer
	made, records, inRows, spans                 cuda.Pointer
	mostWork                                     uint64
	rows, cols, frames, valueStride, words, room int32
	mostPhotons, windowCount, zoom               int32
	lone, seed, fewAwake, round                  uint32
	noise, typical, heap                         float32
	model                                        photonfit.Model
}

// gpu keeps a Run's canvas on the card.
type gpu struct {
	*Run
	engine *offload.Engine
	canvas *Canvas

	sow, rounds, harvest, finish cuda.Kernel
	parts                        [4]cuda.Kernel // of a round
	roundBlocks                  int
	// The last rounds of a batch leave the card nearly idle. So batches take turns on several streams, beside the finder's.
	lanes     []*lane
	queued    int        // batches
	downloads []download // by slot, with a Sink
}

// lane is a stream with the memory to resolve a batch.
type lane struct {
	stream    cuda.Stream
	found     cuda.Event   // ends the finder's work on the batch
	arguments gpuArguments // a launch copies them
	launch    cuda.Arguments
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
	for i, part := range []string{"propose", "judge", "fit", "commit"} {
		g.parts[i] = s.Kernel(ptx, "resolve_"+part, roundThreads)
	}
	g.roundBlocks = s.ResidentBlocks(g.rounds)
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
	shared := gpuArguments{
		ranks: s.Copy(bytesOf(rule.Ranks[:])), windows: s.Copy(bytesOf(append(slices.Clip(c.Windows), [2]float32{}))),
		totals: s.Memory(int(unsafe.Sizeof(Totals{}))), canvas: s.Memory(4 * max(len(c.Counts), 1)),
		mostWork: uint64(rule.mostWork()), rows: int32(shape.Rows), cols: int32(shape.Cols), words: int32(words), room: int32(rule.room()), mostPhotons: int32(rule.mostPhotons()),
		windowCount: int32(len(c.Windows)), zoom: int32(c.Zoom), lone: uint32(oneIf(c.Lone)), seed: rule.Seed,
		noise: rule.Noise, typical: rule.Typical, heap: rule.heap(), model: rule.Model,
	}
	if rule.Scale != nil {
		shared.scales = s.Copy(bytesOf(rule.Scale))
	}
	for range min(lanes, s.Depth) {
		l := &lane{arguments: shared}
		s.Do(func() (err error) {
			if l.stream, err = s.Device.NewStream(); err == nil {
				l.found, err = s.Device.NewEvent()
			}
			return err
		})
		a := &l.arguments
		a.photons, a.tallies, a.lengths = s.Memory(photons*photonBytes), s.Memory(4*tallies*s.Batch), s.Memory(4*lengthWords)
		a.occupied, a.first = s.Memory(4*lines*words), s.Memory(4*lines*(shape.Cols+2*margin))
		a.awake, a.proposals, a.tasks = s.Memory(4*photons), s.Memory(photons*proposalBytes), s.Memory(s.Batch*rule.mostTasksAtOnce()*taskBytes)
		if g.Sink != nil {
			a.made, a.inRows = s.Memory(photons*recordBytes), s.Memory(4*s.Batch*shape.Rows)
		}
		l.launch, g.lanes = cuda.ArgumentsAt(a), append(g.lanes, l)
	}
	if g.Sink == nil {
		return
	}
	for range s.Depth {
		spans := s.Pinned(8 * s.Batch)
		g.downloads = append(g.downloads, download{s.Memory(photons * recordBytes), s.Mapped(spans), viewOf[[2]uint32](spans),
			s.Pinned((s.Batch*shape.Pixels()/48 + 1) * recordBytes)}) // enough for the standard run, so that pinning seldom stalls it
	}
}

// move copies the canvas to the card or back, once all batches are in it. The caller holds its mutex.
func (g *gpu) move(transfer func(stream cuda.Stream, host []byte, card cuda.Pointer) error) error {
	for _, l := range g.lanes {
		if err := l.stream.Wait(); err != nil {
			return err
		}
	}
	l := g.lanes[0]
	if err := transfer(l.stream, bytesOf(unsafe.Slice(&g.canvas.totals, 1)), l.arguments.totals); err != nil || len(g.canvas.Counts) == 0 {
		return err
	}
	return transfer(l.stream, bytesOf(g.canvas.Counts), l.arguments.canvas)
}

// takeOver moves the canvas to the card, where it stays until the run ends.
func (g *gpu) takeOver() error {
	c := g.canvas
	if c.settle(); c.totals != (Totals{}) {
		if err := g.move(func(stream cuda.Stream, host []byte, card cuda.Pointer) error { return stream.Put(card, host) }); err != nil {
			return err
		}
	}
	c.fetch = func() error { return g.engine.Device.Do(func() error { return g.move(cuda.Stream.Get) }) }
	return nil
}

func (g *gpu) queue(batch *pipeline.Slot, f finder.FramesOnGPU) (err error) {
	// A look at the canvas sees whole batches.
	g.canvas.mutex.Lock()
	defer g.canvas.mutex.Unlock()
	if g.canvas.fetch == nil {
		err = g.takeOver()
	}
	l, frames, shape := g.lanes[g.queued%len(g.lanes)], batch.Frames.Len(), g.Rule.Shape
	g.queued, g.engine.LastKernels = g.queued+1, l.stream
	a := &l.arguments
	a.values, a.peaks, a.valueStride, a.frames = f.Values, f.Peaks, int32(f.Stride), int32(frames)
	if g.Sink != nil {
		a.records, a.spans = g.downloads[batch.Index].records, g.downloads[batch.Index].mapped
	}
	err = cmp.Or(err, g.engine.Kernels.Record(l.found), l.stream.After(l.found))
	run := func(how func(cuda.Kernel, int, cuda.Arguments) error, k cuda.Kernel, blocks int) {
		if err == nil {
			err = how(k, blocks, l.launch)
		}
	}
	useful := min(ceilDiv(frames*g.Rule.mostTasksAtOnce(), roundThreads), g.roundBlocks)
	many, few := min(useful, ceilDiv(3*g.roundBlocks, 4)), min(useful, ceilDiv(g.roundBlocks, 8))
	run(l.stream.Launch, g.sow, frames*ceilDiv(shape.Rows*ceilDiv(shape.Cols, warp), sowThreads))
	for a.round = 1; a.round <= firstRounds; a.round++ {
		for _, part := range g.parts {
			run(l.stream.Launch, part, ceilDiv(frames*shape.Pixels(), roundThreads*pixelsPerTask*int(a.round)))
		}
	}
	a.fewAwake = uint32(few * roundThreads * awakePerThread)
	run(l.stream.LaunchCooperative, g.rounds, many)
	a.fewAwake = 0
	run(l.stream.LaunchCooperative, g.rounds, few)
	run(l.stream.Launch, g.harvest, frames*ceilDiv(shape.Pixels(), pixelsPerHarvester*harvestThreads))
	run(l.stream.Launch, g.finish, frames)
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
