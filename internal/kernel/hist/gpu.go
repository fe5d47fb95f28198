package hist

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/wire"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

//go:embed fill.ptx
var ptx []byte

const (
	gpuThreads              = 128
	blocksPerMultiprocessor = 3
	gpuDepth                = 4 // reading, uploading, counting and a spare
	// POOL_THREADS and CHUNK in fill.cu.
	poolThreads, poolChunk = 512, 16384
	// slabBytes is allocated at a time for groups that appear in mid-run, since each allocation stalls the GPU.
	slabBytes = 32 << 20
)

// gpuArguments mirrors Arguments in fill.cu.
type gpuArguments struct {
	frames, counts, outside, masked cuda.Pointer
	base, gate, offset              cuda.Pointer
	targets, values                 cuda.Pointer
	zones, firstMembers, members    cuda.Pointer
	lo, hi                          float64
	bins, pixels, frameCount        int32
	largest                         uint32
	weight                          float32
	_                               uint32
}

// gpu is the CUDA back end. The histogram stays on the GPU until it is read out.
type gpu struct {
	*offload.Engine
	config          Config
	shape           frame.Shape
	kernel, tracker cuda.Kernel // tracker subtracts a plain pedestal for regions
	arguments       gpuArguments
	launch          cuda.Arguments
	follower        *follow.GPU    // or nil
	results         []cuda.Pointer // of each group
	targets         cuda.Pointer   // the result of each frame of a batch, or 0
	staged          [][]byte       // pinned: the targets of each slot
	pieces          [2][]byte      // pinned: one is visited while the other is downloaded
}

func newGPU(src frame.Source, c Config, batch int) (_ *gpu, err error) {
	info, pixels := src.Info(), len(c.Masked)
	g, plan := &gpu{config: c, shape: info.Shape}, offload.NewPlan(info, batch, gpuDepth)
	plan.Resident, plan.Eager = pipeline.IsResident(src), true
	switch {
	case info.Type != frame.Uint16 || plan.Resident:
	case c.Base != nil:
		plan.Baseline = wire.Baseline(c.Base)
	case info.Frames >= 3 && pipeline.StreamOf(src) == nil:
		if plan.Baseline, err = wire.Learn(src); err != nil {
			return nil, err
		}
	}
	_, err = offload.Start(plan, func(s *offload.Setup) {
		g.Engine = s.Engine
		g.arguments = gpuArguments{
			outside: s.Memory(int(unsafe.Sizeof(Outside{}))),
			masked:  s.Copy(unsafe.Slice((*byte)(unsafe.Pointer(&c.Masked[0])), pixels)),
			lo:      c.Lo, hi: c.Hi, bins: int32(c.Bins), pixels: int32(pixels), largest: uint32(info.Detector.LargestValue()), weight: c.Weight,
		}
		g.addResults(s.Memory(max(1, c.Groups)*c.GroupBytes()), max(1, c.Groups))
		g.arguments.counts, g.targets, g.launch = g.results[0], s.Memory(8*batch), cuda.ArgumentsAt(&g.arguments)
		for range plan.Depth {
			g.staged = append(g.staged, s.Pinned(8*batch))
		}
		g.loadKernels(s, info.Type)
		for i := range g.pieces {
			g.pieces[i] = s.Pinned(min(c.GroupBytes(), pieceBytes))
		}
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.nameAll(info.Shape, c.Groups), err)
	}
	return g, nil
}

func (g *gpu) loadKernels(s *offload.Setup, t frame.Type) {
	c, a, kind := &g.config, &g.arguments, "raw_"
	tracks := c.Base != nil && c.Followed == nil
	if c.Followed != nil {
		g.follower = follow.NewGPU(s, *c.Followed)
	} else if tracks {
		kind = "track_"
		a.base, a.gate, a.offset = s.Copy(unsafeslice.Bytes(c.Base)), s.Copy(unsafeslice.Bytes(c.Gate)), s.Copy(unsafeslice.Bytes(c.Offset))
	}
	if tracks && c.Regions != nil {
		g.tracker = s.Kernel(ptx, "subtract_"+string(t), gpuThreads)
	}
	if c.Followed != nil || tracks && c.Regions != nil {
		t, a.values = frame.Float32, s.Memory(4*s.Batch*len(c.Masked))
	}
	if c.Regions == nil {
		g.kernel = s.Kernel(ptx, kind+string(t), gpuThreads)
		return
	}
	firsts, members := []int32{0}, []int32{}
	for _, regions := range c.Regions.Members {
		for _, r := range regions {
			members = append(members, int32(r))
		}
		firsts = append(firsts, int32(len(members)))
	}
	a.zones, a.firstMembers, a.members = s.Copy(unsafeslice.Bytes(c.Regions.Zones)), s.Copy(unsafeslice.Bytes(firsts)), s.Copy(unsafeslice.Bytes(members))
	g.kernel = s.Kernel(ptx, "pool_"+string(t), poolThreads)
}

