package finder

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/wire"
	"github.com/sluice-xray/sluice/internal/kernel/follow"
)

// GPU is the CUDA back end. The host reads results where the download put them,
// unless they came with 16-bit values.
type GPU struct {
	*offload.Engine
	rule Rule

	find, gather cuda.Kernel
	findBlocks   int         // the most that may be launched
	follower     *follow.GPU // or nil
	tap          *gpuTap     // or nil
	countsOnly   bool        // no clusters are gathered

	shared   gpuArguments // what every batch has in common, and the next one's planes
	outWords int          // in a slot's buffer on the GPU
	narrow   bool         // download 16-bit values, where they fit
	slots    []*gpuSlot
	done     int  // frames submitted
	replay   bool // launch the kernels as graphs
	graphs   map[graphKey]cuda.Graph
	recorder cuda.Stream // of graphs, since other threads wait for events on Kernels
}

type gpuSlot struct {
	arguments gpuArguments
	launch    cuda.Arguments
	report    []byte // pinned; the kernels write the counts there, and last whether a value is too wide
	host      []byte // pinned
	narrow    []byte // pinned
	before    []int  // for each frame and for the batch's end, the clusters before it
	result    Result
}

// gpuLimits makes a large card behave as a small one, for tests.
type gpuLimits struct{ blocks, outWords int }

func startGPU(rule Rule, start State, tap Tap, info frame.Info, batch int, resident bool) (*GPU, error) {
	plan := offload.NewPlan(info, batch, offload.Depth)
	plan.Resident, plan.Eager = resident, true
	if rule.Step == 0 {
		plan.Baseline = wire.Baseline(start.Base)
	}
	return newGPU(rule, start, tap, plan, narrows(rule, resident), gpuLimits{})
}

// narrows says whether clusters come down with 16-bit values. That halves the
// download, but the readers have to widen them. On an H100 with 16 cores it gains
// up to 20% where the clusters outweigh the upload. With 4 cores it loses up to 40%.
func narrows(rule Rule, resident bool) bool {
	return pipeline.Readers() >= 8 && (rule.Size > 5 || rule.Size == 5 && resident)
}

func newGPU(rule Rule, start State, tap Tap, plan offload.Plan, narrow bool, limits gpuLimits) (*GPU, error) {
	// A word for each pixel holds the standard run at 9×9. More goes out in several passes.
	g := &GPU{rule: rule, narrow: narrow && !rule.Float, outWords: cmp.Or(limits.outWords, plan.Batch*(rule.Shape.Pixels()+HeaderBytes/4))}
	if g.countsOnly = tap != nil && !tap.WantsClusters(); g.countsOnly {
		g.narrow, g.outWords = false, 1
	}
	plan.FrameBytes = rule.pixelBytes() * rule.Shape.Pixels()
	_, err := offload.Start(plan, func(s *offload.Setup) {
		g.Engine = s.Engine
		find := "find"
		if start.Followed != nil {
			find, g.follower = "followed", follow.NewGPU(s, *start.Followed)
		}
		g.find, g.gather = s.Kernel(ptx, fmt.Sprint(find, rule.Size), findThreads), s.Kernel(ptx, fmt.Sprint("gather", rule.Size), gatherThreads)
		resident := s.ResidentBlocks(g.find)
		g.findBlocks = min(cmp.Or(limits.blocks, resident), resident)
		if g.allocate(s, start); tap != nil {
			g.startTap(s, tap, start)
		}
	})
	return g, err
}

