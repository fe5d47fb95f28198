package sum

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// totalArguments mirrors TotalArguments in add.cu.
type totalArguments struct {
	values, stretches, firsts, ofStretches, ofZones cuda.Pointer
	pixels, frames, stretchCount, zoneCount         uint32
}

// totals is a Card's Totaller.
type totals struct {
	ofStretches, ofZones cuda.Kernel
	arguments            totalArguments // a launch copies them
	at                   cuda.Arguments
	arrived              [][]byte // by slot, pinned
}

// Total has Inspect sum the stretches of so many zones too, in frames of float32 or int32. It comes in the same Setup as NewCard.
func (g *Card) Total(s *offload.Setup, stretches []Stretch, zones int) {
	if len(stretches) == 0 {
		return
	}
	stretches, firsts := slices.Clone(stretches), make([]uint32, zones+1)
	slices.SortStableFunc(stretches, func(a, b Stretch) int { return cmp.Compare(a.Zone, b.Zone) })
	for _, stretch := range stretches {
		firsts[stretch.Zone+1]++
	}
	for zone := range zones {
		firsts[zone+1] += firsts[zone]
	}
	t := &totals{ofStretches: s.Kernel(ptx, "total_"+string(g.Type), blockThreads), ofZones: s.Kernel(ptx, "total_zones", blockThreads)}
	t.arguments = totalArguments{
		stretches: s.Copy(unsafe.Slice((*byte)(unsafe.Pointer(&stretches[0])), len(stretches)*int(unsafe.Sizeof(Stretch{})))), firsts: s.Copy(unsafeslice.Bytes(firsts)),
		ofStretches: s.Memory(8 * s.Batch * len(stretches)), ofZones: s.Memory(8 * s.Batch * zones),
		pixels: uint32(g.Pixels), stretchCount: uint32(len(stretches)), zoneCount: uint32(zones),
	}
	for range s.Depth {
		t.arrived = append(t.arrived, s.Pinned(8*s.Batch*zones))
	}
	t.at, g.totals = cuda.ArgumentsAt(&t.arguments), t
}

func (t *totals) queue(on cuda.Stream, batch *pipeline.Slot, values cuda.Pointer) error {
	a, frames := &t.arguments, batch.Frames.Len()
	a.values, a.frames = values, uint32(frames)
	return cmp.Or(on.Launch(t.ofStretches, blocksOf(frames*int(a.stretchCount)*totalLanes), t.at), on.Launch(t.ofZones, blocksOf(frames*int(a.zoneCount)), t.at),
		on.Download(t.arrived[batch.Index][:8*frames*int(a.zoneCount)], a.ofZones))
}

// Totals sets the sums of the zones in a frame of a batch, once the stream of Inspect has got there.
func (g *Card) Totals(sums []float64, batch *pipeline.Slot, i int) {
	if g.totals != nil {
		copy(sums, unsafeslice.As[float64](g.totals.arrived[batch.Index])[i*len(sums):])
	}
}

// Fetch brings down some pixels of a frame whose kernels have ended, to their places in into.
func (g *Card) Fetch(into []byte, batch *pipeline.Slot, i int, span frame.Span) error {
	size := g.Type.Size()
	return g.engine.Device.Do(func() error {
		return cuda.DefaultStream.Get(into[span.Start*size:span.End*size], g.values(batch)+cuda.Pointer((i*g.Pixels+span.Start)*size))
	})
}
