package bench

import (
	"context"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/timeline"
)

// runInChunks holds a job back to a simpler schedule, to show what that costs.
// At most depth batches are under way. The sink starts on a chunk of them only
// when all of it has arrived, and their places are free only when it has had all.
//
// The job needs a source that is no stream, a step before the sink, and a Ring
// with its Batch set and at least depth slots. Depth must hold a chunk.
func runInChunks(ctx context.Context, j pipeline.Job, chunk, depth int) (*timeline.Timeline, error) {
	// A failure anywhere must open the gates, or the run could not end.
	gates, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	source := &gatedSource{Source: j.Source, gates: gates, fail: fail, underWay: make(chan struct{}, depth)}
	arrived, frames := make(chan struct{}, depth), j.Source.Info().Frames
	place := func(s *pipeline.Slot) int { return s.First / j.Ring.Batch % chunk }
	endsChunk := func(s *pipeline.Slot) bool { return place(s) == chunk-1 || s.First+s.Frames.Len() == frames }

	sink := len(j.Steps) - 1
	j.Source, j.Steps = source, slices.Clone(j.Steps)
	for i, step := range j.Steps {
		// The wait for a chunk is not the sink's busy time, so the step is timed here.
		j.Steps[i] = pipeline.Step{Do: func(s *pipeline.Slot) error {
			if i == sink && place(s) == 0 {
				select {
				case <-arrived:
				case <-gates.Done():
					return context.Cause(gates)
				}
			}
			if err := step.Run(s); err != nil {
				fail(err)
				return err
			}
			if i == sink-1 && endsChunk(s) {
				arrived <- struct{}{}
			} else if i == sink && endsChunk(s) && gates.Err() == nil {
				for range place(s) + 1 {
					<-source.underWay
				}
			}
			return nil
		}}
	}
	return j.Run(ctx)
}

// gatedSource admits batches in View, which the pipeline asks first for each.
type gatedSource struct {
	frame.Source
	gates    context.Context
	fail     context.CancelCauseFunc
	underWay chan struct{}
}

func (g *gatedSource) View(first int, meta []frame.Meta) []byte {
	select {
	case g.underWay <- struct{}{}:
	case <-g.gates.Done():
		return nil
	}
	return frame.View(g.Source, first, meta)
}

func (g *gatedSource) Read(first int, into frame.Batch) error {
	err := g.Source.Read(first, into)
	if err != nil {
		g.fail(err)
	}
	return err
}
