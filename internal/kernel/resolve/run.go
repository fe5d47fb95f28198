package resolve

import (
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
)

// Run resolves the frames of one run of the finder, as its finder.Tap.
type Run struct {
	Rule   *Rule
	Canvas *Canvas // may be nil, if there is a Sink
	// Sink, unless nil, gets the records of each frame of a batch, in order.
	Sink     func(numbers []uint64, records [][]Record) error
	Clusters bool

	slots   []resolved
	numbers []uint64
	gpu     *gpu // nil on the CPU
}

// resolved is the frames of a batch.
type resolved struct {
	records [][]Record
	counts  []Counts
}

// WantsClusters implements finder.Tap.
func (r *Run) WantsClusters() bool { return r.Clusters }

// Batches implements finder.Tap. The rounds take about as long for few frames as for many, but records need room.
func (r *Run) Batches() int {
	if r.Sink != nil || r.Clusters {
		return 2
	}
	return 8
}

// OnCPU implements finder.Tap. Each frame is one thread's work.
func (r *Run) OnCPU(host *offload.Host, plain bool) func(int, *pipeline.Slot, int, finder.Frame) {
	resolvers := NewResolvers(r.Rule, plain, host.Team.Size())
	r.gpu, r.slots = nil, nil
	for range host.Depth {
		r.slots = append(r.slots, resolved{make([][]Record, host.Batch), make([]Counts, host.Batch)})
	}
	return func(member int, batch *pipeline.Slot, i int, f finder.Frame) {
		s := &r.slots[batch.Index]
		s.records[i], s.counts[i] = resolvers[member].Append(s.records[i][:0], f, r.Sink != nil)
	}
}

// Deliver implements finder.Tap.
func (r *Run) Deliver(batch *pipeline.Slot) error {
	s := &r.slots[batch.Index]
	r.numbers = r.numbers[:0]
	for i, meta := range batch.Frames.Meta {
		if r.numbers = append(r.numbers, meta.Number); r.gpu == nil && r.Canvas != nil {
			r.Canvas.Add(s.records[i], s.counts[i])
		}
	}
	if r.Sink == nil {
		return nil
	}
	return r.Sink(r.numbers, s.records[:len(r.numbers)])
}
