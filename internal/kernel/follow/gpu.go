package follow

import (
	_ "embed"
	"unsafe"

	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

//go:embed follow.ptx
var ptx []byte

// The launch shapes of follow.cu.
const (
	gpuThreads, warp     = 128, 32
	stripRows, stripCols = 4, warp - 2
	subtractFrames       = 8
)

// Target says where the values go. It mirrors Target in follow.cuh.
type Target struct {
	Values cuda.Pointer
	// Counts, unless 0, has two counters for each frame, CountWords apart, to which those of View.Row are added.
	Counts     cuda.Pointer
	Pitch      int32 // from one row of values to the next
	CountWords int32
	Absent     uint32
	_          uint32
}

// gpuArguments mirrors Arguments in follow.cuh.
type gpuArguments struct {
	target                                   Target
	raw, keys, base                          cuda.Pointer
	pixels, watches, sums, counts, probed    cuda.Pointer
	shifts, moves, totals, log               cuda.Pointer
	reference, limit, mean                   cuda.Pointer
	down, across, groups, samples, fractions cuda.Pointer
	rows, cols, stride, frames, phase        int32
	groupCount, sampleCount, unmasked        int32
	lift, width, deadband                    int32
	largest, full, fullStaged                uint32
	keyLargest, keyFull, keyFullStaged       uint32
	floatFrames, keepHot, dense              uint32
	unit, scale, noise, agility              float32
}

// GPU follows a pedestal on the stream of a stage's kernels.
type GPU struct {
	Run
	engine    *offload.Engine
	arguments gpuArguments // a launch copies them
	launch    cuda.Arguments
	logs      [][]Frame // by slot, pinned
	mapped    []cuda.Pointer
	stored    map[cuda.Pointer][]byte // the State's planes, by their place on the GPU
	keys      cuda.Pointer

	quantise, rough, tally, resolve, watch, subtract, move, renew cuda.Kernel
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), uintptr(len(values))*unsafe.Sizeof(*new(T)))
}

// NewGPU adds the back end to a stage that is being set up.
func NewGPU(s *offload.Setup, run Run) *GPU {
	g := &GPU{Run: run, engine: s.Engine, stored: map[cuda.Pointer][]byte{}}
	for name, kernel := range map[string]*cuda.Kernel{"quantise": &g.quantise, "rough": &g.rough, "tally": &g.tally, "resolve": &g.resolve,
		"watch": &g.watch, "subtract": &g.subtract, "move": &g.move, "renew": &g.renew} {
		*kernel = s.Kernel(ptx, "follow_"+name, gpuThreads)
	}
	p, l := g.publish(), g.newLayout()
	store := func(plane []byte) cuda.Pointer {
		address := s.Copy(plane)
		g.stored[address] = plane
		return address
	}
	a := &g.arguments
	*a = gpuArguments{
		pixels: store(bytesOf(g.pixels)), watches: store(bytesOf(g.watches)), sums: store(bytesOf(g.sums)), counts: store(bytesOf(g.counts)),
		probed: store(bytesOf(g.probed)), shifts: store(bytesOf(g.shifts)), totals: store(bytesOf(unsafe.Slice(&g.Totals, 1))),
		moves:     s.Memory(len(l.groups) * int(unsafe.Sizeof(groupMove{}))),
		reference: s.Copy(bytesOf(p.reference)), limit: s.Copy(bytesOf(p.limit)), mean: s.Copy(bytesOf(p.mean)),
		down: s.Copy(bytesOf(l.down)), across: s.Copy(bytesOf(l.across)), groups: s.Copy(bytesOf(l.groups)),
		fractions: s.Copy(bytesOf(l.fractionsOf(p.fraction, g.stride))),
		samples:   s.Copy(bytesOf(append(l.samples, sample{}))), // which is not empty though all pixels are masked
		rows:      int32(g.Shape.Rows), cols: int32(g.Shape.Cols), stride: int32(g.stride),
		groupCount: int32(len(l.groups)), sampleCount: int32(len(l.samples)), unmasked: int32(l.unmasked), deadband: g.Deadband,
		largest: g.Largest, full: g.Full, fullStaged: g.FullStaged, floatFrames: flag(g.Float), keepHot: flag(g.KeepHot), dense: flag(g.Dense),
		unit: g.unit(), scale: 1 / g.unit(), noise: g.Noise, agility: g.Agility,
	}
	a.lift, a.width = g.roughWindow()
	a.keyLargest, a.keyFull, a.keyFullStaged = g.keyRange()
	if g.Unit != 0 {
		a.base, g.keys = s.Copy(bytesOf(g.base)), s.Memory(2*min(s.Batch, Epoch)*g.Shape.Pixels())
	}
	for range s.Depth {
		log := s.Pinned(s.Batch * int(unsafe.Sizeof(Frame{})))
		g.logs = append(g.logs, unsafe.Slice((*Frame)(unsafe.Pointer(unsafe.SliceData(log))), len(log)/int(unsafe.Sizeof(Frame{}))))
		g.mapped = append(g.mapped, s.Mapped(log))
	}
	g.launch = cuda.ArgumentsAt(a)
	return g
}

