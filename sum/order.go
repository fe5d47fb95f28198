package sum

import (
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	kernel "github.com/sluice-xray/sluice/internal/kernel/sum"
)

// phaseOrder reads a few frames of each of many cycles in turn. The sums of a long cycle do not fit
// the cache, and would otherwise cross the memory bus, both ways, for every frame.
type phaseOrder struct {
	frames    int
	cycle     int // frames
	cycles    int // in a tile, which is read completely before the next
	run       int // frames that are read together
	tile      []frame.Meta
	positions []int
}

// orderByPhase returns nil if the frames are to be read in their own order.
func (s *Summer) orderByPhase() *phaseOrder {
	const cachedBytes, runBytes, tileFrames, mostCycles = 8 << 20, 128 << 10, 1 << 17, 128
	info, rule := s.src.Info(), s.Groups.Rule()
	// In other formats, several frames may be compressed together.
	seeks := slices.Contains([]string{"memory", "npy", "raw"}, info.Format) && pipeline.StreamOf(s.src) == nil && !pipeline.IsResident(s.src)
	if !seeks || s.Regions != nil || rule.Kind != group.Cycle || rule.N*8*s.rule.Words() <= cachedBytes || rule.N > min(info.Frames, tileFrames)/2 {
		return nil
	}
	return &phaseOrder{frames: info.Frames, cycle: rule.N, cycles: min(tileFrames/rule.N, mostCycles), run: min(max(1, runBytes/info.FrameBytes()), rule.N)}
}

// position returns the frame that is read in some turn, and how many from there on follow each other.
func (o *phaseOrder) position(turn int) (position, following int) {
	start := turn - turn%(o.cycle*o.cycles)
	cycles := min(o.cycles, (o.frames-start)/o.cycle)
	if turn -= start; turn >= cycles*o.cycle {
		return start + turn, o.frames - start - turn
	}
	phase := turn / (o.run * cycles) * o.run
	run := min(o.run, o.cycle-phase)
	turn -= phase * cycles
	return start + turn/run*o.cycle + phase + turn%run, run - turn%run
}

func (o *phaseOrder) source(src frame.Source) frame.Source { return reordered{src, o} }

type reordered struct {
	frame.Source
	order *phaseOrder
}

func (r reordered) Read(first int, into frame.Batch) error {
	for done := 0; done < into.Len(); {
		position, following := r.order.position(first + done)
		end := min(done+following, into.Len())
		if err := r.Source.Read(position, into.Slice(done, end)); err != nil {
			return err
		}
		done = end
	}
	return nil
}

// note returns the positions of a slot's frames, and tallies each tile in the order of the run when it is complete.
func (o *phaseOrder) note(slot *pipeline.Slot, losses *survey.Tally) []int {
	size := o.cycle * o.cycles
	if o.positions = o.positions[:0]; o.tile == nil {
		o.tile = make([]frame.Meta, min(size, o.frames))
	}
	for i, meta := range slot.Frames.Meta {
		turn := slot.First + i
		position, _ := o.position(turn)
		o.positions, o.tile[position%size] = append(o.positions, position), kernel.AsRead(meta)
		if turn%size == size-1 || turn == o.frames-1 {
			losses.Add(o.tile[:turn%size+1])
		}
	}
	return o.positions
}
