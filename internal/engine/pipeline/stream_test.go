package pipeline

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/timeline"
)

// trickle announces its frames a few at a time.
type trickle struct {
	*counting
	t        *testing.T
	random   *rand.Rand
	frames   int
	end      error
	released atomic.Int64
	watched  int
}

func (s *trickle) Await(_ context.Context, first, most int) (int, error) {
	if read := int(s.read.Load()); read != first {
		s.t.Errorf("awaiting frame %d with %d read", first, read)
	}
	if first == s.frames {
		return 0, s.end
	}
	return 1 + s.random.IntN(min(most, s.frames-first)), nil
}

func (s *trickle) Release(end int)               { s.released.Store(int64(end)) }
func (s *trickle) Watch(line *timeline.Timeline) { s.watched = line.Frames }

func TestStreamEndsItsOwnBatchesAndIsReleasedBehindTheSink(t *testing.T) {
	const keep = 3
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		src, seen := &trickle{counting: newCounting(frame.Endless, 4), t: t, random: r, frames: r.IntN(200)}, 0
		sink := Step{Do: func(slot *Slot) error {
			if slot.First != seen || int(slot.Frames.Meta[0].Number) != seen || int(src.released.Load()) != max(0, seen-keep) {
				t.Errorf("seed %d: got frame %d for %d, with %d released", seed, slot.First, seen, src.released.Load())
			}
			seen += slot.Frames.Len()
			return nil
		}}
		line, err := Job{Source: adc.Values(src), Ring: Ring{Batch: 1 + r.IntN(9)}, Keep: keep, Steps: []Step{sink}}.Run(t.Context())
		if err != nil || line.Frames != src.frames || seen != src.frames || src.watched != src.frames {
			t.Fatalf("seed %d: saw %d and watched %d of %d frames, error %v", seed, seen, src.watched, src.frames, err)
		}
	}
}

func TestBrokenStreamFailsTheRun(t *testing.T) {
	src := &trickle{counting: newCounting(frame.Endless, 4), t: t, end: errBroken}
	if _, err := (Job{Source: src, Steps: []Step{{}}}).Run(t.Context()); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}