func (g *GPU) allocate(s *offload.Setup, start State) {
	rule, pixels, countBytes := g.rule, g.rule.Shape.Pixels(), g.Batch*int(unsafe.Sizeof(Counts{}))
	plane := func(values []float32) cuda.Pointer { return s.Copy(unsafeslice.Bytes(values)) }
	g.shared = gpuArguments{
		hitMap: s.Memory(4 * pixels), seen: s.Memory(pixels), counts: s.Memory(countBytes),
		rows: int32(rule.Shape.Rows), cols: int32(rule.Shape.Cols), groupRows: int32(rule.Group.Rows), groupCols: int32(rule.Group.Cols),
		period: int32(rule.Period), recover: flag(rule.Recover), largest: uint32(rule.Largest),
		floatFrames: flag(rule.Step != 0), floatValues: flag(rule.Float), factors: rule.factors(),
	}
	if g.follower == nil {
		g.shared.now = gpuPlanes{plane(start.Base), plane(start.Offset), plane(start.Variance)}
		g.shared.spare = gpuPlanes{s.Memory(4 * pixels), s.Memory(4 * pixels), s.Memory(4 * pixels)}
	}
	if start.Gate != nil {
		g.shared.gate = plane(start.Gate)
	}
	if rule.Group.Rows != 0 {
		g.shared.medians = s.Memory(4 * g.groups())
	}
	lines := g.Batch * rule.Shape.Rows
	// Enough for the standard run, so that pinning seldom stalls a run.
	usualClusters := int(flag(!g.countsOnly)) * g.Batch * pixels / (42 + 6*rule.Size)
	for range g.Depth {
		report := s.Pinned(countBytes + 4)
		slot := &gpuSlot{arguments: g.shared, host: s.Pinned(g.Batch*HeaderBytes + usualClusters*rule.recordBytes())}
		if g.narrow {
			slot.narrow = s.Pinned(max(1, usualClusters) * rule.narrowBytes())
		}
		a := &slot.arguments
		a.values, a.out, a.hostCounts = s.Memory(4*lines*even(rule.Shape.Cols)), s.Memory(4*g.outWords), s.Mapped(report)
		a.hitBits, a.rowStarts, a.frameStarts = s.Memory(4*lines*ceilDiv(rule.Shape.Cols, warp)), s.Memory(4*lines), s.Memory(4*g.Batch)
		a.tooWide, slot.report, slot.launch = a.hostCounts+cuda.Pointer(countBytes), report, cuda.ArgumentsAt(a)
		g.slots = append(g.slots, slot)
	}
}

func (g *GPU) groups() int {
	return ceilDiv(g.rule.Shape.Rows, g.rule.Group.Rows) * ceilDiv(g.rule.Shape.Cols, g.rule.Group.Cols)
}

// Result implements Stage.
func (g *GPU) Result(slot *pipeline.Slot) Result { return g.slots[slot.Index].result }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func even(n int) int       { return n + n%2 }

func flag(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}

// copyState calls move with each plane of a state, and its place on the GPU.
func (g *GPU) copyState(s State, move func(host []byte, device cuda.Pointer) error) error {
	a, floats := &g.shared, unsafeslice.Bytes[float32]
	return g.Device.Do(func() error {
		for device, host := range map[cuda.Pointer][]byte{a.now.base: floats(s.Base), a.now.offset: floats(s.Offset),
			a.now.variance: floats(s.Variance), a.gate: floats(s.Gate), a.hitMap: unsafeslice.Bytes(s.Hits)} {
			if len(host) == 0 {
				continue
			}
			if err := move(host, device); err != nil {
				return err
			}
		}
		return nil
	})
}

// State implements Stage.
func (g *GPU) State() (State, error) {
	pixels := g.rule.Shape.Pixels()
	if g.follower != nil {
		s := State{Hits: hostmem.Large[uint32](pixels)}
		return s, cmp.Or(g.follower.Finish(), g.Device.Do(func() error { return g.Kernels.Get(unsafeslice.Bytes(s.Hits), g.shared.hitMap) }))
	}
	plane := func() []float32 { return hostmem.Large[float32](pixels) }
	s := State{Base: plane(), Offset: plane(), Variance: plane(), Hits: hostmem.Large[uint32](pixels)}
	if g.shared.gate != 0 {
		s.Gate = plane()
	}
	return s, g.copyState(s, g.Kernels.Get)
}