func flag(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// Launch queues the kernels that follow the pedestal through a batch, and write its values.
func (g *GPU) Launch(slot *pipeline.Slot, target Target) (err error) {
	a, shape := &g.arguments, g.Shape
	run := func(k cuda.Kernel, threads int) {
		if err == nil {
			err = g.engine.Kernels.Launch(k, ceilDiv(threads, gpuThreads), g.launch)
		}
	}
	for first, frames := 0, 0; first < slot.Frames.Len(); first += frames {
		frames = min(slot.Frames.Len()-first, Epoch-g.Phase)
		a.raw, a.log = g.engine.Frames(slot)+cuda.Pointer(first*g.FrameBytes()), g.mapped[slot.Index]+cuda.Pointer(first*int(unsafe.Sizeof(Frame{})))
		a.keys, a.frames, a.phase, a.target = a.raw, int32(frames), int32(g.Phase), target
		a.target.Values += cuda.Pointer(4 * first * shape.Rows * int(target.Pitch))
		a.target.Counts += cuda.Pointer(4 * first * int(target.CountWords))
		if g.Unit != 0 {
			a.keys = g.keys
			run(g.quantise, shape.Pixels())
		}
		run(g.rough, frames*int(a.groupCount)*warp)
		run(g.tally, ceilDiv(shape.Rows, stripRows)*ceilDiv(shape.Cols, stripCols)*warp)
		run(g.resolve, frames*gpuThreads)
		run(g.watch, shape.Pixels())
		run(g.subtract, ceilDiv(shape.Pixels(), gpuThreads)*gpuThreads*ceilDiv(frames, subtractFrames))
		if g.Phase = (g.Phase + frames) % Epoch; g.Phase == 0 {
			run(g.move, int(a.groupCount)*warp)
			run(g.renew, shape.Pixels())
		}
	}
	return err
}

// Logging adds the telling of a batch's frames to the last of a stage's steps, which has waited
// for the kernels. A nil GPU adds nothing.
func (g *GPU) Logging(steps []pipeline.Step) []pipeline.Step {
	if g == nil {
		return steps
	}
	last := &steps[len(steps)-1]
	await := last.Do
	last.Do = func(slot *pipeline.Slot) error {
		err := await(slot)
		for i := 0; err == nil && i < slot.Frames.Len(); i++ {
			g.Log(g.logs[slot.Index][i])
		}
		return err
	}
	return steps
}

// Finish brings the State up to date, between two runs.
func (g *GPU) Finish() error {
	return g.engine.Device.Do(func() error {
		for address, plane := range g.stored {
			if err := g.engine.Kernels.Get(plane, address); err != nil {
				return err
			}
		}
		// The kernels leave the last epoch's counts for the next to overwrite.
		if g.Phase == 0 {
			clear(g.sums)
			clear(g.counts)
		}
		return nil
	})
}
