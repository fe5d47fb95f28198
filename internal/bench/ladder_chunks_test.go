package bench

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

func chunkJob(t *testing.T, frames int, steps ...pipeline.Step) pipeline.Job {
	t.Helper()
	src, err := frame.FromMemory(frame.Shape{Rows: 1, Cols: 1}, make([]uint16, frames))
	if err != nil {
		t.Fatal(err)
	}
	return pipeline.Job{Source: src, Ring: pipeline.Ring{Batch: 2, Depth: 16}, Steps: steps}
}

func TestChunksHoldBackSourceAndSink(t *testing.T) {
	const frames, batches = 101, 51
	for _, c := range []struct{ chunk, depth int }{{1, 1}, {4, 4}, {8, 16}, {3, 7}} {
		var arrived, collected atomic.Int64
		reached := make(chan int, batches)
		job := chunkJob(t, frames, pipeline.Step{Do: func(s *pipeline.Slot) error {
			if n, free := s.First/2, int(collected.Load())/c.chunk*c.chunk; n >= free+c.depth {
				t.Errorf("%+v: batch %d started with %d collected", c, n, collected.Load())
			}
			reached <- int(arrived.Add(1))
			return nil
		}}, pipeline.Step{Engine: pipeline.Write, Do: func(s *pipeline.Slot) error {
			n := s.First / 2
			if int(arrived.Load()) < min(batches, (n/c.chunk+1)*c.chunk) {
				t.Errorf("%+v: batch %d was collected with %d arrived", c, n, arrived.Load())
			}
			for n == 0 && <-reached < c.depth {
				continue // the whole depth must be under way before anything is collected
			}
			collected.Add(1)
			return nil
		}})
		if line, err := runInChunks(t.Context(), job, c.chunk, c.depth); err != nil || line.Frames != frames || line.Explain().Engines[0].Engine != pipeline.Write {
			t.Errorf("%+v: %+v, error %v", c, line, err)
		}
	}
}

func TestChunksEndAtAnyError(t *testing.T) {
	broken := errors.New("broken")
	for failing := range 3 {
		steps := make([]pipeline.Step, 3)
		for i := range steps {
			steps[i].Do = func(s *pipeline.Slot) error {
				if i == failing && s.First == 10 {
					return broken
				}
				return nil
			}
		}
		if _, err := runInChunks(t.Context(), chunkJob(t, 100, steps...), 4, 4); !errors.Is(err, broken) {
			t.Errorf("step %d: got %v", failing, err)
		}
	}
}