func (g *gpu) addResults(slab cuda.Pointer, groups int) {
	for i := range groups {
		g.results = append(g.results, slab+cuda.Pointer(i*g.config.GroupBytes()))
	}
}

// grow makes the results that these groups lack. It is called inside Device.Do.
func (g *gpu) grow(groups []int) error {
	for _, index := range groups {
		if bytes := g.config.GroupBytes(); index >= len(g.results) {
			more := max(index+1-len(g.results), slabBytes/bytes)
			slab, err := g.Device.Alloc(more * bytes)
			if err != nil {
				return fmt.Errorf("%s needs %s: %w", g.config.nameAll(g.shape, index+1), hostmem.Size((index+1)*bytes), err)
			}
			g.addResults(slab, more)
		}
	}
	return nil
}

func (g *gpu) Ring() pipeline.Ring {
	// A Fill that was stopped leaves batches queued, which count and still need their slots.
	_ = g.Device.Do(g.Kernels.Wait) // the next batch meets any error again
	return g.Engine.Ring()
}

func (g *gpu) Steps() []pipeline.Step {
	return g.follower.Logging(g.Engine.Steps(func(slot *pipeline.Slot) error { return g.config.Around(slot, g.add) }, nil))
}

func (g *gpu) add(slot *pipeline.Slot, groups []int) error {
	a := &g.arguments
	a.frames, a.frameCount = g.Frames(slot), int32(len(groups))
	err := g.aim(slot, groups)
	switch {
	case err != nil:
	case g.follower != nil:
		err = g.follower.Launch(slot, follow.Target{Values: a.values, Pitch: int32(g.shape.Cols), Absent: follow.NaNBits})
	case a.values != 0:
		err = g.Kernels.Launch(g.tracker, (int(a.pixels)+gpuThreads-1)/gpuThreads, g.launch)
	}
	if err != nil {
		return err
	}
	a.frames = cmp.Or(a.values, a.frames)
	blocks := min(blocksPerMultiprocessor*g.Device.Multiprocessors, (int(a.pixels)+gpuThreads-1)/gpuThreads)
	if g.config.Regions != nil {
		blocks = len(groups) * ((int(a.pixels) + poolChunk - 1) / poolChunk)
	}
	return g.Kernels.Launch(g.kernel, blocks, g.launch)
}

// aim tells the kernel where each frame counts. A batch of one group needs no table.
func (g *gpu) aim(slot *pipeline.Slot, groups []int) error {
	if err := g.grow(groups); err != nil {
		return err
	}
	if first := groups[0]; first != group.None && slices.Min(groups) == slices.Max(groups) {
		g.arguments.counts, g.arguments.targets = g.results[first], 0
		return nil
	}
	staged := g.staged[slot.Index][:8*len(groups)]
	targets := unsafeslice.As[uint64](staged)
	for i, index := range groups {
		if targets[i] = 0; index != group.None {
			targets[i] = uint64(g.results[index])
		}
	}
	g.arguments.targets = g.targets
	return g.Kernels.Upload(g.targets, staged)
}

func (g *gpu) Finish() error { return g.follower.Finish() }

func (g *gpu) ReadOut(groups []int, visit func([]byte) error) (total Outside, err error) {
	err = g.Device.Do(func() error {
		// This also waits for the batches that are queued.
		if err := cmp.Or(g.Kernels.Get(unsafeslice.Bytes(total[:]), g.arguments.outside), g.grow(groups)); err != nil || len(groups) == 0 {
			return err
		}
		defer func() { _ = g.Downloads.Wait() }() // a failed visit leaves a download under way
		var arrived []byte
		bytes := g.config.GroupBytes()
		for done, turn := 0, 0; done < len(groups)*bytes; turn++ {
			first := done % bytes
			next := g.pieces[turn%2][:min(len(g.pieces[0]), bytes-first)]
			if err := g.Downloads.Download(next, g.results[groups[done/bytes]]+cuda.Pointer(first)); err != nil {
				return err
			}
			if arrived != nil {
				if err := visit(arrived); err != nil {
					return err
				}
			}
			if err := g.Downloads.Wait(); err != nil {
				return err
			}
			arrived, done = next, done+len(next)
		}
		return visit(arrived)
	})
	return total, err
}
